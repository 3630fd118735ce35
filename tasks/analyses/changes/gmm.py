"""`kind: gmm`."""

import math

import numpy as np
import polars as pl

from phosflow.models.changes.evidence import (
    FEWEST_FEATURES,
    Evidence,
    MixtureEvidence,
    State,
    Status,
    scale_scores,
    score_by_mixture,
    score_by_p_value,
    score_by_spread,
)
from phosflow.models.core.arrays import Bools
from phosflow.schemas.analyses.changes.fold_changes import ANALYSED_SITES
from phosflow.schemas.analyses.changes.gmm import GMM_COMPONENTS, GMM_FITS, GMM_SCORES, Gmm
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.fold_changes import FoldChanges, cell_rows, read_fold_changes

CONDITIONS_FOR_MIXTURE = 10
FEWEST_CONDITIONS = 4


def run(parameters: Gmm, inputs: Inputs) -> Results:
    results = Results()
    changes = read_fold_changes(parameters, inputs, results)
    is_measured = ~np.isnan(changes.log2_fc)
    # A mixture sets changes beside the control's 0, which a named contrast does not share.
    is_plain = ~changes.contrasts["is_named"].to_numpy()
    has_p = 2 * (~np.isnan(changes.adj_p) & ~changes.is_bound).sum() >= (is_measured & ~changes.is_bound).sum()
    simple_method = "p_value" if has_p else "few_condition"
    method: str = parameters.method
    if method == "auto":
        method = "mixture" if is_plain.sum() >= CONDITIONS_FOR_MIXTURE else simple_method
        if method != "mixture":
            results.note(
                f"under {CONDITIONS_FOR_MIXTURE} conditions are too few for mixtures, so the {method} score is used"
            )
    elif method != "mixture":
        simple_method = method

    evidence = _simple_evidence(simple_method, parameters, changes)
    is_mixed = np.zeros(is_measured.shape, dtype=bool)
    fits = pl.DataFrame({"feature": changes.features, "n_conditions": is_measured.sum(axis=1)})
    if method == "mixture":
        mixed = _mixture_evidence(parameters, changes, is_plain, results)
        is_mixed = mixed.is_boolean[:, None] & is_plain
        # A feature that appears or disappears is a finding even where no mixture can be had.
        evidence.scores[is_plain & ~changes.is_bound] = np.nan
        evidence = Evidence(
            np.where(is_mixed, mixed.evidence.scores, evidence.scores),
            np.where(is_mixed, mixed.evidence.states, evidence.states),
            np.where(is_mixed, mixed.evidence.statuses, evidence.statuses),
        )
        fits = _with_mixtures(fits, mixed, results)
    else:
        _check_scored(method, evidence, is_measured, results)
        fits = fits.with_columns(is_boolean=(~np.isnan(evidence.scores)).sum(axis=1) > 0)

    rows = cell_rows(
        fits.select("feature"),
        changes.contrasts,
        ~np.isnan(evidence.scores),
        score=evidence.scores,
        scaled_score=scale_scores(evidence.scores),
        state=evidence.states,
        status=evidence.statuses,
        method=is_mixed,
        log2_fc=changes.log2_fc,
        is_bound=changes.is_bound,
        adj_p=changes.adj_p,
    ).with_columns(
        pl.col("state").replace_strict({int(each): each.name.lower() for each in State}),
        pl.col("status").replace_strict({int(each): each.name.lower() for each in Status}),
        method=pl.when("method").then(pl.lit("mixture")).otherwise(pl.lit(simple_method)),
    )
    results.add(GMM_SCORES, rows)
    results.add(GMM_FITS, fits.with_columns(method=pl.lit(method)))
    results.add(ANALYSED_SITES, changes.sites)
    return results


def _simple_evidence(method: str, parameters: Gmm, changes: FoldChanges) -> Evidence:
    if method == "few_condition":
        return score_by_spread(changes.log2_fc, signed=parameters.method != "few_condition")
    return score_by_p_value(
        changes.log2_fc, changes.adj_p, alpha=parameters.alpha, min_log2_change=parameters.min_log2_fc
    )


def _check_scored(method: str, evidence: Evidence, is_measured: Bools, results: Results) -> None:
    needs, remedy = {
        "p_value": ("an `adj_p`", "Add that column or replicates, or use `method: few_condition`."),
        "few_condition": (
            f"{FEWEST_FEATURES} features that differ in their condition",
            "Measure more features, or add `adj_p` or replicates for `method: p_value`.",
        ),
    }[method]
    if np.isnan(evidence.scores).all():
        raise AnalysisError(f"Nothing can be scored: the {method} score needs {needs}. {remedy}")
    results.note(f"changes not scored, because that needs {needs}", (is_measured & np.isnan(evidence.scores)).sum())


def _mixture_evidence(parameters: Gmm, changes: FoldChanges, is_plain: Bools, results: Results) -> MixtureEvidence:
    conditions = int(is_plain.sum())
    # The paper asks for 10 of its 20 conditions.
    needed = parameters.min_conditions or max(FEWEST_CONDITIONS, min(10, math.ceil(0.7 * conditions)))
    mixed = score_by_mixture(
        np.where(is_plain, changes.log2_fc, np.nan),
        changes.adj_p,
        min_values=needed + 1,
        max_components=parameters.max_components,
        max_overlap=parameters.max_overlap,
        alpha=parameters.alpha,
    )
    is_fitted = mixed.mixtures.n_components > 0
    if not is_fitted.any():
        raise AnalysisError(
            f"A mixture needs changes in {needed} conditions, and no feature has that many of the {conditions}. "
            "Use `method: p_value` or `method: few_condition`."
        )
    results.note_each(
        f"features that are constant or in under {needed} conditions, not fitted", changes.features.filter(~is_fitted)
    )
    results.note("features without two clear states, not scored by a mixture", (is_fitted & ~mixed.is_boolean).sum())
    return mixed


def _with_mixtures(fits: pl.DataFrame, mixed: MixtureEvidence, results: Results) -> pl.DataFrame:
    mixtures = mixed.mixtures
    exists = ~np.isnan(mixtures.means)
    components = {
        "feature": fits["feature"].gather(np.nonzero(exists)[0]),
        "component": mixtures.means.argsort(axis=1).argsort(axis=1)[exists] + 1,
        "mean_log2_fc": mixtures.means[exists] * np.log2(10),
        "sd_log2_fc": np.sqrt(mixtures.variances[exists]) * np.log2(10),
        "weight": mixtures.weights[exists],
    }
    results.add(GMM_COMPONENTS, components)
    is_fitted = pl.Series(mixtures.n_components > 0)
    return fits.with_columns(
        n_components=pl.when(is_fitted).then(pl.Series(mixtures.n_components)),
        has_equal_variances=pl.when(is_fitted).then(pl.Series(mixtures.has_equal_variances)),
        bic=mixtures.bic,
        overlap=mixed.overlap,
        is_boolean=mixed.is_boolean,
    )
