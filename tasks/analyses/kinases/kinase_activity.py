"""`kind: kinase_activity`."""

import numpy as np
import polars as pl

from phosflow.models.core.preprocessing import group_means
from phosflow.models.kinases.activity import score_kinases
from phosflow.schemas.analyses.kinases.kinase_activity import KINASE_ACTIVITIES, KINASE_SUBSTRATES, KinaseActivity
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.core.arrays import positions
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.fold_changes import cell_rows, read_fold_changes
from phosflow.tasks.prepare.prior import match_sites, read_prior, signed_pairs, trusted


def run(parameters: KinaseActivity, inputs: Inputs) -> Results:
    results = Results()
    changes = read_fold_changes(parameters, inputs, results)
    prior = trusted(read_prior(inputs, "prior"), results, use_predicted=parameters.use_predicted)
    matches = match_sites(changes.sites, prior, results).select("feature", "site").unique()
    links = (
        signed_pairs(prior, results)
        .rename({"enzyme": "kinase"})
        .join(matches.filter(pl.col("feature").is_in(changes.features.implode())), "site")
        .sort("kinase", "site", "feature")
    )

    # A substrate is a site's mean over its features. Sites that no feature tells apart are one observation.
    substrates = (
        links.group_by("kinase", "site", "sign", maintain_order=True)
        .agg("feature")
        .unique(["kinase", "feature"], keep="first", maintain_order=True)
    )
    members = substrates.with_row_index().explode("feature")
    measured = changes.log2_fc[positions(members["feature"], changes.features)]
    kinases = links.select(pl.col("kinase").unique().sort())
    found = score_kinases(
        group_means(measured.T, members["index"].cast(pl.Int64).to_numpy(), substrates.height).T,
        positions(substrates["kinase"], kinases["kinase"]),
        substrates["sign"].to_numpy(),
        changes.log2_fc,
        min_substrates=parameters.min_substrates,
        center=not changes.keeps_global_shift if parameters.center is None else parameters.center,
    )
    is_scored = ~np.isnan(found.scores)
    if not is_scored.any():
        most = found.n_substrates.max(initial=0)
        raise AnalysisError(
            "The fold changes do not vary within any condition, so they have no z-score. Check the data."
            if most >= parameters.min_substrates
            else f"No kinase has {parameters.min_substrates} measured substrates in one condition; the most "
            f"is {most}. Lower min_substrates, or use a larger prior."
        )
    results.note_each(
        f"kinases with under {parameters.min_substrates} measured substrates in every condition, not scored",
        kinases["kinase"].filter(is_scored.sum(axis=1) == 0),
    )
    results.note_each(
        "conditions in which no kinase has a score", changes.contrasts["contrast"].filter(is_scored.sum(axis=0) == 0)
    )

    scores = {"score": found.scores, "n_substrates": found.n_substrates, "p": found.p, "adj_p": found.adjusted_p}
    results.add(KINASE_ACTIVITIES, cell_rows(kinases, changes.contrasts, is_scored, **scores))
    rows = positions(links["feature"], changes.features)
    is_behind = is_scored[positions(links["kinase"], kinases["kinase"])] & ~np.isnan(changes.log2_fc[rows])
    results.add(
        KINASE_SUBSTRATES,
        cell_rows(links, changes.contrasts, is_behind, log2_fc=changes.log2_fc[rows], is_bound=changes.is_bound[rows]),
    )
    return results
