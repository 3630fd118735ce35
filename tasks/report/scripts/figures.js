// Draws a figure, with buttons to save it. A click on a point or a node looks it up.
const CANVAS_FROM = 150000; // Characters of a figure's definition. Many marks are slow as SVG.
const PNG_SCALE = 3;
const [ERRORS, WARNINGS] = [1, 2];

async function draw(figure, spec, renderer = "svg", logLevel = WARNINGS) {
  const plot = figure.querySelector(".plot");
  try {
    // `ast` interprets expressions, so that the page's policy need not allow eval.
    const { view } = await vegaEmbed(plot, spec, { mode: "vega-lite", actions: false, ast: true, renderer, logLevel });
    // Only SVG shrinks to fit, and still knows what is under the pointer.
    if (renderer === "canvas" && plot.scrollWidth > plot.clientWidth && innerWidth > 900) await view.renderer("svg").runAsync();
    view.addEventListener("click", (_, item) => {
      const datum = item?.datum?.datum ?? item?.datum ?? {};
      const column = Object.keys(NAMED).find((name) => typeof datum[name] === "string");
      if (column) lookUp(datum[column]);
    });
    const formats = {
      SVG: async () => new Blob([await view.toSVG()], { type: "image/svg+xml" }),
      PNG: async () => view.toCanvas(PNG_SCALE).then((canvas) => new Promise((made) => canvas.toBlob(made))),
    };
    const controls = add(figure.querySelector("h3"), "span", { className: "controls" });
    for (const [format, make] of Object.entries(formats)) {
      const onclick = async () => save(await make(), `${figure.dataset.file}.${format.toLowerCase()}`);
      add(controls, "button", { textContent: format, title: `Save as ${format}`, onclick });
    }
  } catch (error) {
    plot.textContent = `This figure could not be drawn: ${error.message}`;
    console.error(error);
  }
  figure.dataset.drawn = "";
}

function drawStored(figure) {
  const definition = figure.querySelector("script").textContent;
  return draw(figure, JSON.parse(definition), definition.length > CANVAS_FROM ? "canvas" : "svg");
}
