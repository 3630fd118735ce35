"""Check inferred networks against a prior: which edges are known, and how well the known ones rank."""

import polars as pl

from phosflow.models.networks.accuracy import ranking_accuracy
from phosflow.models.networks.overlap import overlap_p
from phosflow.schemas.analyses.networks.compare import EDGE_LABELS, NETWORK_ACCURACY
from phosflow.schemas.analyses.networks.network import NETWORK_NODES, NETWORK_PRIOR_EDGES
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.matching import match_proteins
from phosflow.tasks.prepare.prior import read_prior, trusted
from phosflow.tasks.prepare.sites import measured_sites

ENDS = ["source", "target"]


def _pairs(proteins: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """The pairs of features whose proteins a link joins."""
    sources = proteins.select(source="feature", enzyme="protein").join(links, "enzyme")
    return sources.join(proteins.select(target="feature", substrate="protein"), "substrate").select(ENDS).unique()


def check_against_prior(
    networks: dict[str, pl.DataFrame], inputs: Inputs, place: int, directed: bool, results: Results
) -> None:
    """A feature stands for the proteins of its sites, and for a node of the prior that has its own name."""
    nodes = inputs.table(f"networks.{place}", NETWORK_NODES).filter(node_type="feature")
    sites = measured_sites(inputs, f"datasets.{place}", nodes["node"].unique(), results)
    prior = read_prior(inputs, "prior")
    own = pl.concat([sites, nodes.select(feature="node", protein="node")], how="diagonal")
    matched = match_proteins(own.with_columns(organism=pl.col("organism").max()), prior)

    def links(records: pl.DataFrame) -> pl.DataFrame:
        pairs = records.select("enzyme", "substrate").unique()
        return pairs if directed else pl.concat([pairs, pairs.select(enzyme="substrate", substrate="enzyme")]).unique()

    truth = links(trusted(prior, results))
    given = inputs.table(f"networks.{place}", NETWORK_PRIOR_EDGES, ENDS)
    given = pl.concat([given, given.select(source="target", target="source")])
    for name, edges in networks.items():
        features = nodes.filter(pl.col("cell_line").eq_missing(edges["cell_line"][0]))["node"]
        proteins, every = (
            each.select("feature", "protein").filter(pl.col("feature").is_in(features.implode())).unique()
            for each in (matched, pl.concat([matched, own], how="diagonal"))
        )
        covered = proteins["feature"].unique()
        within = _pairs(every, every.select(enzyme="protein", substrate="protein").unique())
        known = _pairs(proteins, truth).join(within, ENDS, how="anti")
        curated, listed = (_pairs(proteins, links(each)) for each in (prior.filter(~pl.col("is_predicted")), prior))
        if known.is_empty():
            raise AnalysisError(
                f"The prior joins no two features of {name}. The features look like {features[0]!r}, and the "
                f"prior's names like {prior['enzyme'].min()!r}. Use the same names, or give the dataset a `sites` "
                "file."
            )
        results.note(f"features of {name} that the prior covers, of {len(features):,}", len(covered))
        label = (
            pl.when("is_within")
            .then(pl.lit("same_protein"))
            .when("is_curated")
            .then(pl.lit("known"))
            .when("is_listed")
            .then(pl.lit("predicted"))
            .when(pl.all_horizontal(pl.col(ENDS).is_in(covered.implode())))
            .then(pl.lit("new"))
            .otherwise(pl.lit("not_covered"))
        )
        between = edges.filter(pl.col("source").is_in(features.implode()))
        for flag, pairs in {"is_within": within, "is_known": known, "is_curated": curated, "is_listed": listed}.items():
            between = between.join(
                pairs.with_columns(pl.lit(True).alias(flag)), ENDS, how="left", maintain_order="left"
            )
            between = between.with_columns(pl.col(flag).fill_null(False))
        results.add(EDGE_LABELS, between.filter("is_selected").select(*ENDS, label=label, network=pl.lit(name)))
        scored = between.filter(~pl.col("is_within"))
        n_given = known.join(given, ENDS, how="semi").height
        results.note(
            f"known pairs that {name} was given as its prior, so that its accuracy is not a fair test", n_given
        )
        row = {"network": name, "n_given": n_given}
        results.add(NETWORK_ACCURACY, [row | _accuracy(scored, known.height, len(features) ** 2 - within.height)])


def _accuracy(scored: pl.DataFrame, n_known_pairs: int, n_pairs: int) -> dict[str, float | None]:
    is_known, selected = scored["is_known"].to_numpy(), scored.filter("is_selected")
    n_known, n_unscored_known = int(selected["is_known"].sum()), n_known_pairs - int(is_known.sum())
    unscored = n_unscored_known, n_pairs - scored.height - n_unscored_known
    auroc, aupr = ranking_accuracy(scored["confidence"].to_numpy(), is_known, unscored)
    return {
        "n_pairs": n_pairs,
        "n_known_pairs": n_known_pairs,
        "n_selected": selected.height,
        "n_known": n_known,
        "enrichment": n_known * n_pairs / (selected.height * n_known_pairs) if selected.height else None,
        "p": overlap_p(n_known, selected.height, n_known_pairs, n_pairs),
        "auroc": auroc,
        "aupr": aupr,
    }
