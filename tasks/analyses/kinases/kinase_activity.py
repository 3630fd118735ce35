"""`kind: kinase_activity`."""

from dataclasses import asdict

import numpy as np
import polars as pl
from scipy import sparse

from phosflow.models.core.arrays import Floats
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.kinases import motifs, prediction
from phosflow.models.kinases.activity import KinaseActivities, score_kinases
from phosflow.schemas.analyses.kinases.kinase_activity import (
    KINASE_ACTIVITIES,
    KINASE_SUBSTRATES,
    PREDICTION_TRIALS,
    SITE_KINASES,
    KinaseActivity,
)
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import KINASE_MATRICES
from phosflow.tasks.analyses.kinases.observed import Observed, weight_matrix
from phosflow.tasks.core.arrays import positions
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.core.sequences import as_letters
from phosflow.tasks.prepare.fold_changes import FoldChanges, cell_rows, read_fold_changes, sample_changes
from phosflow.tasks.prepare.matching import match_proteins, match_sites
from phosflow.tasks.prepare.prior import read_prior, signed_pairs, trusted

LIBRARY_KINASES_PER_SITE = 15
# The cosine between two kinases' motif weights from which a motif cannot tell them apart.
SHARED_MOTIF, MOST_SIMILAR = 0.5, 8


def run(parameters: KinaseActivity, inputs: Inputs) -> Results:
    results, is_combined = Results(), parameters.method == "combined"
    changes = sample_changes(inputs, results) if parameters.dataset else read_fold_changes(parameters, inputs, results)
    prior = trusted(
        read_prior(inputs, "prior", orthologues=is_combined), results, use_predicted=parameters.use_predicted
    )
    library = inputs.table("matrices", KINASE_MATRICES) if parameters.matrices else None
    if library is not None and library.is_empty():
        raise AnalysisError(f"{parameters.matrices!r} holds no kinase matrices. Give it The Kinase Library's file.")
    has_motifs = (
        is_combined and changes.sites["window"].count() > 0 and (prior["window"].count() > 0 or library is not None)
    )
    matches = match_sites(changes.sites, prior, results, may_be_few=has_motifs)
    pairs = signed_pairs(prior, results).rename({"enzyme": "kinase"})
    links = pairs.join(matches.filter(pl.col("feature").is_in(changes.features.implode())), "site")
    kinases = pl.concat([pairs["kinase"], *([] if library is None else [library["kinase"]])]).unique().sort()
    observed = Observed.of(changes)

    terms, similar = {"curated": observed.weights(links.with_columns(owner="kinase"), kinases)}, None
    if has_motifs:
        terms |= _motif_terms(
            parameters,
            prior.join(pairs, left_on=["enzyme", "site"], right_on=["kinase", "site"]),
            library,
            kinases,
            observed,
            terms["curated"],
            results,
        )
        similar = _similar_kinases(terms["motif"] + terms.get("library", 0), kinases)
    elif is_combined:
        lacking = (
            "prior a column `window`" if changes.sites["window"].count() else "dataset a `fasta` or a column `window`"
        )
        results.note(f"only curated sites are used. To use motifs too, give the {lacking}")
    if is_combined and parameters.own_sites:
        own = match_proteins(observed.sites.with_columns(feature="site"), prior).filter(
            pl.col("protein").is_in(kinases.implode())
        )
        terms["own"] = observed.weights(own.select(owner="protein", measured_site="feature", sign=1), kinases)
    found = score_kinases(
        observed.changes,
        observed.proteins,
        terms,
        changes.log2_fc,
        center=~changes.keeps_global_shift if parameters.center is None else parameters.center,
        min_substrates=parameters.fewest_substrates,
        downstream=_downstream(prior, kinases) if is_combined and parameters.downstream else None,
        classes=observed.classes,
    )
    _add_activities(parameters, found, kinases, similar, changes, results)

    links = links.select("kinase", "site", "feature", "sign").unique().sort(pl.all())
    rows = positions(links["feature"], changes.features)
    is_behind = ~np.isnan(found.terms["curated"][positions(links["kinase"], kinases)] + changes.log2_fc[rows])
    details = {"log2_fc": changes.log2_fc[rows], "is_bound": changes.is_bound[rows]}
    results.add(KINASE_SUBSTRATES, cell_rows(links, changes.contrasts, is_behind, **details))
    return results


def _library_motifs(library: pl.DataFrame, kinases: pl.Series) -> list[motifs.Matrices]:
    found = []
    usable = library.filter(pl.col("position").abs() <= motifs.REACH, pl.col("residue").is_in(list(motifs.RESIDUES)))
    for acceptor in motifs.CLASSES:
        if (rows := usable.filter(acceptor=acceptor)).height:
            own, places = np.unique(positions(rows["kinase"], kinases), return_inverse=True)
            weights = np.zeros((len(own), 2 * motifs.REACH + 1, len(motifs.RESIDUES) + 1))
            residues = positions(rows["residue"], pl.Series(list(motifs.RESIDUES)))
            weights[places, rows["position"].to_numpy() + motifs.REACH, residues] = rows["log2_weight"].to_numpy()
            found.append(motifs.Matrices(acceptor, own, weights))
    return found


def _motif_terms(
    parameters: KinaseActivity,
    records: pl.DataFrame,
    library: pl.DataFrame | None,
    kinases: pl.Series,
    observed: Observed,
    curated: sparse.csr_array,
    results: Results,
) -> dict[str, sparse.csr_array]:
    """The weights of the motif terms. The predicted kinases of each site are stored on the way."""
    # A phosphatase's sites show the motifs of their kinases, and not one of its own.
    taught = records.filter(pl.col("sign_right") > 0).select("enzyme", "window").drop_nulls().unique().sort(pl.all())
    known, owners = as_letters(taught["window"]), positions(taught["enzyme"], kinases)
    measured, observations = as_letters(observed.sites["window"]), observed.sites["observation"].to_numpy()
    learned = motifs.learn_motifs(known, owners, measured)
    shares = motifs.percentiles(learned, measured, len(kinases))
    terms = {"motif": motifs.motif_weights(shares)}
    results.note(f"sites with a sequence window, of {len(measured):,}", observed.sites["window"].count())
    results.note("kinases with a motif learned from the prior", len({each for one in learned for each in one.kinases}))
    if library is not None:
        stated = motifs.percentiles(_library_motifs(library, kinases), measured, len(kinases))
        terms["library"] = weight_matrix(*motifs.best_of_each_site(stated, LIBRARY_KINASES_PER_SITE)[:2], stated.shape)
        shares = sparse.csr_array(stated + shares * (stated.sum(axis=1) == 0)[:, None])
        shares.eliminate_zeros()

    by_site, changes = sparse.csr_array(curated[:, observations]), observed.changes[observations]
    trial = prediction.try_correlation(changes, by_site, observed.proteins[observations], measured, known, owners)
    results.add(PREDICTION_TRIALS, [asdict(trial)] if trial else [])
    weight = trial.weight if trial else 0
    _add_predictions(parameters.kinases_per_site, shares, by_site, changes, weight, kinases, observed, results)

    # A curated site would otherwise count twice.
    merged = {name: observed.of_observations(each) for name, each in terms.items()}
    return {name: sparse.csr_array(each - each * abs(curated)) for name, each in merged.items()}


def _add_predictions(
    most: int,
    shares: sparse.csr_array,
    curated: sparse.csr_array,
    changes: Floats,
    weight: float,
    kinases: pl.Series,
    observed: Observed,
    results: Results,
) -> None:
    if not shares.nnz:
        return
    correlations, scores = shares.copy(), shares.copy()
    correlations.data[:] = np.nan
    if weight:
        activities, sites = prediction.profiles(prediction.standardized(changes), curated)
        for activity, start, end in zip(activities, shares.indptr, shares.indptr[1:], strict=False):
            correlations.data[start:end] = sites[shares.indices[start:end]] @ activity
    scores.data = prediction.combined(shares.data, np.nan_to_num(correlations.data), weight)
    rows, columns, ranks = motifs.best_of_each_site(scores, most)
    predicted = observed.sites.select("site", "protein")[columns].with_columns(
        kinase=kinases.gather(rows),
        rank=ranks,
        percentile=100 * shares[rows, columns],
        correlation=correlations[rows, columns],
        is_curated=curated[rows, columns] > 0,
    )
    results.add(SITE_KINASES, predicted)


def _similar_kinases(weights: sparse.csr_array, kinases: pl.Series) -> pl.Series:
    products = (weights @ weights.T).toarray()
    lengths = np.sqrt(np.maximum(np.diag(products), 1e-12))
    cosines = products / lengths / lengths[:, None] - np.eye(len(lengths))
    names = kinases.to_numpy()
    nearest = np.argsort(-cosines.round(9), axis=1, kind="stable")[:, :MOST_SIMILAR]
    lists = [
        ";".join(names[near[row[near] >= SHARED_MOTIF]]) or None for row, near in zip(cosines, nearest, strict=True)
    ]
    return pl.Series(lists, dtype=pl.String)


def _downstream(prior: pl.DataFrame, kinases: pl.Series) -> sparse.csr_array:
    """A kinase is taken to activate those that it phosphorylates."""
    is_kinase = pl.col("enzyme", "substrate").is_in(kinases.implode())
    pairs = prior.drop_nulls("site").filter(pl.all_horizontal(is_kinase), pl.col("enzyme") != pl.col("substrate"))
    pairs = pairs.group_by("enzyme", "substrate").agg(pl.col("sign").sum().sign().cast(pl.Float64))
    ends = [positions(pairs[end], kinases) for end in ("enzyme", "substrate")]
    return weight_matrix(ends[0], ends[1], (len(kinases), len(kinases)), pairs["sign"].to_numpy())


def _add_activities(
    parameters: KinaseActivity,
    found: KinaseActivities,
    kinases: pl.Series,
    similar: pl.Series | None,
    changes: FoldChanges,
    results: Results,
) -> None:
    is_scored, fewest = ~np.isnan(found.scores), parameters.fewest_substrates
    if not is_scored.any():
        most = int(found.counts["curated"].max(initial=0))
        raise AnalysisError(
            "The fold changes do not vary within any condition, so they have no z-score. Check the data."
            if most >= fewest
            else f"No kinase has {fewest} measured substrates in one condition; the most is {most}. "
            "Lower min_substrates, or use a larger prior."
        )
    results.note_each(
        "kinases with too few measured sites in every condition, not scored", kinases.filter(is_scored.sum(axis=1) == 0)
    )
    results.note_each(
        "conditions in which no kinase has a score", changes.contrasts["contrast"].filter(is_scored.sum(axis=0) == 0)
    )
    columns = {"score": found.scores, "p": found.p, "adj_p": benjamini_hochberg(found.p)}
    columns |= {f"{name}_score": each for name, each in found.terms.items()} | {"n_substrates": found.counts["curated"]}
    if "motif" in found.counts:
        columns["n_motif_sites"] = found.counts["motif"]
    subjects = kinases.to_frame("kinase").with_columns(similar_kinases=similar)
    rows = cell_rows(subjects, changes.contrasts, is_scored, **columns)
    by_motif = pl.any_horizontal(pl.lit(False), pl.col("^(motif|library)_score$").fill_nan(None) * pl.col("score") > 0)
    support = pl.when(pl.col("curated_score").fill_nan(None) * pl.col("score") >= 0).then(pl.lit("curated"))
    rows = rows.with_columns(
        support=support.when(by_motif).then(pl.lit("motif")).otherwise(pl.lit("indirect")),
        sample=pl.when(parameters.dataset is not None).then("contrast"),
    )
    results.add(KINASE_ACTIVITIES, rows.with_columns(pl.when(support="motif").then("similar_kinases")))
