"""What a prior's records mean: their sign, and whether they are curated."""

from collections.abc import Iterable

import polars as pl

from phosflow.schemas.inputs import ORTHOLOGUE_EDGES, PRIOR_EDGES
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.matching import accession_of

# A `source`/`target` table may lead from a site to its own protein.
IS_SITE_LINK = pl.col("site").is_null() & (
    pl.col("enzyme").str.extract(r"^(.+)_[A-Z]\d+$").eq_missing(pl.col("substrate"))
)


def read_prior(inputs: Inputs, slot: str, *, orthologues: bool = False) -> pl.DataFrame:
    """Rows of `prior_edges`, in which every record of an enzyme has a sign.

    An unsigned record lowers its site if the enzyme is a phosphatase: it is in DEPOD, or most of its signed records
    lower theirs. The effect of a site on its own protein stays unknown unless it is stated.

    Args:
        orthologues: add the records of the file's other organisms, with each enzyme under the main one's name.
    """
    records = inputs.table(slot, PRIOR_EDGES)
    if orthologues and (others := inputs.table(slot, ORTHOLOGUE_EDGES)).height:
        names, enzyme = records["enzyme"].unique().sort(), pl.col("enzyme").str.to_uppercase()
        spellings = dict(zip(names.str.to_uppercase(), names, strict=True))
        # Mouse and rat spell their genes alike, and number them differently.
        site = pl.format("{} ({})", "site", "organism")
        records = pl.concat([records, others.with_columns(enzyme=enzyme.replace(spellings), site=site)])
    is_in_depod = pl.col("database").str.contains(r"(?i)\bDEPOD\b").any().over("enzyme")
    mostly_lowers = pl.col("sign").filter(pl.col("site").is_not_null()).sum().over("enzyme") < 0
    implied = pl.when(IS_SITE_LINK).then(None).when(is_in_depod | mostly_lowers).then(-1).otherwise(1)
    return records.with_columns(pl.col("sign").fill_null(implied))


def trusted(prior: pl.DataFrame, results: Results, *, use_predicted: bool = False) -> pl.DataFrame:
    """The curated records, or all records if the prior holds only predictions."""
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
    known = prior.select("enzyme", accession=accession_of("enzyme_accession", "enzyme")).unique().sort(pl.all())
    names = {name.upper(): enzyme for enzyme, accession in known.rows() for name in (enzyme, accession) if name}
    return tuple(sorted({each if each in known["enzyme"] else names.get(each.upper(), each) for each in targets}))
