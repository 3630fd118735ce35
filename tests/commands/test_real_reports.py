"""What a biologist looks up in the reports of real studies, in Chromium and in Firefox."""

import polars as pl
import pytest
from marionette_driver import Keys, Wait
from playwright.sync_api import expect

import phosflow
from support.browser import CUT_OFF, FIREFOX, firefox, look_up, opened

STUDIES = {"t_cell": ("tcr/study.yaml", ()), "ctrp": ("ctrp/study.yaml", ()), "mtor": ("mcf7/mtor.yaml", "optimal")}
# The sheet that is open: the words in its figures, how many points they have, and the bands of each table.
SHEET = """({
    words: [...document.querySelectorAll('#lookup svg text')].map((each) => each.textContent),
    points: document.querySelectorAll('#lookup .mark-symbol.role-mark path').length,
    rules: document.querySelectorAll('#lookup .mark-rule.role-mark line').length,
    tables: [...document.querySelectorAll('#lookup details')].map((each) => [
        each.dataset.table,
        [...each.querySelectorAll('table')].map((band) => [...band.rows].map((row) => [...row.cells].map((cell) => cell.textContent))),
    ]),
})"""


@pytest.fixture(scope="module")
def reports(module_lab, shared):
    made = {}
    for name, (file, only) in STUDIES.items():
        module_lab.run(path := shared / "studies" / file, only=only)
        made[name] = phosflow.report(path, module_lab.folder / f"{name}.html", warehouse=module_lab.warehouse)
    return made


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    if not FIREFOX:
        pytest.skip("needs firefox on the PATH")
    with firefox(folder := tmp_path_factory.mktemp("firefox")) as started:
        yield started, folder


@pytest.fixture(params=["chromium", "firefox"])
def sheet_of(request, reports):
    """Opens a report, in which nothing may be cut off, and types a name."""

    def in_chromium(study, name):
        with opened(request.getfixturevalue("browser"), reports[study]) as page:
            look_up(page, name)
            return page.evaluate(f"[{SHEET}, {CUT_OFF}]")

    def in_firefox(study, name):
        window, _ = request.getfixturevalue("driver")
        window.navigate(reports[study].as_uri())
        window.find_element("css selector", "body[data-drawn]")
        window.find_element("css selector", "#search input").send_keys(name + Keys.ENTER)
        window.find_element("css selector", "#lookup[open][data-drawn]")
        assert "could not be drawn" not in window.find_element("css selector", "main").text
        return window.execute_script(f"return [{SHEET}, {CUT_OFF}]")

    def read(study, name):
        sheet, cut_off = {"chromium": in_chromium, "firefox": in_firefox}[request.param](study, name)
        assert cut_off == []
        tables = {
            table: pl.DataFrame({heading: cells for band in bands for heading, *cells in zip(*band, strict=True)})
            for table, bands in sheet["tables"]
        }
        return sheet | {"tables": tables}

    return read


def test_zap70_has_its_measured_values_in_order_of_time(sheet_of, module_lab):
    sheet = sheet_of("t_cell", "Zap70")
    order = ["resting", *(f"stimulated_{seconds}s" for seconds in (15, 30, 120, 300, 600))]
    assert [word for word in sheet["words"] if word in order][:6] == order
    assert sheet["points"] == module_lab.count("latest.prepared_measurements WHERE feature LIKE 'Zap70_%'")
    assert sheet["tables"]["differential_sites"]["contrast"].to_list() == order[1:] * 2


def test_lat_is_that_protein(sheet_of, module_lab):
    stored = module_lab.sql("SELECT feature FROM latest.feature_sites WHERE protein = 'Lat'")["feature"]
    assert set(sheet_of("t_cell", "Lat")["tables"]["differential_features"]["feature"]) == set(stored)


def test_any_cell_line_has_its_curve_points_and_ec50(sheet_of, module_lab):
    fits = module_lab.sql("FROM latest.dose_response_fits WHERE cell_line = 'A375' ORDER BY agent")
    sheet = sheet_of("ctrp", "A375")
    shown = sheet["tables"]["dose_response_fits"].sort("agent")["ec50 um"].cast(float, strict=False)
    assert shown.drop_nulls().to_list() == pytest.approx(fits["ec50_um"].drop_nulls().to_list(), rel=5e-3)
    assert sheet["points"] == module_lab.count("latest.dose_response_points WHERE cell_line = 'A375' AND dose_um > 0")
    assert sheet["rules"] == fits.filter("is_responsive", ~pl.col("is_extrapolated")).height > 0


def test_ccnl1_opens_with_its_route(sheet_of, module_lab):
    route = module_lab.sql("SELECT path FROM latest.logic_placements WHERE site = 'CCNL1_HUMAN_S335' AND is_placed")
    name, first = next(iter(sheet_of("mtor", "CCNL1")["tables"].items()))
    assert name == "logic_placements" and route.item() in first["path"]


def test_the_network_lights_the_whole_route_to_ccnl1(browser, reports):
    with opened(browser, reports["mtor"]) as page:
        figure = page.locator("figure[data-name=network]")
        figure.get_by_role("searchbox").fill("CCNL1")
        lit = figure.locator(".mark-text.role-mark").last.locator("text[opacity='1']")
        expect(lit.filter(has_text="MDC1")).to_have_count(0)
        assert {"MTOR", "AKT1", "CDK2_T39", "CDK2"} <= set(lit.all_text_contents())


def test_firefox_saves_figures_and_tables(driver, reports):
    window, folder = driver
    window.navigate(reports["t_cell"].as_uri())
    window.find_element("css selector", "body[data-drawn]")
    for name, start in {"SVG": b"<svg", "PNG": b"\x89PNG", "CSV": b'\xef\xbb\xbf"feature"'}.items():
        window.execute_script("arguments[0].click()", [window.find_element("xpath", f"//main//button[.='{name}']")])
        Wait(window, 60).until(
            lambda _, name=name, start=start: any(
                each.read_bytes().startswith(start) for each in folder.glob(f"*.{name.lower()}")
            )
        )
    assert pl.read_csv(next(folder.glob("*.csv")), infer_schema=False).height == 1735
