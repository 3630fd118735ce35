"""`kind: dose_response` on measurements: a curve for each feature, and the proteins that these point to."""

from dataclasses import replace

import numpy as np
import polars as pl

from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.core.preprocessing import group_means
from phosflow.models.drugs.dose_response import MIN_DOSES, MIN_POINTS, fit_curves
from phosflow.models.drugs.feature_curves import p_of_curves
from phosflow.schemas.analyses.drugs.dose_response import (
    DOSE_RESPONSE_FITS,
    DOSE_RESPONSE_POINTS,
    TARGET_POTENCIES,
    DoseResponse,
)
from phosflow.tasks.analyses.drugs.curve_rows import described, numbered
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results, conform
from phosflow.tasks.prepare.doses import UNNAMED_AGENT, sample_doses
from phosflow.tasks.prepare.fold_changes import refuse_too_many
from phosflow.tasks.prepare.matching import match_proteins, match_sites
from phosflow.tasks.prepare.measurements import Measurements, read_measurements
from phosflow.tasks.prepare.prior import read_prior, signed_pairs, trusted
from phosflow.tasks.prepare.sites import feature_proteins, measured_sites

SERIES = ["cell_line", "agent", "time_min"]
# A target must lose this share of its signal. A potent curve that falls less is more often an echo from elsewhere.
DEEP_FALL = 0.5


def dose_series(measured: Measurements, inputs: Inputs, results: Results) -> list[pl.DataFrame]:
    """The samples of each drug that has enough doses, with its cell line's controls, by rising `dose_um`."""
    samples = measured.samples.hstack(sample_doses(inputs, measured.samples, results)).with_row_index()
    if samples["time_min"].n_unique() == 1:
        samples = samples.with_columns(time_min=pl.lit(None, pl.Float64))
    dosed, found = samples.filter(pl.col("dose_um") > 0).drop_nulls("agent").sort(SERIES), []
    for (line, agent, time), own in dosed.partition_by(SERIES, as_dict=True).items():
        controls = samples.filter(pl.col("cell_line").eq_missing(line), dose_um=0)
        for is_nearer in (pl.col("time_min").eq_missing(time), pl.col("batch").is_in(own["batch"].implode())):
            controls = nearer if (nearer := controls.filter(is_nearer)).height else controls
        if own["dose_um"].n_unique() + 1 >= MIN_DOSES:
            rows = pl.concat([controls, own]).sort("dose_um", "sample")
            found.append(rows.with_columns(agent=pl.lit(agent), time_min=pl.lit(time, pl.Float64)))
    if found:
        unused = samples.join(pl.concat(found), "sample", how="anti")["sample"]
        results.note_each(
            f"samples that are not part of a series of {MIN_DOSES - 1} or more doses of one drug, left out", unused
        )
    return found


def _add_series(parameters: DoseResponse, measured: Measurements, samples: pl.DataFrame, results: Results) -> None:
    logs, doses = measured.log2[:, samples["index"].to_numpy()], samples["dose_um"].to_numpy()
    if is_anchored := measured.are_ratios and doses[0] > 0:
        logs, doses = np.pad(logs, ((0, 0), (1, 0))), np.append(0.0, doses)
    by_dose = group_means(logs, np.unique(doses, return_inverse=True)[1])
    is_kept = ((~np.isnan(by_dose)).sum(axis=1) >= MIN_DOSES) & ((~np.isnan(logs)).sum(axis=1) >= MIN_POINTS)
    results.note(f"curves with under {MIN_DOSES} doses or {MIN_POINTS} points, left out", (~is_kept).sum())
    if not is_kept.any():
        return
    by_dose, features = by_dose[is_kept], measured.features.filter(is_kept)
    lowest = np.argmax(~np.isnan(by_dose), axis=1)
    results.note("curves with no control, taken relative to their lowest dose", (lowest + (doses[0] > 0) > 0).sum())
    logs = logs[is_kept] - by_dose[np.arange(len(lowest)), lowest, None]
    rows, columns = np.nonzero(is_seen := ~np.isnan(logs))
    offsets = np.append(0, np.cumsum(is_seen.sum(axis=1)))
    n_batches = (~np.isnan(group_means(logs[:, int(is_anchored) :], codes(samples, "batch")))).sum(axis=1)

    p = p_of_curves(doses[columns], logs[is_seen], offsets, n_batches - 1)
    curves = replace(fit_curves(doses[columns], ratios := np.exp2(logs[is_seen]), offsets), p=p)
    adj_p = benjamini_hochberg(p[:, None])[:, 0]
    is_large = np.abs(curves.e_max - curves.e0) >= parameters.min_effect * curves.e0
    names = (
        features.to_frame("feature")
        .with_columns(n_points=np.diff(offsets))
        .join(samples.select(SERIES)[0], how="cross", maintain_order="left")
    )
    results.add(DOSE_RESPONSE_FITS, described(names, curves, adj_p, (adj_p <= parameters.alpha) & is_large))
    points = names.drop("n_points")[rows].with_columns(
        dose_um=doses[columns], ratio=ratios, fitted=curves.fitted, is_anchor=(columns == 0) & is_anchored
    )
    results.add(DOSE_RESPONSE_POINTS, numbered(points.sort("feature", "dose_um", "ratio"), ["feature"]))


def add_feature_curves(parameters: DoseResponse, inputs: Inputs, results: Results) -> None:
    noted = Results()
    measured = read_measurements(inputs, "dataset", noted)
    if not (series := dose_series(measured, inputs, noted)):
        return
    results.notes += noted.notes
    refuse_too_many(len(measured.features), sum(each.height for each in series))
    for samples in series:
        _add_series(parameters, measured, samples, results)
    fits = results.tables.get(DOSE_RESPONSE_FITS, conform(DOSE_RESPONSE_FITS, []))
    if fits["feature"].count():
        _add_targets(fits, _links(measured, inputs, results), results)


def _links(measured: Measurements, inputs: Inputs, results: Results) -> pl.DataFrame:
    """`feature`, `protein`, `is_kinase` and `is_own`: each feature with its protein, and with its known kinases."""
    sites = measured_sites(inputs, "dataset", measured.features, results)
    proteins = feature_proteins(measured.features, sites)
    own = proteins.select("feature", "protein", is_own=True).unique()
    if not inputs.has("prior", "prior"):
        return own.with_columns(is_kinase=pl.lit(None, pl.Boolean))
    prior = trusted(read_prior(inputs, "prior", orthologues=True), results)
    pairs = signed_pairs(prior, results).filter(sign=1)
    organism = pl.lit(sites["organism"].drop_nulls().first(), pl.String)
    named = match_proteins(proteins.with_columns(organism=organism), prior).filter(
        pl.col("protein").is_in(pairs["enzyme"].implode())
    )
    parts = [
        own.join(named, "feature", how="anti").with_columns(is_kinase=False),
        named.with_columns(is_own=True, is_kinase=True),
    ]
    if sites.height:
        targets = pairs.join(match_sites(sites, prior, results, may_be_few=True), "site")
        targets = targets.select("feature", protein="enzyme", is_own=False, is_kinase=True).unique()
        parts.append(targets.join(named, ["feature", "protein"], how="anti"))
    return pl.concat(parts)


def _add_targets(fits: pl.DataFrame, links: pl.DataFrame, results: Results) -> None:
    is_falling, is_own, ec50 = pl.col("direction") == "falling", pl.col("is_own"), pl.col("ec50_um")
    fall = 1 - pl.col("e_max") / pl.col("e0")
    columns = {}
    for name, is_chosen in (("own", is_own), ("substrate", ~is_own)):
        columns[f"n_{name}_curves"], columns[f"n_{name}_falling"] = is_chosen.sum(), (is_chosen & is_falling).sum()
        columns[f"{name}_ec50_um"] = ec50.filter(is_chosen & is_falling).log().median().exp()
    # A kinase's own sites speak for it. Its substrates may have other kinases.
    is_used = is_falling & (is_own | ~(is_own & is_falling).any())
    targets = (
        fits.join(links, "feature")
        .group_by(*SERIES, "protein")
        .agg(pl.col("is_kinase").max(), **columns, fall=fall.filter(is_used).median())
    )
    targets = targets.with_columns(ec50_um=pl.coalesce("own_ec50_um", "substrate_ec50_um")).drop_nulls("ec50_um")
    # Among a kinase's many substrates, one may well fall by chance, or through another kinase.
    is_lone = pl.all_horizontal(
        pl.col("n_own_falling") == 0, pl.col("n_substrate_falling") == 1, pl.col("n_substrate_curves") > 2
    )
    lone = targets.filter(is_lone)["protein"].sort()
    results.note_each("kinases with only one falling substrate among three or more, not listed as targets", lone)
    targets = targets.filter(~is_lone)
    tiers = (~pl.col("is_kinase").fill_null(True), pl.col("n_own_falling") == 0, pl.col("fall") < DEEP_FALL)
    targets = targets.sort(*SERIES, *tiers, "ec50_um", "protein").with_columns(
        rank=pl.int_range(1, pl.len() + 1).over(SERIES)
    )

    cells = fits.filter(pl.col("feature").is_null(), is_falling).select("cell_line", "agent", viability_ec50_um=ec50)
    if cells["agent"].n_unique() == 1 and targets["agent"].eq(UNNAMED_AGENT).all():
        cells = cells.with_columns(agent=pl.lit(UNNAMED_AGENT))
    key = ["agent", *["cell_line"] * bool(cells["cell_line"].count() and targets["cell_line"].count())]
    cells = cells.select(*key, "viability_ec50_um").unique(key, keep="none")
    results.add(TARGET_POTENCIES, targets.join(cells, key, how="left", maintain_order="left"))
