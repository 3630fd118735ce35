"""What a prior's records mean: their sign, whether they are curated, and which measured sites they name."""

from collections.abc import Iterable

import polars as pl

from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import PRIOR_EDGES
from phosflow.tasks.core.identifiers import ACCESSION
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results

# Of the smaller side. Below this, matches are coincidences between two naming schemes or two organisms.
LEAST_COVERAGE = 0.01
# A `source`/`target` table may lead from a site to its own protein.
IS_SITE_LINK = pl.col("site").is_null() & (
    pl.col("enzyme").str.extract(r"^(.+)_[A-Z]\d+$").eq_missing(pl.col("substrate"))
)


def read_prior(inputs: Inputs, slot: str) -> pl.DataFrame:
    """Rows of `prior_edges`, in which every record of an enzyme has a sign.

    An unsigned record lowers its site if the enzyme is a phosphatase: it is in DEPOD, or most of its signed records
    lower theirs. The effect of a site on its own protein stays unknown unless it is stated.
    """
    is_in_depod = pl.col("database").str.contains(r"(?i)\bDEPOD\b").any().over("enzyme")
    mostly_lowers = pl.col("sign").filter(pl.col("site").is_not_null()).sum().over("enzyme") < 0
    implied = pl.when(IS_SITE_LINK).then(None).when(is_in_depod | mostly_lowers).then(-1).otherwise(1)
    return inputs.table(slot, PRIOR_EDGES).with_columns(pl.col("sign").fill_null(implied))


def trusted(prior: pl.DataFrame, results: Results, *, use_predicted: bool = False) -> pl.DataFrame:
    """The curated records. A prior that holds nothing but predictions was chosen for them, and stays whole."""
    if use_predicted or prior["is_predicted"].all():
        results.note("predicted records of the prior, used", int(prior["is_predicted"].sum()))
        return prior
    results.note("predicted records of the prior, left out", int(prior["is_predicted"].sum()))
    return prior.filter(~pl.col("is_predicted"))


def signed_pairs(prior: pl.DataFrame, results: Results) -> pl.DataFrame:
    """`enzyme`, `site`, and the `sign` that most of their records give."""
    pairs = prior.drop_nulls("site").group_by("enzyme", "site").agg(pl.col("sign").sum().sign())
    results.note("pairs of enzyme and site whose records disagree on the sign, left out", pairs.filter(sign=0).height)
    return pairs.filter(pl.col("sign") != 0)


def as_enzymes(prior: pl.DataFrame, targets: Iterable[str]) -> tuple[str, ...]:
    """Drug targets as the prior names its enzymes. A target may be an accession, or in another letter case."""
    known = prior.select("enzyme", accession=_accession("enzyme_accession", "enzyme")).unique().sort(pl.all())
    names = {name.upper(): enzyme for enzyme, accession in known.rows() for name in (enzyme, accession) if name}
    return tuple(sorted({each if each in known["enzyme"] else names.get(each.upper(), each) for each in targets}))


def _accession(accession: str, name: str) -> pl.Expr:
    """A protein may itself be named by its accession. Isoform 1 is the one that has no suffix."""
    return pl.coalesce(accession, pl.col(name).str.extract(f"^({ACCESSION})$")).str.strip_suffix("-1")


def _check_organisms(measured: pl.DataFrame, prior: pl.DataFrame, results: Results) -> tuple[bool, bool]:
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


def _matched(ours: pl.DataFrame, theirs: pl.DataFrame, organisms: tuple[bool, bool]) -> pl.DataFrame:
    """Join on `accession` where both sides have one, and else on `name`.

    Until the organisms are known, letter case counts: it is all that tells a mouse gene from a human one.
    """
    ignores_case, is_foreign = organisms
    if ignores_case:
        ours, theirs = (each.with_columns(pl.col("name").str.to_uppercase()) for each in (ours, theirs))
    lacks_accession = pl.any_horizontal(pl.col("accession", "accession_right").is_null())
    parts = ours.join(theirs, "accession"), ours.join(theirs, "name").filter(lacks_accession | is_foreign)
    return pl.concat(each.drop("^(name|accession)(_right)?$") for each in parts).unique().sort(pl.all())


def match_proteins(measured: pl.DataFrame, prior: pl.DataFrame, results: Results) -> pl.DataFrame:
    """`feature` and `protein`, as the prior names it. `measured` has `feature`, `protein`, `accession`, `organism`."""
    known = pl.concat(
        prior.select(protein=end, name=end, accession=_accession(f"{end}_accession", end))
        for end in ("enzyme", "substrate")
    )
    ours = measured.select("feature", name="protein", accession=_accession("accession", "protein"))
    return _matched(ours.unique(), known.unique(), _check_organisms(measured, prior, results))


def match_sites(measured: pl.DataFrame, prior: pl.DataFrame, results: Results) -> pl.DataFrame:
    """Return `feature`, `measured_site` and `site`, the prior's name for it, sorted.

    Args:
        measured: rows of `feature_sites`.
        prior: rows of `prior_edges`.
    """
    if measured.is_empty():
        raise AnalysisError(
            "No feature has a site to look up in the prior. Add a column `sites` to the data, "
            "or name the features like AKT1_S473."
        )

    def place(accession: str, name: str) -> pl.Expr:
        return pl.format("{}_{}{}", _accession(accession, name), "residue", "position")

    organisms = _check_organisms(measured, prior, results)
    known = prior.drop_nulls("site").select("site", name="site", accession=place("substrate_accession", "substrate"))
    if known.is_empty():
        raise AnalysisError("The prior names no sites. Use one whose targets are written like AKT1_S473.")
    ours = measured.select("feature", measured_site="site", name="site", accession=place("accession", "protein"))
    matches = _matched(ours, known.unique(), organisms)

    covered, total = matches["measured_site"].n_unique(), measured["site"].n_unique()
    if covered < LEAST_COVERAGE * min(total, known["site"].n_unique()):
        raise AnalysisError(
            f"The prior covers {covered:,} of the {total:,} measured sites. A measured site is written "
            f"{_example(measured)!r}, and one of the prior {_example(known)!r}. Use a prior with the same "
            "kind of names and the same organism, or give both UniProt accessions."
        )
    results.note(f"measured sites that the prior covers, of {total:,} ({covered / total:.1%})", covered)
    return matches


def _example(rows: pl.DataFrame) -> str:
    sites = rows["site"].unique().sort()
    return str(sites[len(sites) // 2])
