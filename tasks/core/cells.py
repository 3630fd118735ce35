"""Cells as identifiers and as numbers."""

import re

import polars as pl

from phosflow.schemas.analysis import one_spelling
from phosflow.schemas.errors import InputError

NOT_AVAILABLE = ("NA", "N/A", "#N/A", "NaN", "NULL")
MISSING_NUMBERS = (
    *(word.lower() for word in NOT_AVAILABLE),
    *(
        "none",
        "missing",
        "nd",
        "n.d.",
        "n.a.",
        "<na>",
        "filtered",
        "not available",
        "not applicable",
        "-",
        "--",
        "\N{EN DASH}",
        "\N{EM DASH}",
        ".",
        "?",
    ),
)

MAX_SPELLED = 80_000_000

_EXPONENT = r"([eE][+-]?\d+)?$"
_GROUP = r"[ '\u00a0\u202f\u2019]"
EITHER_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
WITH_COMMA = rf"^[+-]?(\d*,\d+|[1-9]\d{{0,2}}((\.|{_GROUP})\d{{3}})+(,\d+)?){_EXPONENT}"
WITH_POINT = rf"^[+-]?(\d*\.\d+|[1-9]\d{{0,2}}((,|{_GROUP})\d{{3}})+(\.\d+)?){_EXPONENT}"
_NUMBER = re.compile(rf"[+-]?\d+{_EXPONENT}|{WITH_POINT}|{WITH_COMMA}")


def is_number(cell: str) -> bool:
    """Whether a cell is written as a number, with either decimal mark."""
    return bool(_NUMBER.match(cell.replace("\N{MINUS SIGN}", "-")))


def loose_numbers(cells: pl.Series) -> pl.Series:
    """Numbers with either decimal mark, and NULL for text: to judge what a column is, never for its values."""
    return as_numbers(pl.int_range(len(cells), eager=True), [cells], [""], ".")["value"]


def _doubtful_mark(cell: str, row: int, heading: str | None = None) -> InputError:
    problem = f"{cell!r} may have a decimal mark or a thousands separator, and the file does not show which."
    remedy = 'State the decimal mark in the study, as `decimal: ","` or `decimal: "."`.'
    return InputError(problem, remedy, row, heading)


def refuse_grouping_points(rows: dict[int, list[str]], *, by_row: bool = False) -> None:
    """Where semicolons separate, points often group thousands, and counts have no decimals to show it."""
    lines = [[(cell, n) for cell in row if not cell.isdecimal() and is_number(cell)] for n, row in rows.items()]
    for marked in (*lines * by_row, [each for row in lines for each in row]):
        if len(marked) > 5 and all("." in cell and re.match(EITHER_MARK, cell) for cell, _ in marked):
            raise _doubtful_mark(*marked[0])


def as_text(cells: pl.Series, *, optional: bool = False) -> pl.Series:
    """Identifiers. `NA` can be a name, so it is missing only in an `optional` column."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String)
    if len(accented := text.filter(text.str.len_bytes() != text.str.len_chars()).unique()):
        text = text.replace({name: one_spelling(name) for name in accented})
    return text.set(text.is_in(NOT_AVAILABLE).fill_null(False), None) if optional else text


def whole_number(column: str) -> pl.Expr:
    """Text that must be a whole number, so that a mark before three digits can only group thousands."""
    text = pl.col(column)
    grouped = text.str.contains(rf"^[1-9]\d{{0,2}}(([.,]|{_GROUP})\d{{3}})+$")
    number = pl.when(grouped).then(text.str.replace_all(r"\D", "")).otherwise(text).cast(pl.Float64, strict=False)
    return pl.when(number == number.round()).then(number).cast(pl.Int64, strict=False)


def as_numbers(
    rows: pl.Series, columns: list[pl.Series], headings: list[str], decimal: str | None, unit: str = ""
) -> pl.DataFrame:
    """The columns end to end, as `value`, and as `text` where a cell is neither a number nor missing."""
    values = pl.concat([column.cast(pl.Float64, strict=False).rechunk() for column in columns], rechunk=False)
    blank = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    text = pl.concat([blank] * len(columns), rechunk=False)
    if any(column.dtype == pl.String for column in columns):
        cells = pl.concat([column if column.dtype == pl.String else blank for column in columns])
        unread = (values.is_null() & cells.is_not_null()).arg_true()
        unread = unread.filter(~cells.gather(unread).str.to_lowercase().is_in(MISSING_NUMBERS))
        if len(unread) or decimal == ",":
            if cells.count() > MAX_SPELLED:
                raise InputError(
                    f"The table has over {MAX_SPELLED:,} values, which is past the limit for one with decimal commas, "
                    "thousands separators or text among its numbers.",
                    "Save it with plain numbers such as 1234.5, or as Parquet.",
                )
            spelled = pl.DataFrame({"cell": cells}).with_row_index().drop_nulls()
            spelled = spelled.filter(~pl.col("cell").str.to_lowercase().is_in(MISSING_NUMBERS))
            spelled = _read_spelled(spelled, rows, headings, decimal, unit)
            values = values.scatter(spelled["index"], spelled["value"])
            failed = spelled.filter(pl.col("value").is_null())
            text = text.scatter(failed["index"], failed["cell"]) if failed.height else text
    return pl.DataFrame({"value": values.fill_nan(None) if values.is_nan().any() else values, "text": text})


def _read_spelled(
    cells: pl.DataFrame, rows: pl.Series, headings: list[str], decimal: str | None, unit: str
) -> pl.DataFrame:
    """Numbers with decimal commas or grouped thousands.

    Most cells show their own decimal mark. `1,234` and `1.234` do not: they follow the other cells of their
    column, else of the table. Where that leaves doubt, the user is asked.
    """
    tidy = pl.col("cell").str.replace("\N{MINUS SIGN}", "-", literal=True).str.strip_suffix(unit).str.strip_chars()
    cells = cells.with_columns(tidy=tidy, column=pl.col("index") // len(rows)).with_columns(
        fits_comma=pl.col("tidy").str.contains(WITH_COMMA),
        fits_point=pl.col("tidy").str.contains(WITH_POINT),
        is_open=pl.col("tidy").str.contains(EITHER_MARK),
        has_point=pl.col("tidy").str.contains(".", literal=True),
    )
    comma, point = pl.col("fits_comma") & ~pl.col("fits_point"), pl.col("fits_point") & ~pl.col("fits_comma")
    if decimal:
        takes_comma = pl.lit(decimal == ",")
    else:
        in_column = comma.any().over("column") | point.any().over("column")
        sees_comma = pl.when(in_column).then(comma.any().over("column")).otherwise(comma.any())
        sees_point = pl.when(in_column).then(point.any().over("column")).otherwise(point.any())
        is_clear = pl.when("has_point").then(~sees_comma).otherwise(sees_comma != sees_point)
        if (doubtful := cells.filter(pl.col("is_open") & ~is_clear)).height:
            index, cell = doubtful.select("index", "cell").row(0)
            raise _doubtful_mark(cell, rows[index % len(rows)], headings[index // len(rows)])
        takes_comma = sees_comma
    digits = pl.col("tidy").str.replace_all(_GROUP, "")
    return cells.with_columns(
        value=pl.when(comma | (pl.col("is_open") & takes_comma))
        .then(digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .when("fits_point")
        .then(digits.str.replace_all(",", "", literal=True))
        .otherwise("tidy")
        .cast(pl.Float64, strict=False)
    )
