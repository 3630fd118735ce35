// Shows a table, to sort, filter and save.
const PAGE_ROWS = 10;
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

function addCell(line, table, column, row) {
  const own = column.at(row);
  const value = table.value(column.name, row);
  const sign = own === null && column.name === "log2_fc" && value ? (value > 0 ? "≥ " : "≤ ") : "";
  const text = own === null && column.name === "log2_fc" && !value ? "" : sign + asText(value);
  const cell = add(line, "td", { className: column.kind === "number" ? "number" : text.length > 45 ? "long" : "" });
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
  const grid = add(add(holder, "div", { className: "scroller" }), "table");
  const head = add(add(grid, "thead"), "tr");
  const body = add(grid, "tbody");
  let found = rows;

  function show(start) {
    body.replaceChildren();
    const end = Math.min(start + PAGE_ROWS, found.length);
    for (const row of found.slice(start, end)) {
      const line = add(body, "tr");
      for (const column of table.columns) addCell(line, table, column, row);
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

  function sortBy(column, cell) {
    const sign = cell.ariaSort === "ascending" ? -1 : 1;
    for (const other of head.children) other.ariaSort = null;
    cell.ariaSort = sign > 0 ? "ascending" : "descending";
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

  for (const column of table.columns) {
    const cell = add(head, "th", { title: column.meaning, className: column.kind === "number" ? "number" : "" });
    add(cell, "button", { textContent: column.name.replaceAll("_", " "), onclick: () => sortBy(column, cell) });
  }
  show(0);
}
