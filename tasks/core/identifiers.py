"""Proteins and genes, as search engines and databases write them."""

import polars as pl

from phosflow.schemas.organisms import KNOWN, SPELLINGS

ACCESSION = r"(?:[OPQ]\d[A-Z0-9]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z0-9]{2}\d){1,2})(?:-\d+)?"
# A site in the name of an antibody, as in Akt_pS473 or MAPKpT202.
ANTIBODY_NAME = r"[A-Z0-9_.]p[STY]\d{2}"
# What spreadsheets make of gene symbols such as SEPT2 and MARCH1.
DATE = (
    r"(?i)^(?:\d{1,2}[-. ]+(?:feb|mar|mrz|apr|sep|oct|okt|nov|dec|dez)(?:[-. ]\d{2,4})?|(?:mar|mrz|sep|dec|dez)[- ]\d\d"
    r"|\d{4}-\d\d-\d\d(?: 00:00:00)?|\d\d?/\d\d?/\d{2,4})$"
)
DATE_REMEDY = "Restore the name from the original file, with the column formatted as text."
# A spreadsheet's number for a day between 1995 and 2036.
DAY_NUMBER = r"^(3[5-9]|4\d)\d{3}$"


def is_date(genes: pl.Expr) -> pl.Expr:
    return (genes.str.contains(DATE) | genes.str.contains(DAY_NUMBER)).fill_null(False)


def accession_in(identifiers: pl.Expr) -> pl.Expr:
    """The UniProt accession of `P43404` or `sp|P43404|ZAP70_MOUSE`, else NULL."""
    return identifiers.str.extract(rf"^(?:(?:sp|tr)\|)?({ACCESSION})(?:\||$)")


def first_listed(names: pl.Expr) -> pl.Expr:
    return names.str.extract(r"^\s*([^;]*[^;\s])")


def organism_names(spellings: pl.Expr) -> pl.Expr:
    return spellings.str.to_lowercase().str.strip_suffix(".0").replace(SPELLINGS)


def organism_in(*texts: pl.Series) -> str | None:
    """The organism of nearly all entries, by a FASTA header's `OS=` or an entry name's ending, as in ZAP70_MOUSE."""
    for text in texts:
        found = pl.coalesce(pl.first().str.extract(r"OS=(\w+ \w+)"), pl.first().str.extract(r"[A-Z0-9]_([A-Z]{3,5})\b"))
        names = text.cast(pl.String).to_frame().select(organism_names(found)).to_series().drop_nulls()
        if len(names):
            name, count = names.value_counts(sort=True).row(0)
            if name in KNOWN and count >= 0.9 * len(names) and 2 * len(names) >= text.count():
                return str(name)
    return None
