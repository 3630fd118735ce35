// Shows a table, to sort, filter and save.
const PAGE_ROWS = 10;
const [PAGE_PIXELS, LONG_PIXELS, CELL_PADDING, LONG_TEXT] = [990, 300, 20, 45];
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: "13px Helvetica, Arial, sans-serif" });
const SIZES = { log2_fc: "log₂ fold change", score: "score" };

function asText(value) {
  if (value === null) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number" || Number.isInteger(value) || !Number.isFinite(value)) return String(value);
  if (Math.abs(value) < 0.001) return value.toExponential(1);
  return Math.abs(value) >= 100 ? value.toFixed(1) : value.toPrecision(3);
}

function asCsv(table, rows) {
  // A spreadsheet would run a cell that starts like a formula.
  const quoted = (text) => `"${text.replace(/^\s*[=+\-@]|^[\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const cell = (value) => (typeof value === "string" ? quoted(value) : String(value ?? ""));
  const lines = rows.map((row) => table.columns.map((column) => cell(column.at(row))).join(","));
  const head = table.columns.map((column) => quoted(column.name)).join(",");
  return new Blob(["\ufeff", [head, ...lines, ""].join("\r\n")], { type: "text/csv" });
}

// A whole word is preferred, so that Lat finds that protein and not every row with "stimulated".
function withWord(table, rows, word) {
  const columns = table.columns.filter((column) => column.kind === "text");
  const scores = new Float32Array(table.texts.length);
  for (const column of columns) {
    for (const code of column.distinct()) scores[code] = Math.min(likeness(table.texts[code].toLowerCase(), word), 2);
  }
  const codes = columns.map((column) => column.codes());
  const ofRow = rows.map((row) => codes.reduce((best, each) => Math.max(best, scores[each[row]] ?? 0), 0));
  const best = ofRow.reduce((a, b) => Math.max(a, b), 0.5);
  return rows.filter((_, place) => ofRow[place] === best);
}

function addThreshold(controls, label, value, onChange) {
  const box = add(controls, "label");
  const isOn = add(box, "input", { type: "checkbox", onchange: onChange });
  box.append(` ${label} `);
  const limit = add(box, "input", { type: "number", step: "any", min: 0, value, ariaLabel: `Limit: ${label}` });
  limit.oninput = () => ((isOn.checked = true), onChange());
  return () => (isOn.checked && limit.value !== "" ? Number(limit.value) : null);
}

function cellText(table, column, row) {
  const value = table.value(column.name, row);
  if (column.at(row) !== null || column.name !== "log2_fc") return asText(value);
  return value ? `${value > 0 ? "≥" : "≤"} ${asText(value)}` : "";
}

// The columns in bands that each fit the page. Every band starts with the one or two columns that name the row.
function inBands(columns, texts) {
  const widths = columns.map((column, place) => {
    const parts = [...column.name.split("_").map((word) => `${word} ▲`), ...texts.map((line) => line[place])];
    const widest = parts.map((text) => (text.length > LONG_TEXT ? LONG_PIXELS : ruler.measureText(text).width + CELL_PADDING));
    return Math.max(...widest);
  });
  const lead = columns[1]?.kind === "text" && widths[0] + widths[1] < PAGE_PIXELS / 2 ? [0, 1] : [0];
  const bands = [[...lead]];
  for (let place = lead.length; place < columns.length; place++) {
    const needed = bands.at(-1).reduce((sum, each) => sum + widths[each], widths[place]);
    if (needed > PAGE_PIXELS && bands.at(-1).length > lead.length) bands.push([...lead]);
    bands.at(-1).push(place);
  }
  return bands;
}

function addCell(line, table, column, text) {
  const cell = add(line, "td", { className: column.kind === "number" ? "number" : text.length > LONG_TEXT ? "long" : "" });
  if (table.owner && text && Object.hasOwn(NAMED, column.name)) {
    add(cell, "button", { textContent: text, className: "link", onclick: () => lookUp(text) });
  } else cell.textContent = text;
}

function showTable(holder, table, rows) {
  const controls = add(holder, "div", { className: "controls" });
  const search = add(controls, "input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the table", oninput: filter });
  const size = Object.keys(SIZES).find(table.column);
  const mostP = table.column("adj_p") && addThreshold(controls, "adjusted p ≤", SETTINGS.adj_p, filter);
  const leastSize = size && addThreshold(controls, `size of ${SIZES[size]} ≥`, SETTINGS.log2_fc || 1, filter);
  const previous = add(controls, "button", { textContent: "Previous" });
  const next = add(controls, "button", { textContent: "Next" });
  add(controls, "button", { textContent: "CSV", onclick: () => save(asCsv(table, found), `${table.owner} ${table.name}.csv`.trim()) });
  const status = add(holder, "p", { role: "status", className: "caption" });
  const grids = add(holder, "div", { className: "scroller" });
  let [found, sorted] = [rows, {}];

  function addHeading(line, column) {
    const ariaSort = sorted.column === column ? (sorted.sign > 0 ? "ascending" : "descending") : null;
    const cell = add(line, "th", { title: column.meaning, className: column.kind === "number" ? "number" : "", ariaSort });
    add(cell, "button", { textContent: column.name.replaceAll("_", " "), onclick: () => sortBy(column) });
  }

  function show(start) {
    const end = Math.min(start + PAGE_ROWS, found.length);
    const texts = found.slice(start, end).map((row) => table.columns.map((column) => cellText(table, column, row)));
    grids.replaceChildren();
    for (const band of inBands(table.columns, texts)) {
      const grid = add(grids, "table");
      const [head, body] = [add(add(grid, "thead"), "tr"), add(grid, "tbody")];
      for (const place of band) addHeading(head, table.columns[place]);
      for (const cells of texts) {
        const line = add(body, "tr");
        for (const place of band) addCell(line, table, table.columns[place], cells[place]);
      }
    }
    const cut = table.leftOut ? ` ${table.leftOut.toLocaleString("en")} rows were left out of this page, and it may be among them.` : "";
    status.textContent = end ? `Rows ${start + 1} to ${end} of ${found.length.toLocaleString("en")}` : `No row matches.${cut}`;
    status.hidden = rows.length === 1 && end === 1;
    Object.assign(previous, { disabled: start === 0, onclick: () => show(start - PAGE_ROWS) });
    Object.assign(next, { disabled: end === found.length, onclick: () => show(end) });
  }

  function filter() {
    found = search.value.toLowerCase().split(/\s+/).filter(Boolean).reduce((kept, word) => withWord(table, kept, word), rows);
    const [p, least] = [mostP?.() ?? null, leastSize?.() ?? null];
    if (p !== null) found = found.filter((row) => (table.value("adj_p", row) ?? Infinity) <= p);
    if (least !== null) found = found.filter((row) => Math.abs(table.value(size, row) ?? NaN) >= least);
    show(0);
  }

  function sortBy(column) {
    const sign = sorted.column === column ? -sorted.sign : 1;
    sorted = { column, sign };
    let keyOf = (row) => table.value(column.name, row);
    if (column.kind === "text") {
      const order = column.distinct().toSorted((a, b) => collator.compare(table.texts[a], table.texts[b]));
      const places = new Map(order.map((code, place) => [code, place]));
      keyOf = (row) => places.get(column.codes()[row]) ?? null;
    }
    const keys = [];
    for (const row of rows) keys[row] = keyOf(row);
    rows.sort((a, b) => (keys[a] === null || keys[b] === null ? (keys[a] === null) - (keys[b] === null) : sign * (keys[a] - keys[b])));
    filter();
  }

  show(0);
}
