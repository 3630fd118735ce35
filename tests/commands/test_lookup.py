"""Looking things up in the report, and taking them away from it and from the warehouse."""

from xml.etree import ElementTree

import anndata
import numpy as np
import openpyxl
import polars as pl
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import phosflow
from phosflow.tasks.commands.diff import diff_runs
from phosflow.tasks.commands.exports import export
from phosflow.tasks.commands.tables import columns_of, tables_with_rows
from phosflow.tasks.report import tables
from support.browser import CUT_OFF, look_up, opened

FEATURES = ["Zap70_Y492", "Zap70_Y319", "Lat_Y175", "Lats1_S9", "=1+1", *(f"Idle{n}_S1" for n in range(400))]
TIMES = np.repeat([0, 0.25, 0.5, 2, 10], 3)
SAMPLES = [f"s{number:02}" for number in range(15)]


def study(lab, rise=2):
    """Zap70's first site appears, and the next four rise."""
    rng = np.random.default_rng(0)
    values = rng.normal(22, 1, (len(FEATURES), 1)) + rng.normal(0, 0.2, (len(FEATURES), 15))
    values[1:5] += np.outer([2, 2, 2, rise], TIMES > 0)
    values[0] = np.where(TIMES > 0, 27, np.nan) + values[0] / 100
    table = pl.DataFrame(values, SAMPLES, nan_to_null=True)
    lab.write(
        "sites.csv",
        table.with_columns(feature=pl.Series(FEATURES), window=pl.Series(["AAAAAAAYAAAAAAA", *[None] * 404])),
    )
    conditions = np.where(TIMES > 0, "stimulated", "resting")
    lab.write("samples.csv", pl.DataFrame({"sample": SAMPLES, "condition": conditions, "time_min": TIMES, "cage": 1}))
    data = {"measurements": {"path": "sites.csv", "scale": "log2"}, "samples": "samples.csv", "control": "resting"}
    return {
        "name": "simulated_microgravity",
        "report": {"adj_p": 0.01, "log2_fc": 1.5},
        "datasets": {"cells": data},
        "analyses": {"changes": {"kind": "differential", "dataset": "cells"}},
    }


def report(lab, name="report.html"):
    return phosflow.report(lab.folder / "study.yaml", lab.folder / name, warehouse=lab.warehouse)


@pytest.fixture(scope="module")
def stored(module_lab):
    module_lab.run(study(module_lab))
    return module_lab


@pytest.fixture
def page(browser, stored):
    with opened(browser, report(stored)) as shown:
        yield shown


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def test_a_protein_opens_with_its_sites_over_time(page, stored):
    assert "Simulated" not in page.locator("header").inner_text()
    assert "5 of 405 features change at a false discovery rate of 1%" in page.locator("#findings").inner_text()
    sheet = look_up(page, "zap70")
    assert sheet.locator("figure .mark-symbol.role-mark path").count() == 15 + 12
    changes = sheet.locator("[data-table=differential_sites]")
    rows = [line.split("\t") for line in changes.locator("table").first.locator("tbody tr").all_inner_texts()]
    assert [row[3] for row in rows] == ["0.250", "0.500", "2", "10"] * 2
    assert [row[4].startswith("≥") for row in rows] == [False] * 4 + [True] * 4
    values = sheet.locator("[data-table=prepared_measurements]")
    values.locator("summary").click()
    ours = pl.read_csv(saved(page, values.get_by_role("button", name="CSV"))).sort(pl.all())
    theirs = stored.sql(
        "SELECT log2_value FROM latest.prepared_measurements WHERE feature LIKE 'Zap%' ORDER BY feature, sample"
    )
    assert_allclose(ours["log2_value"], theirs["log2_value"], rtol=1e-5)
    assert set(look_up(page, "Lat").locator("[data-table=differential_sites] td:first-child").all_inner_texts()) == {
        "Lat_Y175"
    }


def test_a_table_filters_by_word_significance_and_size_and_saves_what_is_left(page):
    table = page.locator("#analysis-1 .listing").first
    table.get_by_role("searchbox").fill("Lat")
    expect(table.get_by_role("status")).to_have_text("Rows 1 to 4 of 4")
    table.get_by_role("searchbox").fill("")
    for box in table.get_by_role("checkbox").all():
        box.check()
    rows = pl.read_csv(saved(page, table.get_by_role("button", name="CSV")), infer_schema_length=None)
    assert (rows.height, set(rows["feature"])) == (20, {*FEATURES[:4], "'=1+1"})
    table.get_by_role("button", name="Lats1_S9").first.click()
    expect(page.locator("#lookup h2")).to_have_text("Lats1_S9")


def test_a_figure_saves_names_its_points_and_leads_to_them(page):
    figure = page.locator("figure[data-name=volcano]")
    texts = {each.text for each in ElementTree.parse(saved(page, figure.get_by_role("button", name="SVG"))).iter()}
    assert {"Zap70_Y492", "on one side", "Adjusted p ≤ 0.01"} <= texts
    assert saved(page, figure.get_by_role("button", name="PNG")).read_bytes().startswith(b"\x89PNG")


def test_a_cut_table_keeps_the_significant_rows_and_says_so(browser, stored, monkeypatch):
    monkeypatch.setattr(tables, "TABLE_BYTES", 0)
    monkeypatch.setattr(tables, "LEAST_BYTES", 1500)
    with opened(browser, report(stored, "cut.html")) as page:
        table = page.locator("#analysis-1 .listing").first
        table.get_by_role("searchbox").fill("Absent")
        expect(table.get_by_role("status")).to_contain_text("rows were left out of this page")
        sheet = look_up(page, "Lats1")
        assert "Rows were left out of: " in sheet.inner_text() and sheet.locator("figure").count() == 1


def test_printing_at_once_draws_every_figure_and_cuts_no_table(browser, stored):
    with opened(browser, report(stored), "td") as page:
        page.evaluate("() => { window.setTimeout = () => {}; }")
        page.pdf(format="A4")
        assert page.locator("figure:not([data-drawn])").count() == 0
        page.set_viewport_size({"width": 700, "height": 1000})
        page.emulate_media(media="print")
        assert page.evaluate(CUT_OFF) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 700


def test_the_workbook_opens_with_a_row_for_each_site(stored):
    [path] = export(stored.warehouse, "changes", stored.folder / "changes.xlsx")
    heading, *rows = openpyxl.load_workbook(path, read_only=True).worksheets[0].values
    first = next(dict(zip(heading, row, strict=False)) for row in rows if row[0] == "Zap70_Y492")
    assert (len(rows), first["gene"], first["window"]) == (405, "Zap70", "AAAAAAAYAAAAAAA")
    assert first["stimulated 2 min: log2_fc_bound"] > 2 and first["s14: log2 value"] == pytest.approx(27.2, abs=0.1)


def test_a_dataset_goes_to_anndata_and_comes_back(stored, lab):
    [path] = export(stored.warehouse, "cells", lab.folder / "cells.h5ad")
    written = anndata.read_h5ad(path)
    assert (written.shape, written.obs["time_min"].tolist()) == ((15, 405), TIMES.tolist())
    assert written.var.loc["Zap70_Y492", "gene"] == "Zap70"
    data = {"measurements": "cells.h5ad", "control": "resting", "normalize": "none"}
    lab.run(
        {
            "name": "back",
            "datasets": {"cells": data},
            "analyses": {"changes": {"kind": "differential", "dataset": "cells"}},
        }
    )
    assert_allclose(*(each.result("differential_sites")["log2_fc"] for each in (lab, stored)), atol=1e-9)
    assert lab.count("latest.sample_covariates") == 15
    lab.write("cells.h5ad", path.read_bytes()[:2000])
    assert "not a readable AnnData" in lab.fail(lab.folder / "study.yaml")


def test_tables_and_the_api_can_be_found(stored):
    counts = {name: n for name, n, _ in tables_with_rows(stored.warehouse)[1]}
    assert counts["latest.differential_sites"] == 4 * 405 and "latest.gmm_scores" not in counts
    assert columns_of("latest.differential_sites")[1][0][0] == "feature"
    assert {"run", "sql", "report"} <= set(dir(phosflow))


def test_diff_names_the_findings_gained_since_the_run_before(lab):
    lab.run(study(lab, rise=0))
    with pytest.raises(phosflow.PhosflowError, match="no earlier run"):
        diff_runs(lab.warehouse, "changes", None, 10)
    lab.run(study(lab))
    assert ("gained", "=1+1", None, "found") in diff_runs(lab.warehouse, "changes", None, 10)[1]
