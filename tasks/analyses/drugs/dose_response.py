"""`kind: dose_response`."""

from dataclasses import replace

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.drugs.dose_response import MIN_DOSES, MIN_POINTS, fit_curves, rank_trend
from phosflow.schemas.analyses.drugs.dose_response import (
    DOSE_RESPONSE_FITS,
    DOSE_RESPONSE_POINTS,
    DRIVER_DEPENDENCE,
    DRIVER_LEVELS,
    DoseResponse,
)
from phosflow.schemas.errors import AnalysisError, listing
from phosflow.tasks.analyses.drugs.curve_rows import described, numbered
from phosflow.tasks.analyses.drugs.feature_curves import add_feature_curves
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.measurements import read_measurements
from phosflow.tasks.prepare.sites import features_named, measured_sites
from phosflow.tasks.prepare.viability import has_viability, read_viability, shared_controls, single_agents
from phosflow.tasks.prepare.wells import CULTURE

CURVE = ["cell_line", "agent"]
MIN_CELL_LINES = 3


def run(parameters: DoseResponse, inputs: Inputs) -> Results:
    results, refusal = Results(), None
    if has_viability(inputs, "dataset"):
        try:
            _add_viability_curves(parameters, inputs, results)
        except AnalysisError as error:
            if parameters.driver or parameters.driver_levels:
                raise
            results, refusal = Results(), error
    elif parameters.driver or parameters.driver_levels:
        raise AnalysisError("A `driver` is compared with curves of viability, and the dataset has none. Remove it.")
    if inputs.has("dataset", "prepared"):
        add_feature_curves(parameters, inputs, results)
    if DOSE_RESPONSE_FITS not in results.tables:
        raise refusal or AnalysisError(
            f"No feature was measured at {MIN_DOSES - 1} doses of one drug and in {MIN_POINTS} samples. Give the "
            "sample sheet a column `dose_um`, or name the conditions like `MEKi 10 nM`."
        )
    if refusal:
        results.note(f"no curve was fitted to viability. {refusal}")
    return results


def _add_viability_curves(parameters: DoseResponse, inputs: Inputs, results: Results) -> None:
    rows = read_viability(inputs, "dataset", results, parameters.hours)
    points, plates = _points(rows, results)
    shared = _shared_points(points, plates, shared_controls(rows, inputs.control("dataset"), results))
    fits, fitted = _fit(points, shared, parameters)
    # Vehicle wells often lie at a plate's edge and read low, so they must not bend a curve that is clear by itself.
    unclear = fits.filter(~pl.col("is_responsive")).select(CURVE).cast(points.select(CURVE).schema)
    if (added := shared.join(unclear, CURVE, how="semi", nulls_equal=True)).height:
        results.note(
            "curves that were not responsive by themselves, fitted again with the shared control wells",
            added.n_unique(CURVE),
        )
        anchors = added.select(*CURVE, is_anchor=True).unique()
        points = points.join(anchors, [*CURVE, "is_anchor"], how="anti", nulls_equal=True)
        points = pl.concat([points, added]).sort(*CURVE, "dose_um", "viability")
        fits, fitted = _fit(points, shared, parameters)
    results.note("curves with no dose 0, given the control as one point at 1", int(points["is_anchor"].sum()))
    extrapolated = fits.filter("is_extrapolated")
    results.note_each("curves whose EC50 lies outside the tested doses (is_extrapolated)", _labels(extrapolated))
    results.add(DOSE_RESPONSE_FITS, fits)
    results.add(DOSE_RESPONSE_POINTS, numbered(points.with_columns(fitted=fitted), CURVE))
    if parameters.driver or parameters.driver_levels:
        _add_dependence(fits, _driver_levels(parameters, inputs, results), results)


def _fit(points: pl.DataFrame, shared: pl.DataFrame, parameters: DoseResponse) -> tuple[pl.DataFrame, Floats]:
    """Rows of `dose_response_fits`, and the fit at each point. A curve in `shared` is tried twice, so its p is
    doubled.
    """
    names = points.select(pl.struct(CURVE).rle()).unnest(CURVE[0]).unnest("value").rename({"len": "n_points"})
    tries = shared.select(CURVE).unique().with_columns(tries=2)
    tries = names.join(tries, CURVE, how="left", nulls_equal=True, maintain_order="left")
    offsets = np.append(0, names["n_points"].cum_sum())
    curves = fit_curves(points["dose_um"].to_numpy(), points["viability"].to_numpy(), offsets)
    curves = replace(curves, p=np.minimum(curves.p * tries["tries"].fill_null(1).to_numpy(), 1))
    adj_p, is_responsive = (
        benjamini_hochberg(curves.p[:, None])[:, 0],
        curves.is_responsive(parameters.alpha, parameters.min_effect),
    )
    return described(names.cast(dict.fromkeys(CURVE, pl.String)), curves, adj_p, is_responsive), curves.fitted


def _shared_points(points: pl.DataFrame, plates: pl.DataFrame, controls: pl.DataFrame) -> pl.DataFrame:
    """For each curve without a dose 0 of its own, the controls of its plates as points."""
    lacking = plates.join(points.filter("is_anchor"), CURVE, how="semi", nulls_equal=True)
    shared = lacking.join(controls.cast({"cell_line": points["cell_line"].dtype}), CULTURE, nulls_equal=True)
    return shared.select(*CURVE, dose_um=0.0, viability="viability", is_anchor=False)


def _labels(curves: pl.DataFrame) -> pl.Series:
    return curves.select(pl.concat_str("agent", "cell_line", separator=" in ", ignore_nulls=True)).to_series()


def _points(rows: pl.DataFrame, results: Results) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each drug by itself, with its rows at dose 0, sorted by curve and dose; and the plates that each curve is on."""
    results.note("rows with two drugs, left out", rows.filter("is_acting", "is_acting_2").height)
    # As codes, the names of a large screen take a fraction of the memory in every sort and join.
    agents = pl.Enum(pl.concat([rows["agent"].unique(), rows["agent_2"].unique()]).drop_nulls().unique().sort())
    lines = pl.Enum(rows["cell_line"].unique().drop_nulls().sort())
    rows = rows.drop("condition").cast({"agent": agents, "agent_2": agents, "cell_line": lines})
    dosed = single_agents(rows).drop("partner")
    results.note("rows without a dose, left out", dosed["dose_um"].null_count())
    if (dosed := dosed.drop_nulls("dose_um")).is_empty():
        raise AnalysisError(
            "No row of viability has a single drug and its dose. Give it the columns `agent` and `dose_um`."
        )
    idle = rows.filter(~pl.col("is_acting"), ~pl.col("is_acting_2"))
    zeros = pl.concat(
        idle.select("cell_line", agent=agent, dose_um=0.0, viability="viability") for agent in ("agent", "agent_2")
    )
    plates, dosed = dosed.select("plate", *CURVE).unique(), dosed.drop("plate")
    sizes = dosed.group_by(CURVE).agg(n_doses=pl.col("dose_um").n_unique(), n=pl.len()).sort(CURVE)
    sizes = sizes.join(zeros.group_by(CURVE).len("n_zeros"), CURVE, how="left", nulls_equal=True, maintain_order="left")
    is_enough = (pl.col("n_doses") + 1 >= MIN_DOSES) & (pl.col("n") + pl.col("n_zeros").fill_null(1) >= MIN_POINTS)
    needs = f"{MIN_DOSES - 1} doses above 0 and {MIN_POINTS} points"
    results.note_each(f"curves with under {needs}, left out", _labels(sizes.filter(~is_enough)))
    if (sizes := sizes.filter(is_enough)).is_empty():
        raise AnalysisError(f"A curve needs {needs}, and none has as many. Measure more doses.")
    # Without the control, a drug that kills at every dose would pass for a flat line.
    anchors = sizes.filter(pl.col("n_zeros").is_null()).select(*CURVE, dose_um=0.0, viability=1.0, is_anchor=True)
    measured = pl.concat([zeros, dosed]).join(sizes, CURVE, how="semi", nulls_equal=True)
    return pl.concat([measured.with_columns(is_anchor=False), anchors]).sort(*CURVE, "dose_um", "viability"), plates


def _driver_levels(parameters: DoseResponse, inputs: Inputs, results: Results) -> pl.DataFrame:
    if not parameters.driver:
        stated = parameters.driver_levels
        return pl.DataFrame({"cell_line": list(stated), "level": list(stated.values())}).sort("cell_line")
    slot = "driver_dataset"
    measured = read_measurements(inputs, slot, results)
    features = features_named(
        parameters.driver, measured.features, measured_sites(inputs, slot, measured.features, results)
    )
    values = measured.log2[measured.features.is_in(features).to_numpy()]
    cells = pl.DataFrame({"feature": np.repeat(features, values.shape[1]), "value": values.ravel()}).hstack(
        pl.concat([measured.samples.select("cell_line", "condition")] * len(features))
    )
    if not cells["cell_line"].count():
        cells = cells.with_columns(cell_line="condition")
    elif control := inputs.control(slot):
        cells = cells.filter(condition=control)
    cells = cells.drop_nans("value").drop_nulls("cell_line")
    # Features differ in abundance, so a gap in one must not read as a change of level.
    centred = pl.col("value") - pl.col("value").mean().over("feature") + pl.col("value").mean()
    results.note_each("features whose mean is the driver's level", features)
    return cells.with_columns(level=centred).group_by("cell_line").agg(pl.col("level").mean()).sort("cell_line")


def _add_dependence(fits: pl.DataFrame, levels: pl.DataFrame, results: Results) -> None:
    """A curve that does not fall has no EC50, and ranks as the least potent."""
    is_falling = pl.col("direction") == "falling"
    measures = {
        "potency": pl.when(is_falling).then(-pl.col("ec50_um").log()).otherwise(-np.inf),
        "efficacy": -pl.col("effect"),
        "area": 1 - pl.col("auc"),
    }
    lines = fits["cell_line"].drop_nulls().unique().sort()
    results.note_each("cell lines with no level of the driver", sorted(set(lines) - set(levels["cell_line"])))
    joined = fits.join(levels, "cell_line", maintain_order="left").with_columns(**measures, is_falling=is_falling)
    is_enough = pl.len().over("agent") >= MIN_CELL_LINES
    few = sorted(set(fits["agent"]) - set(joined.filter(is_enough)["agent"]))
    results.note_each(f"drugs with under {MIN_CELL_LINES} cell lines that have a level, not compared", few)
    if not (drugs := joined.filter(is_enough).partition_by("agent")):
        raise AnalysisError(
            f"No drug has curves in {MIN_CELL_LINES} cell lines with a level of the driver. The curves are of "
            f"{listing(lines) or 'no named line'}, and the levels of {listing(levels['cell_line']) or 'none'}."
        )
    counts = pl.concat(
        drug.select(pl.col("agent").first(), n_cell_lines=pl.len(), n_falling=pl.col("is_falling").sum())
        for drug in drugs
    )
    for measure in measures:
        rho, p = np.array([rank_trend(drug["level"].to_numpy(), drug[measure].to_numpy()) for drug in drugs]).T
        adj_p = benjamini_hochberg(p[:, None])[:, 0]
        results.add(DRIVER_DEPENDENCE, counts.with_columns(measure=pl.lit(measure), rho=rho, p=p, adj_p=adj_p))
    results.add(DRIVER_LEVELS, levels)
