"""`kind: enrichment`."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.kinases.enrichment import normal_scores, over_representation, protein_changes, score_sets
from phosflow.schemas.analyses.kinases.enrichment import ENRICHMENT_MEMBERS, ENRICHMENTS, Enrichment
from phosflow.schemas.analyses.shared_tables import CLUSTER_ASSIGNMENTS
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import FEATURES, SET_MEMBERS
from phosflow.tasks.analyses.kinases.observed import Observed, weight_matrix
from phosflow.tasks.core.arrays import positions
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.fold_changes import FoldChanges, cell_rows, read_fold_changes
from phosflow.tasks.prepare.matching import accession_of, prior_sites, same_sites
from phosflow.tasks.prepare.prior import read_prior, signed_pairs, trusted
from phosflow.tasks.prepare.sites import feature_proteins, measured_sites

MOST_LEADING, LEADING_UP_TO_P = 10, 0.05


@dataclass(frozen=True)
class _Sets:
    """Sets of proteins, or of sites. Either is a member."""

    names: pl.Series
    members: pl.Series
    weights: sparse.csr_array
    """(sets, members) signs."""
    links: pl.DataFrame
    """`gene_set`, `member`, `feature` and `sign`."""
    values: Floats
    """(members, contrasts). For clusters: above 0 where the member has a feature in the cluster."""
    proteins: Ints
    n_features: Ints


def run(parameters: Enrichment, inputs: Inputs) -> Results:
    results = Results()
    changes = _clusters(inputs, results) if parameters.clusters else read_fold_changes(parameters, inputs, results)
    if changes is None:
        results.note("there are no clusters of features, so nothing was tested")
        return results
    for place, name in enumerate(parameters.gene_sets):
        listed = _listed(inputs, f"gene_sets.{place}", results)
        is_site = pl.col("position").is_not_null() | pl.col("window").is_not_null()
        if listed.select(is_site.mean() > 0.5).item():
            listed = listed.filter(is_site)
            if parameters.clusters and listed["sign"].n_unique() > 1:
                way = pl.when(pl.col("sign") < 0).then(pl.lit(" (down)")).otherwise(pl.lit(""))
                listed = listed.with_columns(gene_set=pl.col("gene_set") + way, sign=1)
            sets = _of_sites(listed, changes)
        else:
            sets = _of_proteins(listed.filter(~is_site), changes, is_ranked=not parameters.clusters)
        n_scored = _add_scores(parameters, name, sets, changes, results)
        if not n_scored:
            raise AnalysisError(
                f"No set of {name!r} has {parameters.min_members} to {parameters.max_members} measured members. One "
                f"of its members is {listed['member'][0]!r}, and a feature is {changes.features[0]!r}. Sets of genes "
                "need gene symbols in the data, and sets of sequence windows need a `fasta` or a column `window`."
            )
        n_all = listed["gene_set"].n_unique()
        results.note(f"sets of {name} with too few or too many measured members, of {n_all:,}", n_all - n_scored)
    return results


def _clusters(inputs: Inputs, results: Results) -> FoldChanges | None:
    """The clusters, laid out like contrasts. The background is all that was measured."""
    rows = inputs.table("clusters", CLUSTER_ASSIGNMENTS).filter(pl.col("condition").is_null(), item_type="feature")
    if not len(clusters := rows["cluster"].filter(rows["cluster"] > 0).unique().sort()):
        return None
    features = inputs.table("dataset", FEATURES).filter(pl.col("n_values") > 0)["feature"].sort()
    rows = rows.filter(pl.col("item").is_in(features.implode()))
    is_in = np.zeros((len(features), len(clusters)))
    is_in[positions(rows["item"], features)] = rows["cluster"].to_numpy()[:, None] == clusters.to_numpy()
    name = pl.format("cluster {}", "cluster")
    contrasts = clusters.to_frame().with_columns(contrast=name, condition=name, time_min=None, cell_line=None)
    sites = measured_sites(inputs, "dataset", features, results)
    return FoldChanges(features, contrasts, sites, is_in, is_in * np.nan, is_in < 0, np.zeros(len(clusters), bool))


def _listed(inputs: Inputs, slot: str, results: Results) -> pl.DataFrame:
    """Rows of `set_members`. A prior gives a set of sites for each enzyme."""
    if inputs.has(slot, "gene_sets"):
        rows = inputs.table(slot, SET_MEMBERS).with_columns(pl.col("sign").fill_null(1))
        return rows.with_columns(organism=pl.lit(None, pl.String), applies_to=pl.lit(None, pl.String))
    prior = trusted(read_prior(inputs, slot, orthologues=True), results)
    rows = prior_sites(prior).drop("sign").join(signed_pairs(prior, results), ["enzyme", "site"])
    return rows.with_columns(gene_set="enzyme", member="site")


def _of_sites(listed: pl.DataFrame, changes: FoldChanges) -> _Sets:
    observed = Observed.of(changes)
    matches = same_sites(changes.sites, listed.with_columns(site="member"))
    links = listed.select("gene_set", "sign", site="member").unique().join(matches, "site")
    links = links.group_by("gene_set", "feature", member="measured_site").agg(pl.col("sign").sum().sign())
    links = links.filter(pl.col("sign") != 0, pl.col("feature").is_in(changes.features.implode()))
    names = links["gene_set"].unique().sort()
    weights = observed.weights(links.select("sign", owner="gene_set", measured_site="member"), names)
    members = observed.sites.unique("observation", keep="first").sort("observation")["site"]
    return _Sets(names, members, weights, links, observed.changes, observed.proteins, np.ones(len(members), np.int64))


def _of_proteins(listed: pl.DataFrame, changes: FoldChanges, *, is_ranked: bool) -> _Sets:
    """Genes match in any letter case, so that human sets serve for a mouse."""
    measured = feature_proteins(changes.features, changes.sites)
    members = measured["protein"].unique().sort()
    ours = pl.concat(
        measured.with_columns(key=key)
        for key in (pl.col("protein").str.to_uppercase(), accession_of("accession", "protein"))
    )
    links = listed.select("gene_set", "sign", key=pl.col("protein").str.to_uppercase()).join(
        ours.select("key", "protein").unique(), "key"
    )
    links = links.group_by("gene_set", member="protein").agg(pl.col("sign").max())
    names, pairs = links["gene_set"].unique().sort(), measured.select("feature", member="protein").unique()
    weights = weight_matrix(
        positions(links["gene_set"], names),
        positions(links["member"], members),
        (len(names), len(members)),
        links["sign"].to_numpy().astype(float),
    )
    membership = weight_matrix(
        positions(pairs["member"], members),
        positions(pairs["feature"], changes.features),
        (len(members), len(changes.features)),
    )
    values = protein_changes(changes.log2_fc, membership) if is_ranked else membership @ changes.log2_fc
    return _Sets(
        names,
        members,
        weights,
        links.join(pairs, "member"),
        values,
        np.arange(len(members)),
        np.diff(membership.indptr).astype(np.int64),
    )


def _leading(sets: _Sets, values: Floats, directions: Floats, is_wanted: Bools) -> pl.Series:
    """For each wanted cell of (sets, contrasts), the members that push furthest in its direction."""
    names, weights, lists = sets.members.to_numpy(), sets.weights, []
    for row, column in zip(*np.nonzero(is_wanted), strict=True):
        own = slice(weights.indptr[row], weights.indptr[row + 1])
        push = directions[row, column] * weights.data[own] * values[weights.indices[own], column]
        best = np.argsort(-push, kind="stable")[:MOST_LEADING]
        lists.append(";".join(names[weights.indices[own][best[push[best] > 0]]]))
    return pl.Series(lists, dtype=pl.String)


def _add_scores(parameters: Enrichment, name: str, sets: _Sets, changes: FoldChanges, results: Results) -> int:
    """Returns the number of sets that have a score."""
    if not len(sets.names):
        return 0
    columns = {}
    if parameters.clusters:
        values, sets = (sets.values > 0).astype(float), replace(sets, weights=abs(sets.weights))
        columns["n_in_cluster"], expected, p = over_representation(values > 0, sets.n_features, sets.weights)
        scores, sizes = np.log2((columns["n_in_cluster"] + 0.5) / (expected + 0.5)), sets.weights @ np.ones_like(values)
        columns["cluster"] = np.broadcast_to(changes.contrasts["cluster"].to_numpy(), p.shape)
    else:
        values = normal_scores(sets.values)
        scores, p, sizes = score_sets(values, sets.proteins, sets.weights)
    is_kept = (sizes >= parameters.min_members) & (sizes <= parameters.max_members) & ~np.isnan(scores)
    p = np.where(is_kept, p, np.nan)
    subjects = sets.names.to_frame("gene_set").with_columns(collection=pl.lit(name))
    rows = cell_rows(
        subjects, changes.contrasts, is_kept, score=scores, p=p, adj_p=benjamini_hochberg(p), n_members=sizes, **columns
    )
    leading = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    if (is_led := p <= LEADING_UP_TO_P).any():
        leading = leading.scatter(np.flatnonzero(is_led[is_kept]), _leading(sets, values, np.sign(scores), is_led))
    results.add(ENRICHMENTS, rows.with_columns(leading_members=leading))
    scored = subjects.filter(is_kept.any(axis=1))
    results.add(ENRICHMENT_MEMBERS, sets.links.join(scored, "gene_set").sort("gene_set", "member", "feature"))
    return scored.height
