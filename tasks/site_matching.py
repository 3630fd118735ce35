"""Join measured sites to a prior's, and say how many it covers."""

import polars as pl

from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.results import Results

# Of the smaller side. Below this, matches are coincidences between two naming schemes or two organisms.
LEAST_COVERAGE = 0.01


def match_sites(measured: pl.DataFrame, prior: pl.DataFrame, results: Results) -> pl.DataFrame:
    """Return `feature`, `measured_site` and `site`, the prior's name for it, sorted.

    A site matches by UniProt accession and position, and failing that by name. Case counts, since it is all
    that tells a mouse gene from a human one, whose positions differ.

    Args:
        measured: rows of `feature_sites`.
        prior: rows of `prior_edges`.
    """
    if measured.is_empty():
        raise AnalysisError(
            "No feature has a site to look up in the prior. Add a column `sites` to the data, "
            "or name the features like AKT1_S473."
        )
    known = prior.drop_nulls("site").select("site", place=_place("substrate_accession", "substrate")).unique()
    if known.is_empty():
        raise AnalysisError("The prior names no sites. Use one whose targets are written like AKT1_S473.")
    ours = measured.select("feature", measured_site="site", place=_place("accession", "protein"))
    by_place = ours.join(known, "place")
    by_name = ours.join(by_place, ["feature", "measured_site"], how="anti").filter(
        pl.col("measured_site").is_in(known["site"].implode())
    )
    matches = pl.concat([by_place, by_name.with_columns(site="measured_site")]).drop("place").unique()

    covered, total = matches["measured_site"].n_unique(), measured["site"].n_unique()
    if covered < LEAST_COVERAGE * min(total, known["site"].n_unique()):
        raise AnalysisError(
            f"The prior covers {covered:,} of the {total:,} measured sites. A measured site is written "
            f"{_example(measured)!r}, and one of the prior {_example(known)!r}. Use a prior with the same "
            "kind of names and the same organism, or give both UniProt accessions."
        )
    results.note(f"measured sites that the prior covers, of {total:,} ({covered / total:.1%})", covered)
    return matches.sort(pl.all())


def _place(accession: str, name: str) -> pl.Expr:
    """A protein may itself be named by its accession. Isoform 1 is the one that has no suffix."""
    protein = pl.coalesce(accession, name).str.replace(r"^([A-Z]\d[A-Z0-9]{3,7}\d)-1$", "$1")
    return pl.format("{}_{}{}", protein, "residue", "position")


def _example(rows: pl.DataFrame) -> str:
    return str(rows["site"].sort()[rows.height // 2])
