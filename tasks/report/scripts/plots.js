// The figures of a lookup, made on demand from rows of the tables.
const [MOST_PANELS, MOST_COLOURS] = [12, 8];
const amount = (field, title, scale = {}) => ({ field, title, type: "quantitative", scale: scale.type === "log" ? scale : { zero: false, ...scale } });
const category = (field, title = null) => ({ field, title, type: "nominal", sort: null });
const doseAxis = () => ({ ...amount("dose_um", "Dose (µM)", { type: "log", nice: false, padding: 8 }), axis: { format: "~g", tickCount: 4 } });

// Every name has its place, so that a condition in which nothing was measured shows as a gap.
function namesAxis(field, records) {
  const domain = [...new Set(records.map((each) => each[field]))];
  return { ...category(field), scale: { domain }, axis: { labelAngle: domain.length > 10 ? -90 : -45, labelOverlap: domain.length > 70 } };
}

// Of many lines, the highest and the lowest get a colour, and the rest are grey.
function lineColours(values) {
  const means = [...Map.groupBy(values, (each) => each.line)].map(([line, own]) => [line, own.reduce((sum, each) => sum + each.log2_value, 0) / own.length]);
  if (means.length <= MOST_COLOURS) return category("line");
  const ranked = means.sort((a, b) => b[1] - a[1]).map(([line]) => line);
  const domain = [...ranked.slice(0, 3), ...ranked.slice(-3)];
  for (const each of values) each.isNamed = domain.includes(each.line);
  values.sort((a, b) => collator.compare(a.panel, b.panel) || a.isNamed - b.isNamed);
  return { condition: { test: "datum.isNamed", ...category("line", "Highest and lowest"), scale: { domain } }, value: "#c9ccd180" };
}

function panels(values, layer, width = 230) {
  const names = [...new Set(values.map((each) => each.panel))];
  const shown = names.slice(0, MOST_PANELS);
  const spec = {
    data: { values: values.filter((each) => shown.includes(each.panel)).map((each) => ({ ...each, at: shown.indexOf(each.panel) })) },
    facet: { field: "panel", type: "nominal", sort: { field: "at", op: "min" } },
    columns: Math.max(1, Math.min(shown.length, Math.floor(860 / (width + 50)))),
    spec: { layer, width, height: 170 },
    resolve: { scale: { y: "independent" }, axis: { x: "independent" } },
    config: { ...SETTINGS.config, legend: { ...SETTINGS.config.legend, orient: "bottom", columns: 4 } },
    background: "white",
  };
  return { spec, caption: names.length > shown.length ? `Shown: the first ${shown.length} of ${names.length}.` : "" };
}

// The prepared values by time, by dose or by condition, as the design has it.
function valuesPlot(table, rows, samples) {
  const sheet = new Map(samples.rows().map((row) => [samples.value("sample", row), { ...samples.record(row), order: row }]));
  const values = rows.map(table.record).map((each) => ({ ...sheet.get(each.sample), ...each, panel: each.feature }));
  values.sort((a, b) => collator.compare(a.panel, b.panel) || a.order - b.order);
  const levels = (name) => new Set([...sheet.values()].map((each) => each[name] ?? null)).size;
  const y = amount("log2_value", "log₂ value");
  const tooltip = ["sample", "label", "log2_value"].map((field) => ({ field }));
  const isTimed = levels("time_min") > 2;
  if (!isTimed && levels("dose_um") < 2) {
    const x = namesAxis("label", [...sheet.values()]);
    const mean = { mark: { type: "tick", color: "black" }, encoding: { x, y: { ...y, aggregate: "mean" } } };
    const width = Math.min(Math.max(230, 16 * levels("label")), 780);
    return panels(values, [{ mark: "circle", encoding: { x, y, tooltip } }, mean], width);
  }
  const lowest = Math.min(...[...sheet.values()].map((each) => each.dose_um || Infinity));
  const x = isTimed ? amount("time_min", "Time (min)", { type: "sqrt" }) : doseAxis();
  for (const each of values) {
    each.line = isTimed ? each.series : [each.cell_line, each.dose_um ? each.agent : "control"].filter(Boolean).join(" ");
    each.dose_um ||= lowest / 10;
  }
  const color = lineColours(values);
  const line = { mark: "line", encoding: { x, y: { ...y, aggregate: "mean" }, color, detail: [{ field: "isNamed" }, { field: "line" }] } };
  const made = panels(values, [line, { mark: "circle", encoding: { x, y, color, tooltip } }]);
  return { ...made, caption: `${made.caption} ${isTimed ? "" : "The control is drawn at a tenth of the lowest dose."}` };
}

function curvesPlot(fits, rows, points, pointRows) {
  const nameOf = (each) => [each.feature, each.agent, each.cell_line, each.time_min && `${each.time_min} min`].filter(Boolean).join(", ");
  const values = [];
  for (const [place, fit] of rows.map(fits.record).entries()) {
    const panel = nameOf(fit);
    values.push({ panel, ec50_um: fit.is_extrapolated ? null : fit.ec50_um });
    for (let step = 0; fit.is_responsive && place < MOST_PANELS && step <= 40; step++) {
      const dose_um = fit.min_dose_um * (fit.max_dose_um / fit.min_dose_um) ** (step / 40);
      values.push({ panel, dose_um, fit: fit.e_inf + (fit.e0 - fit.e_inf) / (1 + (dose_um / fit.ec50_um) ** fit.hill) });
    }
  }
  const drawn = new Set(values.map((each) => each.panel));
  for (const point of pointRows.map((row) => points.record(row))) {
    const panel = nameOf(point);
    if (point.dose_um && drawn.has(panel)) values.push({ panel, dose_um: point.dose_um, observed: point.viability ?? point.ratio });
  }
  const only = (field, mark, encoding) => ({ transform: [{ filter: `isValid(datum.${field})` }], mark, encoding });
  const y = (field) => amount(field, "Fraction of the control", { zero: true });
  const made = panels(values, [
    only("fit", "line", { x: doseAxis(), y: y("fit") }),
    only("observed", { type: "circle", color: "black" }, { x: doseAxis(), y: y("observed"), tooltip: [{ field: "dose_um" }, { field: "observed" }] }),
    only("ec50_um", { type: "rule", strokeDash: [4, 3] }, { x: { ...doseAxis(), field: "ec50_um" }, tooltip: [{ field: "ec50_um" }] }),
  ]);
  return { ...made, caption: `The dashed line is the EC50. ${made.caption}` };
}

function scoresPlot(table, rows, subject) {
  const values = rows.map(table.record).map((each) => ({ ...each, panel: each[subject], isSure: each.adj_p <= SETTINGS.adj_p }));
  const x = namesAxis("contrast", values);
  const opacity = { condition: { test: "datum.isSure", value: 1 }, value: 0.35 };
  const tooltip = ["contrast", "score", "adj_p"].map((field) => ({ field }));
  const width = Math.min(Math.max(230, 14 * new Set(values.map((each) => each.contrast)).size), 780);
  const made = panels(values, [{ mark: "bar", encoding: { x, y: amount("score", "Score", { zero: true }), opacity, tooltip } }], width);
  return { ...made, caption: `Pale bars are not significant. ${made.caption}` };
}
