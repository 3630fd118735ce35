"""Join measured sites to a prior's, and say how many it covers."""

import polars as pl

from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import FEATURE_SITES
from phosflow.tasks.core.identifiers import ACCESSION
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results

# Of the smaller side. Below this, matches are coincidences between two naming schemes or two organisms.
LEAST_COVERAGE = 0.01


def measured_sites(inputs: Inputs, slot: str, features: pl.Series, results: Results) -> pl.DataFrame:
    """A dataset's `feature_sites`. Where its `sites` file lists a feature, that replaces what the data say."""
    own = inputs.table(slot, FEATURE_SITES)
    if not inputs.has(slot, "sites"):
        return own
    # R writes 4E-BP1 as X4E.BP1, so names are compared without punctuation, case and that X.
    loosely = pl.col("feature").str.replace(r"^X(\d)", "$1").str.to_lowercase().str.replace_all(r"[\W_]", "")
    listed = inputs.table(slot, FEATURE_SITES, role="sites")
    exact = listed.filter(pl.col("feature").is_in(features.implode()))
    others = features.filter(~features.is_in(exact["feature"].implode())).to_frame("feature")
    alike = others.with_columns(key=loosely).join(listed.with_columns(key=loosely).drop("feature"), "key").drop("key")
    mapped = pl.concat([exact, alike]).sort(pl.all()).unique(FEATURE_SITES.key, keep="first", maintain_order=True)
    if mapped.is_empty():
        raise AnalysisError(
            f"The `sites` file names no feature of the data: it has {listed['feature'][0]!r}, and they {features[0]!r}."
        )
    results.note(f"features that the `sites` file maps, of {len(features):,}", mapped["feature"].n_unique())
    return pl.concat([mapped, own.join(mapped, "feature", how="anti")])


def check_organisms(measured: pl.DataFrame, prior: pl.DataFrame, results: Results) -> tuple[bool, bool]:
    """Whether both organisms are known or declared alike, and whether the prior is carried over from another."""
    ours, theirs, allowed = (
        each.drop_nulls().first() for each in (measured["organism"], *prior["organism", "applies_to"])
    )
    if ours and (allowed or theirs) and ours not in (theirs, allowed):
        raise AnalysisError(
            f"The data are from {ours!s}, and the prior is for {allowed or theirs!s}. Choose the prior's records with "
            f"`organism: {ours!s}`, or use it regardless with `apply_to: {ours!s}`."
        )
    is_foreign = bool(allowed) and (ours or allowed) != theirs
    if is_foreign:
        results.note(
            "the prior is from another organism: sites match by gene and position, which orthologues may not share"
        )
    return bool(allowed or (ours and theirs)), is_foreign


def match_sites(measured: pl.DataFrame, prior: pl.DataFrame, results: Results) -> pl.DataFrame:
    """Return `feature`, `measured_site` and `site`, the prior's name for it, sorted.

    A site matches by UniProt accession and position where both sides have an accession, and else by name. Until
    the organisms are known, letter case counts: it is all that tells a mouse gene from a human one.

    Args:
        measured: rows of `feature_sites`.
        prior: rows of `prior_edges`.
    """
    if measured.is_empty():
        raise AnalysisError(
            "No feature has a site to look up in the prior. Add a column `sites` to the data, "
            "or name the features like AKT1_S473."
        )
    ignores_case, is_foreign = check_organisms(measured, prior, results)
    name = pl.col("site").str.to_uppercase() if ignores_case else pl.col("site")
    known = (
        prior.drop_nulls("site").select("site", name=name, place=_place("substrate_accession", "substrate")).unique()
    )
    if known.is_empty():
        raise AnalysisError("The prior names no sites. Use one whose targets are written like AKT1_S473.")
    ours = measured.select("feature", measured_site="site", name=name, place=_place("accession", "protein"))
    by_name = ours.join(known, "name").filter(pl.col("place").is_null() | pl.col("place_right").is_null() | is_foreign)
    columns = ["feature", "measured_site", "site"]
    matches = pl.concat([ours.join(known, "place").select(columns), by_name.select(columns)]).unique()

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
    protein = pl.coalesce(accession, pl.col(name).str.extract(f"^({ACCESSION})$")).str.strip_suffix("-1")
    return pl.format("{}_{}{}", protein, "residue", "position")


def _example(rows: pl.DataFrame) -> str:
    return str(rows["site"].sort()[rows.height // 2])
