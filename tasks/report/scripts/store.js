// Unpacks the tables that packing.py wrote. Data reach the document only as text, never as markup.
const NULL = -(2 ** 31);
const SETTINGS = JSON.parse(document.getElementById("settings").textContent);
// The columns that name something which can be looked up, and what they name.
const NAMED = {
  feature: "feature", site: "site", measured_site: "site", protein: "protein", accession: "protein",
  kinase: "kinase", enzyme: "kinase", gene_set: "set", agent: "drug", agent_2: "drug", cell_line: "cell line",
  candidate: "candidate", species: "species", parameter: "parameter", sample: "sample", contrast: "comparison",
  node: "node", source: "node", target: "node", item: "item", member: "member",
};
// A feature that was seen on one side only has these in place of the usual figures.
const STAND_INS = { log2_fc: "log2_fc_bound", p: "presence_p", adj_p: "presence_fdr" };
const collator = new Intl.Collator("en", { numeric: true });

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function once(make) {
  let made;
  return () => (made ??= make());
}

async function inflated(text) {
  const packed = atob(text);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const allTexts = once(async () => JSON.parse(new TextDecoder().decode(await inflated(SETTINGS.texts))));

async function unpacked(holder) {
  const table = JSON.parse(holder.querySelector("script").textContent);
  const [bytes, texts] = await Promise.all([inflated(table.data), allTexts()]);
  const { n } = table;
  let arrays = 0;
  const nextArray = () => {
    const start = 4 * n * arrays++;
    return once(() => {
      const words = new Int32Array(n);
      for (let i = 0, at = start; i < n; i++, at++) {
        const folded = bytes[at] | (bytes[at + n] << 8) | (bytes[at + 2 * n] << 16) | (bytes[at + 3 * n] << 24);
        words[i] = (folded >>> 1) ^ -(folded & 1);
      }
      return words;
    });
  };
  for (const column of table.columns) {
    const codes = (column.codes = nextArray());
    const powers = column.kind === "number" && nextArray();
    const read = {
      text: (code) => texts[code],
      flag: (code) => code === 1,
      number: (code, row) => Number(`${code}e${powers()[row]}`),
    }[column.kind];
    column.at = (row) => (codes()[row] === NULL ? null : read(codes()[row], row));
    column.distinct = once(() => {
      const isSeen = new Uint8Array(texts.length);
      for (const code of codes()) if (code >= 0) isSeen[code] = 1;
      const seen = [];
      isSeen.forEach((flag, code) => flag && seen.push(code));
      return seen;
    });
  }
  table.column = (name) => table.columns.find((column) => column.name === name);
  table.value = (name, row) => table.column(name)?.at(row) ?? table.column(STAND_INS[name])?.at(row) ?? null;
  table.record = (row) => Object.fromEntries(table.columns.map((column) => [column.name, column.at(row)]));
  table.rows = () => Array.from({ length: n }, (_, row) => row);
  return Object.assign(table, { texts, data: null, title: holder.querySelector("summary").firstChild.textContent.trim() });
}

const TABLES = new Map([...document.querySelectorAll(".listing")].map((holder) => [holder, once(() => unpacked(holder))]));

function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob) });
  link.download = name.replace(/[^\p{L}\p{N}.-]+/gu, "_");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// 3 for the whole text, 2 for a whole word of it, 1 for the start of a word, and 0.5 for any other part.
function likeness(text, word) {
  let best = 0;
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
    const isApart = (place) => !/[\p{L}\p{N}]/u.test(text[place] ?? " ");
    best = Math.max(best, text === word ? 3 : isApart(at - 1) ? 1 + isApart(at + word.length) : 0.5);
  }
  return best;
}
