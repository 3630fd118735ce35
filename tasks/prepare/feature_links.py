"""A prior's records as edges between measured features."""

import polars as pl

from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.matching import match_proteins, prior_sites, same_sites


def _confidence(prior: pl.DataFrame, results: Results) -> pl.Expr:
    """Each record's confidence, from 0 to 1. It is 1 throughout if the prior states none."""
    stated = prior["confidence"].drop_nulls().to_numpy()
    if not len(stated):
        return pl.lit(1.0)
    results.note("records of the prior with no confidence, given the median", prior.height - len(stated))
    if stated.max() > 1:
        results.note(f"the prior's confidences were divided by the largest, {stated.max():g}")
    return pl.col("confidence").fill_null(pl.col("confidence").median()) / max(stated.max(), 1)


def named_nodes(features: pl.Series, sites: pl.DataFrame) -> pl.DataFrame:
    """Rows for `match_proteins`, in which a feature also answers to its own name and to those of its sites."""
    sites = sites.filter(pl.col("feature").is_in(features.implode()))
    own = [
        features.to_frame("feature").with_columns(protein="feature"),
        sites.select("feature", protein="site").drop_nulls(),
    ]
    return pl.concat([sites, *own], how="diagonal").with_columns(organism=pl.col("organism").max())


def feature_links(features: pl.Series, sites: pl.DataFrame, prior: pl.DataFrame, results: Results) -> pl.DataFrame:
    """`source`, `target` and `confidence`, which is the highest of the records that join the two.

    A protein stands for all its features, and a site for those that measure it.
    """
    prior = prior.with_columns(confidence=_confidence(prior, results)).filter(pl.col("confidence") > 0)
    nodes = match_proteins(named_nodes(features, sites), prior)
    from_sources = prior.join(nodes.select(source="feature", enzyme="protein"), "enzyme")
    # A prior that was written for these very features names them, and its reader has dropped the p of a last `_pS473`.
    by_name = features.to_frame("target").select("target", site=pl.col("target").str.replace(r"_p([A-Z]\d+)$", "_${1}"))
    by_site = same_sites(sites, prior_sites(prior)).select(target="feature", site="site")
    on_sites = pl.concat([by_name, by_site.join(by_name, "target", how="semi")])
    parts = (
        from_sources.join(on_sites, "site"),
        from_sources.filter(pl.col("site").is_null()).join(
            nodes.select(target="feature", substrate="protein"), "substrate"
        ),
    )
    links = pl.concat(each.select("source", "target", "confidence") for each in parts)
    if nodes.is_empty() and on_sites.join(prior, "site").is_empty():
        raise AnalysisError(
            f"The prior names no measured feature. The features look like {features[0]!r}, and the prior's names "
            f"like {prior['enzyme'].min()!r}. Use the same names, or give the dataset a `sites` file."
        )
    links = links.filter(pl.col("source") != pl.col("target")).group_by("source", "target").max()
    return links.sort("source", "target")


def feature_enzymes(features: pl.Series, sites: pl.DataFrame, prior: pl.DataFrame) -> pl.DataFrame:
    """`feature`, `enzyme` and the `sign` that most of their records give, for the records that name a site."""
    matches = same_sites(sites.filter(pl.col("feature").is_in(features.implode())), prior_sites(prior))
    return matches.join(prior, "site").group_by("feature", "enzyme").agg(pl.col("sign").sum().sign()).sort(pl.all())
