"""Sequence windows and phosphopeptides, in the one spelling of each that the warehouse uses."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

FLANK = 7
WIDTH = 2 * FLANK + 1
PAST_END, UNKNOWN = "_", "."

# What marks a phosphate in brackets: its name, its UniMod number, its mass, or that with the residue's.
_PHOSPHATE = (
    r"(?i:\+?(ph|phos[^()\[\]]*(\([^()]*\))?|u(nimod)?:21|79\.9\d*|80(\.0*)?|16[67]\.?\d*|181\.?\d*|243\.?\d*))"
)
_BRACKETED = r"\[[^\[\]]*\]|\(([^()]|\([^()]*\))*\)"


def as_window(text: pl.Expr, residue: pl.Expr) -> pl.Expr:
    """The 15 residues about the middle of a window of any odd length. NULL unless that middle is the `residue`."""
    first = text.str.extract(r"^\s*([^;]*[^;\s])").str.replace_all(r"\((?i:ph)\)|[*#]|-p$", "").str.to_uppercase()
    letters = first.str.replace_all("[-X ]", PAST_END)
    length = letters.str.len_chars().cast(pl.Int64)
    window = (UNKNOWN * FLANK + letters + UNKNOWN * FLANK).str.slice(length // 2, WIDTH)
    centre = window.str.slice(FLANK, 1)
    is_sound = (length % 2 == 1) & (length >= 5) & letters.str.contains(r"^[A-Z_.]+$")
    return pl.when(is_sound, centre == residue.fill_null(centre), centre.str.contains("[A-Z]")).then(window)


def window_at(sequence: pl.Expr, position: pl.Expr, padding: str) -> pl.Expr:
    """The window about a position, which counts from 1."""
    return (padding * FLANK + sequence + padding * FLANK).str.slice(position - 1, WIDTH)


def as_letters(windows: pl.Series) -> NDArray[np.uint8]:
    """(windows, 15) character codes. An absent window is all unknown."""
    joined = windows.fill_null(UNKNOWN * WIDTH).str.join("").item()
    return np.frombuffer(joined.encode(), np.uint8).reshape(-1, WIDTH)


def marked_peptides(written: pl.Series, least_probability: float = 0.75) -> pl.Series:
    """Peptides in capitals, with only the phosphorylated residues in lower case: `VIEDNEyTAR`.

    They may be written so, or with `pY`, `Y(ph)`, `Y*`, `Y[+79.97]`, `Y(UniMod:21)` or a probability, `Y(0.98)`.
    """
    text = pl.first().str.strip_chars("_ ").str.replace(r"^(\[?[A-Z-]+\]?)\.(.+)\.(\[?[A-Z-]+\]?)$", "${2}")
    text = text.str.replace(r"([-/.]\d+|/\d+\+?)$", "").str.replace(r"^n[\[(]", "[")
    probabilities = written.str.extract_all(r"\((0(\.\d+)?|1(\.0*)?)\)").explode().drop_nulls().unique()
    sure = [each for each in probabilities if float(each[1:-1]) >= least_probability]
    text = text.str.replace_many(sure, ["(ph)"] * len(sure)) if sure else text
    # In `pSEyAK` the p is a labelled proline, as the lower-case y shows.
    is_prefixed = ~text.str.replace_all(_BRACKETED, "").str.contains("[sty]")
    for residue in "STY":
        text = pl.when(is_prefixed).then(text.str.replace_all(f"p{residue}", f"{residue}*")).otherwise(text)
    for residue in "STY":
        text = text.str.replace_all(rf"{residue}([*#@]|[(\[]{_PHOSPHATE}[)\]])", residue.lower())
    others = [letter for letter in "abcdefghijklmnopqrstuvwxyz" if letter not in "sty"]
    text = text.str.replace_all(_BRACKETED, "").str.replace_all("[^A-Za-z]", "")
    peptides = written.to_frame().select(text).to_series()
    if peptides.str.contains("^[a-z]").sum() > 0.9 * peptides.count():
        # A label on every N-terminus puts the first letter in lower case, whether or not it has a phosphate.
        first, rest = pl.first().str.head(1), pl.first().str.slice(1)
        first = pl.when(rest.str.contains("[sty]")).then(first.str.to_uppercase()).otherwise(first)
        peptides = peptides.to_frame().select(first + rest).to_series()
    return peptides.str.replace_many(others, [letter.upper() for letter in others])


def peptide_sites(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each phosphate of the marked `peptide`, in which only that one stays marked.

    It gets its `residue`, and as much of its `window` as the peptide shows.
    """
    peptide, place = pl.col("peptide").str.to_uppercase(), pl.col("place")
    rows = rows.with_columns(place=pl.col("peptide").str.find_many(["s", "t", "y"]).cast(pl.List(pl.Int64)))
    residue = peptide.str.slice(place, 1)
    return (
        rows.explode("place")
        .drop_nulls("place")
        .with_columns(
            residue=residue,
            window=window_at(peptide, place + 1, UNKNOWN),
            peptide=peptide.str.slice(0, place) + residue.str.to_lowercase() + peptide.str.slice(place + 1),
        )
        .drop("place")
    )


def site_name(protein: str = "protein") -> pl.Expr:
    """`AKT1_S473`, or `AKT1_473` without a residue."""
    return pl.format("{}_{}{}", protein, pl.col("residue").fill_null(""), "position")
