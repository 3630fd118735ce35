"""The same cells give the same values, as a table or as a plate's grid, under any separator or in a workbook."""

import csv
import io

import pytest
import xlsxwriter

from phosflow.schemas.errors import InputError
from phosflow.schemas.study import TableFile
from phosflow.tasks.ingest.readers import read_file

WELLS = [f"{row}{column}" for row in "AB" for column in range(1, 7)]
VALUES = [1234.5, -0.25, 7, 1.234567891234e-10, 1 / 3, 98765432.125] * 2
SEPARATORS = [",", ";", "\t", "|"]
FORMATS = [*SEPARATORS, "xlsx"]


def table(**columns):
    return [["well", *columns], *zip(WELLS, *columns.values(), strict=True)]


def grid(**columns):
    rows = []
    for name, cells in columns.items():
        rows += [[name, *range(1, 7)], ["A", *cells[:6]], ["B", *cells[6:]]]
    return rows


either_layout = pytest.mark.parametrize("layout", [table, grid])


def saved(rows, form):
    if form != "xlsx":
        text = io.StringIO()
        csv.writer(text, delimiter=form).writerows(rows)
        return text.getvalue().encode()
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(rows):
            for column, cell in enumerate(row):
                if str(cell).startswith("#"):
                    sheet.write_formula(index, column, "=1/0", None, cell)
                else:
                    sheet.write(index, column, cell)
    return content.getvalue()


def read(rows, form, role="plates", **options):
    return read_file(saved(rows, form), role, TableFile(path="p1", **options)).sheets[0].rows


@either_layout
@pytest.mark.parametrize("form", FORMATS)
def test_signals_and_small_doses_keep_every_digit(layout, form):
    assert read(layout(signal=VALUES), form).select("well", "signal").rows() == list(zip(WELLS, VALUES, strict=True))
    doses = [abs(value) for value in VALUES]
    assert read(layout(agent=["a"] * 12, dose_um=doses), form, "plate_maps")["dose_um"].to_list() == doses


@either_layout
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "cells",
    [
        ["1234,5", "-0,25", "7", "1,5E-3", "1,250", "2000000"],
        ["1.234,5", "\N{MINUS SIGN}0,25", "7", "0,0015", "1,25", "2.000.000"],
        ["1,234.5", "-.25", "+7", "1.5e-3", "1.250", "2 000 000"],
    ],
    ids=["commas", "grouping_points", "grouping_commas"],
)
def test_spellings_of_numbers(layout, form, cells):
    assert read(layout(signal=cells * 2), form)["signal"].to_list() == [1234.5, -0.25, 7, 0.0015, 1.25, 2e6] * 2


@either_layout
@pytest.mark.parametrize(("cell", "form"), [("124,488", "\t"), ("124,488", "xlsx"), ("124.488", ";")])
def test_a_mark_that_may_group_thousands_is_refused_until_it_is_stated(layout, cell, form):
    rows = layout(signal=[cell] * 12)
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        read(rows, form)
    for decimal in ".,":
        assert set(read(rows, form, decimal=decimal)["signal"]) == {124.488 if decimal in cell else 124488}


@either_layout
@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!"])
def test_a_failed_formula_is_refused_by_its_name(lab, layout, error):
    lab.write("p1.xlsx", saved(layout(signal=[*VALUES[:7], error, *VALUES[8:]]), "xlsx"))
    lab.write("map.csv", saved(table(agent=["vehicle"] * 12), ","))
    assert error in lab.fail({"name": "s", "datasets": {"data": {"plates": "p1.xlsx", "plate_maps": "map.csv"}}})


@pytest.mark.parametrize("form", FORMATS)
def test_a_priors_sign_is_read_like_any_number(form):
    signs = {"1": 1, "\N{MINUS SIGN}1": -1, "-0,5": -1, "1,000": 1, "-1.234,5": -1, "0": None, "": None, "up": 1}
    rows = [("K", f"P{index}", sign) for index, sign in enumerate([*signs, "odd", "-", "inf"])]
    assert read([("source", "target", "sign"), *rows], form, "prior")["sign"].to_list() == list(signs.values())
