"""Which known sites and proteins the measured ones are."""

import numpy as np
import polars as pl

from phosflow.schemas.analyses.shared_tables import SITE_MATCHES
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.core.identifiers import ACCESSION
from phosflow.tasks.core.results import Results
from phosflow.tasks.core.sequences import FLANK, UNKNOWN, as_letters

# Of the smaller side. Below this, matches are coincidences between two naming schemes or two organisms.
LEAST_COVERAGE = 0.01
WAYS = ("accession", "gene", "window", "similar_window")
# The share of equal residues from which two windows are one site in two organisms, and below which they are two sites.
SIMILAR, UNLIKE = 0.7, 0.5
# Over fewer residues than the first, two windows must be equal; over fewer than the second, they say nothing.
LONG_OVERLAP, SHORT_OVERLAP = 11, 6

_OURS, _THEIRS = pl.col("organism"), pl.col("organism_right")
_IS_ALLOWED = pl.col("applies_to").is_not_null() & (pl.col("applies_to") == _OURS).fill_null(True)
_IS_FOREIGN = (pl.coalesce(_OURS, "applies_to") != _THEIRS).fill_null(False)
# Until the organisms are known, letter case counts: it is all that tells a mouse gene from a human one.
_IS_NAMED_ALIKE = (pl.col("protein") == pl.col("protein_right")) | (_OURS.is_not_null() & _THEIRS.is_not_null())
_LACKS_ACCESSION = pl.col("accession").is_null() | pl.col("accession_right").is_null()


def accession_of(accession: str, name: str) -> pl.Expr:
    """A protein may itself be named by its accession. Isoform 1 is the one that has no suffix."""
    return pl.coalesce(accession, pl.col(name).str.extract(f"^({ACCESSION})$")).str.strip_suffix("-1")


def _keyed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(accession=accession_of("accession", "protein"), gene=pl.col("protein").str.to_uppercase())


def match_proteins(measured: pl.DataFrame, prior: pl.DataFrame) -> pl.DataFrame:
    """`feature` and `protein`, as the prior names it: by accession where both have one, and else by name."""
    known = pl.concat(
        prior.select("organism", "applies_to", protein=end, accession=f"{end}_accession")
        for end in ("enzyme", "substrate")
    )
    ours, theirs = _keyed(measured.select("feature", "protein", "accession", "organism")), _keyed(known.unique())
    by_name = ours.join(theirs, "gene").filter(
        _IS_NAMED_ALIKE | _IS_ALLOWED, _LACKS_ACCESSION | _IS_FOREIGN | _IS_ALLOWED
    )
    pairs = (each.select("feature", protein="protein_right") for each in (ours.join(theirs, "accession"), by_name))
    return pl.concat(pairs).unique().sort(pl.all())


def _compared(pairs: pl.DataFrame) -> pl.DataFrame:
    """Add `overlap`, the residues that both windows show, and `identity`, the share of them that is equal."""
    ours, theirs = as_letters(pairs["window"]), as_letters(pairs["window_right"])
    is_shown = (ours != ord(UNKNOWN)) & (theirs != ord(UNKNOWN)) & ((ours != ord("_")) | (theirs != ord("_")))
    overlap = is_shown.sum(axis=1)
    return pairs.with_columns(
        overlap=overlap, identity=((ours == theirs) & is_shown).sum(axis=1) / np.maximum(overlap, 1)
    )


def same_sites(measured: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """`feature`, `measured_site`, `site` and `matched_by`, sorted. A site matches in the first of `WAYS` that it can.

    Args:
        measured: rows of `feature_sites`.
        known: `site`, `protein`, `accession`, `residue`, `position`, `window`, `organism` and `applies_to`.
    """
    columns = ["protein", "accession", "residue", "position", "window", "organism"]
    ours = _keyed(measured.select("feature", *columns, "other_sites", measured_site="site"))
    theirs = _keyed(known.select("site", *columns, "applies_to").unique())
    other = pl.col("other_sites").str.extract_groups(r"^(?<accession>.+?)(?:-1)?_[A-Z]?(?<position>\d+)$").struct
    elsewhere = ours.drop_nulls("other_sites").with_columns(pl.col("other_sites").str.split(";")).explode("other_sites")
    elsewhere = elsewhere.with_columns(other.unnest()).cast({"position": pl.Int64})

    overlap, identity = pl.col("overlap"), pl.col("identity")
    fits = (pl.col("residue") == pl.col("residue_right")).fill_null(True) & (
        (overlap < SHORT_OVERLAP) | (identity >= UNLIKE)
    )
    is_namesake = _IS_ALLOWED | (_IS_NAMED_ALIKE & _LACKS_ACCESSION & ~_IS_FOREIGN)
    centres = [pl.col(name).str.slice(FLANK, 1).str.replace("T", "S") for name in ("window", "window_right")]
    is_similar = pl.when(overlap >= LONG_OVERLAP).then(identity >= SIMILAR).otherwise(identity == 1)
    with_window = [each.drop_nulls("window") for each in (ours, theirs)]
    found = [
        _compared(pl.concat([ours, elsewhere]).join(theirs, ["accession", "position"])).filter(fits),
        _compared(ours.join(theirs, ["gene", "position"])).filter(fits, is_namesake),
        _compared(_by_window(*with_window)).filter(overlap > FLANK),
        _compared(with_window[0].join(with_window[1], "gene")).filter(
            centres[0] == centres[1], overlap >= SHORT_OVERLAP, is_similar
        ),
    ]
    names = ["feature", "measured_site", "site"]
    every = pl.concat(
        each.select(*names, "organism_right", way=way, identity=identity if way == 3 else pl.lit(1.0))
        for way, each in enumerate(found)
    )
    rank = (pl.col("way") - identity / 2).round(9)
    best = every.filter(rank == rank.min().over("feature", "measured_site", "organism_right"))
    best = best.group_by(names).agg(matched_by=pl.col("way").min().replace_strict(dict(enumerate(WAYS))))
    return best.sort(names)


def _by_window(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """Pairs with equal windows, in whatever protein. One side may be as short as 11 residues."""
    core = pl.col("window").str.slice(FLANK - LONG_OVERLAP // 2, LONG_OVERLAP)
    ours, theirs = (
        each.with_columns(core=core).filter(~core.str.contains(UNKNOWN, literal=True)) for each in (ours, theirs)
    )
    return _compared(ours.join(theirs, "core")).filter(identity=1)


def require_sites(measured: pl.DataFrame) -> None:
    if measured.is_empty():
        raise AnalysisError(
            "No feature has a site to look up. Add a column `sites` to the data, or name the features like AKT1_S473."
        )


def prior_sites(prior: pl.DataFrame) -> pl.DataFrame:
    """The sites of rows of `prior_edges`, as `same_sites` takes them."""
    return prior.drop_nulls("site").with_columns(protein="substrate", accession="substrate_accession")


def match_sites(
    measured: pl.DataFrame, prior: pl.DataFrame, results: Results, *, may_be_few: bool = False
) -> pl.DataFrame:
    """Match rows of `feature_sites` to those of `prior_edges`, and store how in `site_matches`."""
    require_sites(measured)
    if (known := prior_sites(prior)).is_empty():
        raise AnalysisError("The prior names no sites. Use one whose targets are written like AKT1_S473.")
    matches = same_sites(measured, known)
    covered, total = matches["measured_site"].n_unique(), measured["site"].n_unique()
    ours, theirs = (each["organism"].drop_nulls().first() for each in (measured, known))
    if covered < LEAST_COVERAGE * min(total, known["site"].n_unique()) and not may_be_few:
        if ours and theirs and ours != theirs:
            raise AnalysisError(
                f"The data are from {ours!s} and the prior is for {theirs!s}, so sites can match only by their "
                f"sequence, and {covered:,} do. There are three ways out. Give both a column `window`, or the "
                f"dataset a `fasta`. Choose the prior's records with `organism: {ours!s}`. Or match by position "
                f"anyway, with `apply_to: {ours!s}`."
            )
        raise AnalysisError(
            f"The prior covers {covered:,} of the {total:,} measured sites. A measured site is written "
            f"{_example(measured)!r}, and one of the prior {_example(known)!r}. Use a prior with the same "
            "kind of names and the same organism, or give both UniProt accessions or sequence windows."
        )
    results.note(f"measured sites that the prior covers, of {total:,} ({covered / total:.1%})", covered)
    if known["applies_to"].count() and (ours or known["applies_to"].drop_nulls()[0]) != theirs:
        results.note(
            "the prior is from another organism: sites match by gene and position, which orthologues may not share"
        )
    results.add(SITE_MATCHES, matches)
    return matches.drop("matched_by")


def _example(rows: pl.DataFrame) -> str:
    sites = rows["site"].unique().sort()
    return str(sites[len(sites) // 2])
