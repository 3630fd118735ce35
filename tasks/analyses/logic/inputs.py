"""Turn a `gmm` run, the treatments and a prior into what the logic models take."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from phosflow.models.changes.evidence import scale_scores
from phosflow.models.logic.background import Search
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.sampler import Training
from phosflow.models.logic.screen import Screen
from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES
from phosflow.schemas.analyses.changes.gmm import GMM_SCORES
from phosflow.schemas.analyses.kinases.kinase_activity import SITE_KINASES
from phosflow.schemas.analyses.logic.search import LogicSearch
from phosflow.schemas.errors import AnalysisError, listing, suggest
from phosflow.tasks.core.arrays import positions
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import SERIES_OF_CONTRAST, read_treatments
from phosflow.tasks.prepare.matching import match_proteins, match_sites, prior_sites, same_sites
from phosflow.tasks.prepare.prior import as_enzymes

NAMES = ("contrast", "series", "condition")
IS_HIT = (pl.col("state") == "perturbed") & (pl.col("status") == "ok")


def as_prior(records: pl.DataFrame) -> Prior:
    """The records that `read_prior` gives."""
    return Prior.from_records(
        records["enzyme"].to_list(),
        records["substrate"].to_list(),
        records["site"].fill_null(records["substrate"]).to_list(),
        records["is_predicted"].to_numpy(),
        records["sign"].fill_null(1).to_numpy(),
    )


def with_predictions(records: pl.DataFrame, inputs: Inputs, results: Results) -> pl.DataFrame:
    """Add the kinases that a `kinase_activity` run predicts for each site, under the prior's names where it has any."""
    if not inputs.has("predictions", "run"):
        return records
    measured = inputs.table("gmm", ANALYSED_SITES)
    known = same_sites(measured, prior_sites(records)).join(records.select("site", "substrate").unique(), "site")
    proteins = match_proteins(measured.with_columns(feature="site"), records).select(
        measured_site="feature", named="protein"
    )
    sites = (
        measured.unique("site", keep="first", maintain_order=True)
        .select(
            "protein",
            "residue",
            "position",
            "window",
            "organism",
            measured_site="site",
            substrate_accession="accession",
        )
        .join(known.drop("feature").sort(pl.all()).unique("measured_site", keep="first"), "measured_site", how="left")
        .join(proteins.sort(pl.all()).unique("measured_site", keep="first"), "measured_site", how="left")
        .with_columns(site=pl.coalesce("site", "measured_site"), substrate=pl.coalesce("substrate", "named", "protein"))
    )
    pairs = inputs.table("predictions", SITE_KINASES).select(enzyme="kinase", measured_site="site")
    added = pairs.join(sites, "measured_site").join(records, ["enzyme", "site"], how="anti")
    if added.is_empty():
        raise AnalysisError("`predictions` has no kinase for any site. It needs the same data, with sequence windows.")
    results.note("predicted records that were added from `predictions`", added.height)
    added = added.with_columns(sign=pl.lit(1, pl.Int64), is_predicted=True).select(
        name for name in records.columns if name in (*added.columns, "sign", "is_predicted")
    )
    return pl.concat([records, added], how="diagonal")


def search_of(parameters: LogicSearch) -> Search:
    return Search(**parameters.model_dump(include=set(Search.__dataclass_fields__)))


def training_of(parameters: LogicSearch) -> Training:
    return Training(**parameters.model_dump(include=set(Training.__dataclass_fields__)))


def declared_targets(inputs: Inputs, records: pl.DataFrame) -> dict[str, tuple[str, ...]]:
    """The targets of each condition's agents, but for agents that the control has at the same dose."""
    agents = read_treatments(inputs, "design").drop_nulls("targets")
    in_control = agents.filter(pl.col("condition").eq_missing(inputs.control("design")))
    named = agents.join(in_control, ["agent", "dose"], how="anti", nulls_equal=True).explode("targets")
    grouped = named.group_by("condition").agg("targets").sort("condition")
    return {condition: as_enzymes(records, targets) for condition, targets in grouped.rows()}


def chosen_scores(parameters: LogicSearch, inputs: Inputs, also_named: Sequence[str] = ()) -> pl.DataFrame:
    """The rows of `gmm_scores` for the `conditions`, each of which may name a condition, a series or one contrast."""
    scores = inputs.table("gmm", GMM_SCORES).with_columns(series=SERIES_OF_CONTRAST)
    known = {name for column in NAMES for name in scores[column].unique()}
    for name in (*(parameters.conditions or ()), *also_named):
        if name not in known:
            raise AnalysisError(f"{parameters.gmm} has no scores for a condition {name!r}. {suggest(name, known)}")
    names = list(parameters.conditions or known)
    return scores.filter(pl.any_horizontal(pl.col(NAMES).is_in(names)))


def _pooled_over_time(scores: pl.DataFrame, apart: Sequence[str], results: Results) -> pl.DataFrame:
    """Make one contrast of each time course, but for the contrasts in `apart`.

    A Boolean model has no time, and summed over times, those before or after a response would outvote it. So a
    feature takes its strongest hit, or else its mean S.
    """
    contrast = pl.col("contrast")
    is_timed = pl.col("time_min").is_not_null() & ~contrast.is_in(apart)
    is_pooled = is_timed & (contrast.filter(is_timed).n_unique().over("series") > 1)
    courses, others = scores.filter(is_pooled).with_columns(contrast="series"), scores.filter(~is_pooled)
    results.note_each(
        "conditions with several times, in which a hit at any time counts", courses["contrast"].unique().sort()
    )
    cell = ("contrast", "feature")
    courses = courses.sort(*cell, ~pl.col("is_hit"), "score", "time_min")
    score = pl.when("is_hit").then("score").otherwise(pl.col("score").mean().over(cell))
    return pl.concat([others, courses.with_columns(score=score).unique(cell, keep="first", maintain_order=True)])


def read_screen(
    scores: pl.DataFrame,
    targets: Mapping[str, Sequence[str]],
    records: pl.DataFrame,
    inputs: Inputs,
    results: Results,
) -> Screen:
    """Each contrast or time course of `scores` as a drug, with the `targets` of that contrast or else of its condition.

    S is scaled over the features with a site in `records`. The other hits stay, with S = 0, to be reported.
    """
    measured = inputs.table("gmm", ANALYSED_SITES)
    matches = match_sites(measured, records, results)
    scores = scores.with_columns(is_hit=IS_HIT, is_known=pl.col("feature").is_in(matches["feature"].implode()))
    scores = _pooled_over_time(scores, list(targets), results)
    contrasts = (
        scores.group_by(NAMES)
        .agg(pl.col("is_hit").any(), has_known_hit=(pl.col("is_hit") & pl.col("is_known")).any())
        .sort("contrast")
    )
    names = listing(contrasts["contrast"])
    if not contrasts["is_hit"].any():
        raise AnalysisError(
            f"No feature is perturbed and significant in {names}, so there is no site to explain. "
            "Choose other conditions, or loosen `alpha` in the gmm analysis."
        )
    if not contrasts["has_known_hit"].any():
        raise AnalysisError(
            f"The prior has no enzyme for any perturbed site of {names}. Use a larger prior, or other conditions."
        )
    results.note_each("conditions with no perturbed site", contrasts.filter(~pl.col("is_hit"))["contrast"])
    has_site = pl.col("feature").is_in(measured["feature"].implode())
    results.note_each("hits without a site, left out", scores.filter("is_hit", ~has_site)["feature"].unique().sort())
    results.note("scored features with no site in the prior", scores.filter(~pl.col("is_known"))["feature"].n_unique())
    if scores["cell_line"].n_unique() > 1:
        results.note(
            "several cell lines share one network; for separate networks, name their contrasts in `conditions`"
        )

    scores = scores.filter(has_site & (pl.col("is_known") | pl.col("is_hit")))
    sites = (
        measured.select("feature", measured_site="site")
        .join(scores, "feature", how="semi")
        .join(matches, ["feature", "measured_site"], how="left")
        .group_by("feature")
        .agg(pl.coalesce("site", "measured_site").unique().sort())
        .sort("feature")
    )
    cells = positions(scores["feature"], sites["feature"]), positions(scores["contrast"], contrasts["contrast"])
    score, is_hit, change = np.zeros((3, sites.height, contrasts.height))
    score[cells] = (scores["score"] * scores["is_known"]).to_numpy()
    is_hit[cells], change[cells] = scores["is_hit"].to_numpy(), scores["log2_fc"].to_numpy()
    return Screen(
        sites["site"].to_list(),
        contrasts["contrast"].to_list(),
        [next((targets[name] for name in row if name in targets), ()) for row in contrasts.select(NAMES).rows()],
        scale_scores(score),
        is_hit > 0,
        change,
    )
