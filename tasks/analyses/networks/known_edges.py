"""Check inferred networks against a prior: which edges are known, and how well the known ones rank."""

import polars as pl

from phosflow.models.networks.accuracy import ranking_accuracy
from phosflow.models.networks.overlap import overlap_p
from phosflow.schemas.analyses.networks.compare import EDGE_LABELS, NETWORK_ACCURACY
from phosflow.schemas.analyses.networks.network import NETWORK_NODES
from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import PRIOR_EDGES
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.sites import check_organisms, measured_sites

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
    prior = inputs.table("prior", PRIOR_EDGES)
    ignores_case, _ = check_organisms(sites, prior, results)

    def spelled(*columns: str) -> pl.Expr:
        return pl.col(columns).str.to_uppercase() if ignores_case else pl.col(columns)

    links = prior.select(spelled("enzyme", "substrate")).unique()
    if not directed:
        links = pl.concat([links, links.select(enzyme="substrate", substrate="enzyme")]).unique()
    named = pl.concat([links["enzyme"], links["substrate"]]).unique()
    for name, edges in networks.items():
        features = nodes.filter(pl.col("cell_line").eq_missing(edges["cell_line"][0]))["node"]
        proteins = pl.concat(
            [sites.select("feature", "protein"), features.to_frame("feature").with_columns(protein="feature")]
        )
        proteins = (
            proteins.filter(pl.col("feature").is_in(features.implode())).with_columns(spelled("protein")).unique()
        )
        covered = proteins.filter(pl.col("protein").is_in(named.implode()))["feature"].unique()
        within = _pairs(proteins, proteins.select(enzyme="protein", substrate="protein").unique())
        known = _pairs(proteins, links).join(within, ENDS, how="anti")
        if known.is_empty():
            raise AnalysisError(
                f"The prior joins no two features of {name}: a feature is {features[0]!r}, and a node of the prior "
                f"{named.sort()[0]!r}. Use the same names, or give the dataset a `sites` file."
            )
        results.note(f"features of {name} that the prior covers, of {len(features):,}", len(covered))
        label = (
            pl.when("is_within")
            .then(pl.lit("same_protein"))
            .when("is_known")
            .then(pl.lit("known"))
            .when(pl.all_horizontal(pl.col(ENDS).is_in(covered.implode())))
            .then(pl.lit("new"))
            .otherwise(pl.lit("not_covered"))
        )
        between = (
            edges.filter(pl.col("source").is_in(features.implode()))
            .join(within.with_columns(is_within=True), ENDS, how="left", maintain_order="left")
            .join(known.with_columns(is_known=True), ENDS, how="left", maintain_order="left")
            .with_columns(pl.col("is_within", "is_known").fill_null(False))
        )
        results.add(EDGE_LABELS, between.filter("is_selected").select(*ENDS, label=label, network=pl.lit(name)))
        scored = between.filter(~pl.col("is_within"))
        results.add(
            NETWORK_ACCURACY, [{"network": name} | _accuracy(scored, known.height, len(features) ** 2 - within.height)]
        )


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
