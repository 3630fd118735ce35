// Draws the figures and builds the tables. Data reach the document only as text, never as markup.
(() => {
  "use strict";
  const PAGE_ROWS = 10;
  const CANVAS_FROM = 150000; // Characters of a figure's definition. Many marks are slow as SVG.
  const contentOf = (holder) => holder.querySelector("script").textContent;

  function add(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  function asText(value) {
    if (value === null) return "";
    if (typeof value === "boolean") return value ? "yes" : "no";
    if (typeof value !== "number" || Number.isInteger(value)) return String(value);
    if (Math.abs(value) < 0.001) return value.toExponential(1);
    return Math.abs(value) >= 100 ? value.toFixed(1) : value.toPrecision(3);
  }

  function buildTable(holder) {
    const { columns, rows } = JSON.parse(contentOf(holder));
    const collator = new Intl.Collator("en", { numeric: true });
    const controls = add(holder, "div", { className: "controls" });
    const search = add(controls, "input", { type: "search", placeholder: "Search", ariaLabel: "Search the table" });
    const previous = add(controls, "button", { textContent: "Previous" });
    const next = add(controls, "button", { textContent: "Next" });
    const status = add(controls, "span", { role: "status" });
    const table = add(add(holder, "div", { className: "scroller" }), "table");
    const head = add(add(table, "thead"), "tr");
    const body = add(table, "tbody");
    const isNumber = columns.map((_, index) => rows.some((row) => typeof row[index] === "number"));
    let found = rows;
    if (rows.length === 1) controls.remove();

    function show(start) {
      body.replaceChildren();
      const end = Math.min(start + PAGE_ROWS, found.length);
      for (const row of found.slice(start, end)) {
        const line = add(body, "tr");
        row.map(asText).forEach((textContent, index) => {
          const className = isNumber[index] ? "number" : textContent.length > 45 ? "long" : "";
          add(line, "td", { textContent, className });
        });
      }
      status.textContent = end ? `${start + 1} to ${end} of ${found.length.toLocaleString("en")}` : "No row matches";
      Object.assign(previous, { disabled: start === 0, onclick: () => show(start - PAGE_ROWS) });
      Object.assign(next, { disabled: end === found.length, onclick: () => show(end) });
    }

    function filter() {
      const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
      const matches = (row) => {
        const text = row.map(asText).join(" ").toLowerCase();
        return words.every((word) => text.includes(word));
      };
      found = words.length ? rows.filter(matches) : rows;
      show(0);
    }

    function sortBy(index, cell) {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.children) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort(({ [index]: a }, { [index]: b }) => {
        if (a === null || b === null) return (a === null) - (b === null);
        return sign * (isNumber[index] ? a - b : collator.compare(a, b));
      });
      filter();
    }

    columns.forEach(({ name, meaning }, index) => {
      const cell = add(head, "th", { title: meaning, className: isNumber[index] ? "number" : "" });
      add(cell, "button", { textContent: name.replaceAll("_", " "), onclick: () => sortBy(index, cell) });
    });
    search.addEventListener("input", filter);
    show(0);
  }

  async function draw(figure) {
    const definition = contentOf(figure);
    const plot = figure.querySelector(".plot");
    const renderer = definition.length > CANVAS_FROM ? "canvas" : "svg";
    try {
      // `ast` interprets expressions, so that the page's policy need not allow eval.
      await vegaEmbed(plot, JSON.parse(definition), { mode: "vega-lite", actions: false, ast: true, renderer });
    } catch (error) {
      plot.textContent = `This figure could not be drawn: ${error.message}`;
      console.error(error);
    }
    figure.dataset.drawn = "";
  }

  // One at a time, the nearest to the reader first, so that the page answers while it fills.
  async function drawAll() {
    const waiting = [...document.querySelectorAll("figure")];
    const distance = (figure) => Math.abs(figure.getBoundingClientRect().top);
    while (waiting.length) {
      await new Promise((resume) => setTimeout(resume, 10));
      waiting.sort((a, b) => distance(a) - distance(b));
      await draw(waiting.shift());
    }
    document.body.dataset.drawn = "";
  }

  for (const holder of document.querySelectorAll(".listing")) {
    if (holder.open) buildTable(holder);
    else holder.addEventListener("toggle", () => buildTable(holder), { once: true });
  }
  drawAll();
})();
