// One search for any name, and a sheet with all that the page's tables hold of it.
const MOST_SUGGESTIONS = 12;
const MOST_SORTED = 5000;
const LISTS = { path: / -?> /, leading_members: ";" };
// These tables serve a figure, or repeat another.
const UNLISTED = ["analysed_sites", "leaf_orders", "heat_map_cells", "grouped_courses"];
const sheet = document.getElementById("lookup");
const isNamed = (column) => Object.hasOwn(NAMED, column.name) && column.kind === "text";

const searchIndex = once(async () => {
  const tables = (await Promise.all([...TABLES.values()].map((load) => load()))).filter((table) => table.owner);
  const texts = await allTexts();
  const kinds = new Map();
  for (const name of Object.keys(NAMED)) {
    for (const column of tables.map((table) => table.column(name)).filter((each) => each && isNamed(each))) {
      for (const code of column.distinct()) if (!kinds.has(code) || name === "kinase") kinds.set(code, NAMED[name]);
    }
  }
  const entries = [...kinds].map(([code, kind]) => ({ code, kind, name: texts[code], key: texts[code].toLowerCase() }));
  return { tables, texts, entries, isCut: tables.some((table) => table.leftOut) };
});

async function suggestions(typed) {
  const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
  const found = [];
  for (const entry of words.length ? (await searchIndex()).entries : []) {
    if (!words.every((word) => entry.key.includes(word))) continue;
    const score = Math.max(likeness(entry.key, words.join(" ")), Math.min(...words.map((word) => likeness(entry.key, word))));
    found.push({ ...entry, score: score + (entry.name === typed) });
  }
  return found.sort((a, b) => b.score - a.score || a.key.length - b.key.length).slice(0, MOST_SUGGESTIONS);
}

function rowsWith(columns, isWanted) {
  const codes = columns.map((column) => column.codes());
  const rows = [];
  for (let row = 0; row < (codes[0]?.length ?? 0); row++) {
    for (const each of codes) {
      if (each[row] >= 0 && isWanted[each[row]]) {
        rows.push(row);
        break;
      }
    }
  }
  return rows;
}

// A protein stands for its sites, and a site for the features that measure it, under any of their names.
function namesOf(name, { tables, texts, entries }) {
  const isWanted = new Uint8Array(texts.length);
  const key = name.toLowerCase();
  for (const entry of entries) {
    const isPart = entry.key.startsWith(key) && /^(_human)?(_p?[sty]?\d+)*(@.*)?$/.test(entry.key.slice(key.length));
    if (isPart) isWanted[entry.code] = 1;
  }
  const asked = isWanted.slice();
  for (const table of tables.filter((each) => ["feature_sites", "site_matches"].includes(each.name))) {
    const narrow = ["feature", "site", "measured_site"].map(table.column).filter(Boolean);
    for (const row of rowsWith(table.columns.filter(isNamed), table.name === "site_matches" ? isWanted : asked)) {
      for (const column of narrow) isWanted[column.codes()[row]] = 1;
    }
  }
  return isWanted;
}

function inOrder(table, rows) {
  const keys = ["feature", "kinase", "cell_line", "condition", "time_min", "dose_um"].map(table.column).filter(Boolean);
  if (!table.column("condition") || !table.column("contrast") || rows.length > MOST_SORTED) return rows;
  const compare = (a, b) => (typeof a === "string" && typeof b === "string" ? collator.compare(a, b) : (a ?? 0) - (b ?? 0));
  const isTimed = new Set(rows.map((row) => table.value("time_min", row))).size > 1;
  const ordered = isTimed ? keys.toSorted((a, b) => (a.name === "condition") - (b.name === "condition")) : keys;
  return rows.sort((a, b) => ordered.reduce((sign, key) => sign || compare(key.at(a), key.at(b)), 0));
}

function plotOf(table, rows, found, tables) {
  const beside = (name) => tables.find((each) => each.name === name && each.owner === table.owner);
  if (rows.length > MOST_SORTED) return null;
  if (table.name === "prepared_measurements") return valuesPlot(table, rows, beside("prepared_samples"));
  if (table.name === "dose_response_fits") {
    const points = beside("dose_response_points");
    return curvesPlot(table, rows, points, found.get(points) ?? []);
  }
  const subject = { kinase_activities: "kinase", enrichments: "gene_set" }[table.name];
  const isOne = subject && new Set(rows.map((row) => table.value(subject, row))).size <= 3;
  return isOne && rows.length > 1 ? scoresPlot(table, rows, subject) : null;
}

async function lookUp(name) {
  const index = await searchIndex();
  const isWanted = namesOf(name, index);
  const found = new Map();
  for (const table of index.tables.filter((each) => !UNLISTED.includes(each.name))) {
    const lists = table.columns.filter((column) => Object.hasOwn(LISTS, column.name));
    const isListed = lists.length ? isWanted.slice() : isWanted;
    const wanted = new Set(lists.length ? index.entries.filter((each) => isWanted[each.code]).map((each) => each.name) : []);
    for (const column of lists) {
      for (const code of column.distinct()) isListed[code] ||= index.texts[code].split(LISTS[column.name]).some((each) => wanted.has(each));
    }
    const rows = rowsWith([...table.columns.filter(isNamed), ...lists], isListed);
    if (rows.length) found.set(table, inOrder(table, rows));
  }
  const body = sheet.querySelector("div");
  body.replaceChildren();
  delete sheet.dataset.drawn;
  sheet.querySelector("h2").textContent = name;
  const cut = index.tables.filter((table) => table.leftOut && table.columns.some(isNamed)).map((table) => `${table.title} (${table.owner})`);
  const remark = `${found.size ? "" : "Nothing on this page has that name."} ${cut.length ? `Rows were left out of: ${cut.join(", ")}.` : ""}`;
  add(body, "p", { className: "caption", textContent: remark });
  const drawing = [];
  const isFirst = (table) => table.name === "prepared_measurements";
  const hasRoute = (table) => Boolean(table.column("path")) && found.get(table).some((row) => table.value("path", row));
  const rank = (table) => 4 * isFirst(table) + 2 * hasRoute(table) + table.isMain;
  for (const [table, rows] of [...found].sort(([a], [b]) => rank(b) - rank(a))) {
    const made = plotOf(table, rows, found, index.tables);
    if (made) {
      const figure = add(body, "figure");
      figure.dataset.file = `${name} ${table.name}`;
      add(figure, "h3", { textContent: `${table.title}, ${table.owner}` });
      add(figure, "div", { className: "plot" });
      add(figure, "figcaption", { textContent: made.caption });
      drawing.push([figure, made.spec]);
    }
    const holder = add(body, "details", { open: !isFirst(table) && table.name !== "dose_response_points" });
    holder.dataset.table = table.name;
    add(add(holder, "summary", { textContent: `${table.title} ` }), "span", { textContent: table.owner });
    showTable(holder, table, rows);
  }
  if (!sheet.open) sheet.showModal();
  sheet.scrollTop = 0;
  // A layer may have no rows here, as where no curve has an EC50. That is worth no warning.
  for (const [figure, spec] of drawing) await draw(figure, spec, "svg", ERRORS);
  sheet.dataset.drawn = "";
}

function startSearch() {
  const form = document.getElementById("search");
  const [input, list] = [form.querySelector("input"), form.querySelector("ul")];
  const open = (name) => (list.replaceChildren(), lookUp(name));
  input.oninput = async () => {
    const typed = input.value;
    const found = await suggestions(typed);
    if (typed !== input.value) return;
    list.replaceChildren();
    for (const { name, kind } of found) {
      add(add(add(list, "li"), "button", { textContent: `${name} `, onclick: () => open(name) }), "small", { textContent: kind });
    }
  };
  input.onkeydown = async (event) => {
    const typed = input.value.trim();
    if (event.key !== "Enter" || !typed) return;
    // The key would otherwise go on to press the sheet's Close button.
    event.preventDefault();
    // A name that only begins others, such as a protein of the prior, is still looked up as it was typed.
    const [best] = await suggestions(typed);
    const isOwner = best?.score < 3 && namesOf(typed, await searchIndex()).includes(1);
    open(best && !isOwner ? best.name : typed);
  };
  sheet.querySelector("button").onclick = () => sheet.close();
  sheet.addEventListener("click", ({ target }) => target === sheet && sheet.close());
}
