"""The report and the SVG figures, from a study's files to the page in a browser."""

import html
import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import phosflow
from phosflow.schemas.kinds import kinds
from phosflow.tasks.analyses.changes import differential_report as differential
from phosflow.tasks.commands.exports import export
from phosflow.tasks.report import layout, section, tables
from phosflow.tasks.report.references import REFERENCES
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.study import read_study
from support import small_study
from support.browser import CUT_OFF, look_up, opened
from support.phospho_study import baseline, study_of
from support.report_study import DRUGS, NAME, ODD, every_kind

SVG = "{http://www.w3.org/2000/svg}"


def report(lab, study="study.yaml"):
    study = lab.folder / study if study.endswith(".yaml") else study
    return phosflow.report(study, lab.folder / "report.html", warehouse=lab.warehouse)


def part(path, name):
    """The words of one section."""
    found = re.search(rf'<section id="{name}">(.*?)</section>', path.read_text(encoding="utf-8"), re.DOTALL)[1]
    return html.unescape(re.sub(r"<[^>]*>", "", found))


def figure_of(lab, analysis, name):
    run = Run(lab.warehouse, lab.sql("SELECT run_id FROM latest.runs WHERE analysis = ?", [analysis]).item())
    return next(figure for figure in section.section_of(run).figures if figure.name == name)


@pytest.fixture(scope="module")
def whole(module_lab):
    module_lab.run(every_kind(module_lab))
    return report(module_lab)


@pytest.fixture(scope="module")
def page(browser, whole):
    with opened(browser, whole) as shown:
        yield shown


def test_the_findings_give_what_was_planted(whole):
    findings = part(whole, "findings")
    assert re.search(r"downstream of SUB0_S1, the data suggest, best first: inhibit", findings)
    assert re.search(r"Activity falls for KIN[AB] .* and KIN[AB]", findings)
    assert "Routes from KINA explain 6 of" in findings
    assert re.search(rf"best candidate target for <c20> is {ODD[4]} \(p = 0\.0\d+\)\. These are the declared", findings)
    assert "dionesus does not test direction" in findings
    assert "incomplete" not in findings


def test_the_methods_follow_the_parameters(whole):
    methods = part(whole, "methods")
    assert "against 19 permutations" in methods
    assert "sampling 200 models" in methods
    assert "Ritchie et al. 2015, doi:10.1093/nar/gkv007" in methods
    assert "Friedman" not in methods
    cited = re.findall(r"[A-Z][\w-]+(?: et al\.| and \w+)? (?:19|20)\d\d", methods.partition("Bliss 1939, ")[0])
    assert set(cited) <= REFERENCES.keys() and "Kosmidis et al. 2014, PLoS ONE 9(11):e111612" in methods


def test_every_kind_has_figures_that_export_as_svg(module_lab, whole, tmp_path, request):
    runs = module_lab.sql("SELECT run_id, kind FROM latest.runs")
    assert set(runs["kind"]) == set(kinds())
    texts = set()
    for run_id, _ in runs.iter_rows():
        for path in export(module_lab.warehouse, run_id, tmp_path / run_id, "svg"):
            elements = list(ElementTree.parse(path).iter())
            assert {each.tag.removeprefix(SVG) for each in elements}.isdisjoint({"script", "image", "img", "a", "b"})
            assert not any("NaN" in value for each in elements for value in each.attrib.values())
            texts |= {each.text for each in elements}
    assert {*ODD[2:], *DRUGS, "<b>bound</b> & {{ B }}"} <= texts
    gallery = tmp_path / "gallery.html"
    gallery.write_bytes(b"<meta charset=utf-8>" + b"".join(map(Path.read_bytes, tmp_path.glob("*/*.svg"))))
    with opened(request.getfixturevalue("browser"), gallery, "svg") as page:
        assert page.evaluate(CUT_OFF) == []


def test_one_figure_is_chosen_by_name(module_lab, whole):
    done = module_lab.command("export", "net", "--table", "confidence", "--output", "curve.svg")
    assert done.stdout == "curve.svg\n"
    threshold = module_lab.sql("SELECT threshold FROM latest.network_fits WHERE analysis = 'net'").item()
    assert f"the threshold, {threshold:.3g}" in (module_lab.folder / "curve.svg").read_text(encoding="utf-8")
    with pytest.raises(phosflow.PhosflowError, match="Did you mean 'network'"):
        export(module_lab.warehouse, "net", module_lab.folder / "x.svg", table="netwrk")


def test_a_drawn_curve_is_the_fitted_one(module_lab, whole):
    drawn = pl.DataFrame(figure_of(module_lab, "curves", "curves").spec["data"]["values"], infer_schema_length=None)
    line = drawn.filter(curve=DRUGS[0]).drop_nulls("fit")
    points = module_lab.sql("FROM latest.dose_response_points WHERE agent = ? AND dose_um > 0", [DRUGS[0]])
    on_line = np.interp(np.log(points["dose_um"]), np.log(line["dose_um"]), line["fit"])
    np.testing.assert_allclose(on_line, points["fitted"], atol=1e-3)


def test_the_heat_map_follows_the_stored_trees(module_lab, whole):
    cells = pl.DataFrame(figure_of(module_lab, "overview", "heat_map").spec["concat"][-1]["data"]["values"])
    for kind in ("feature", "condition"):
        stored = module_lab.sql("SELECT item FROM latest.leaf_orders WHERE item_type = ? ORDER BY position", [kind])
        assert cells[kind].unique(maintain_order=True).to_list() == stored["item"].to_list()
    z = dict(cells.filter(feature="SUB0_S1")["condition", "z"].rows())
    assert z["ctrl"] > 1 > -1 > z["<c20>"]


def test_columns_follow_the_distance_from_the_target():
    places, _ = layout.by_distance([("T", "a"), ("a", "K"), ("K", "b"), ("T", "c"), ("K", "a"), ("X", "b")], ["T"])
    x = {node: place[0] for node, place in places.items()}
    assert x["T"] < x["a"] == x["c"] < x["K"] < x["b"]
    assert len(set(places.values())) == 6


def test_a_kind_without_a_section_still_has_its_tables(module_lab, whole, monkeypatch, tmp_path):
    monkeypatch.setattr(section, "kind_named", lambda name: replace(kinds()[name], section=None))
    text = phosflow.report(NAME, tmp_path / "plain.html", warehouse=module_lab.warehouse).read_text(encoding="utf-8")
    assert "<figure" not in text
    assert "Kinase activities <span>" in text


def test_doubts_and_what_was_left_out_are_stated(lab, monkeypatch):
    values = baseline(6)
    values[:700, 5] = np.nan
    lab.run(study_of(lab, values, {"condition": ["ctrl"] * 3 + ["drug"] * 3, "block": list("aaabbb")}))
    monkeypatch.setattr(tables, "TABLE_BYTES", 0)
    monkeypatch.setattr(tables, "LEAST_BYTES", 0)
    monkeypatch.setattr(differential, "MOST_POINTS", 300)
    path = report(lab)
    assert "technical variance alone" in part(path, "findings")
    assert "The sample 's05' has values for only 30%" in part(path, "findings")
    assert "Shown: 20 of 1,000 rows" in part(path, "analysis-1")
    assert "Simulated data" not in path.read_text(encoding="utf-8")
    volcano = figure_of(lab, "changes", "volcano")
    drawn = len(volcano.spec["data"]["values"])
    assert 100 < drawn <= 300
    assert f"Shown: {drawn} of 1,000 tests" in volcano.caption


def test_a_model_of_noise_is_called_no_better_than_chance(lab):
    conditions = [f"c{index}" for index in range(20)]
    study = study_of(lab, baseline(20), {"condition": conditions}, control=None)
    lab.write(
        "v.csv", pl.DataFrame({"condition": conditions, "viability": np.random.default_rng(1).uniform(0.2, 1, 20)})
    )
    study["datasets"]["data"]["viability"] = {"path": "v.csv", "scale": "fraction"}
    fit = {"kind": "response", "dataset": "data", "methods": ["pls_vip"], "permutations": 19, "max_predictors": 20}
    lab.run(study | {"analyses": {"fit": fit, "changes": {"kind": "explore", "dataset": "data"}}})
    assert "no better than chance" in part(report(lab), "findings")


def test_failed_and_missing_analyses_are_named_without_paths(lab):
    lab.folder = lab.folder / "my secret folder"
    study = small_study.study(lab)
    study["datasets"]["lost"] = {"measurements": {"path": str(lab.folder / "absent.csv"), "scale": "log2"}}
    study["analyses"] |= {
        "broken": {"kind": "network", "dataset": "d", "loading_controls": ["GAPDH"]},
        "after": {"kind": "predict", "network": "broken"},
    }
    lab.fail(study)
    path = report(lab, "small")
    findings = part(path, "findings")
    assert "broken failed: The loading control 'GAPDH' is not a measured feature" in findings
    assert "analysis after is missing" in findings
    assert "dataset lost is missing" in findings
    assert "study file differs" not in part(report(lab), "findings")
    for folder in ("secret folder", lab.folder.parent.name):
        assert folder not in path.read_text(encoding="utf-8")
    study["analyses"]["net"]["top_k"] = 2
    lab.write("study.yaml", study)
    assert "study file differs" in part(report(lab), "findings")


def test_folders_are_taken_out_of_messages(module_lab, whole):
    clean = read_study(module_lab.warehouse, NAME).without_folders
    assert clean(r"See '/home/ann/a.csv', C:\Users\ann\b.csv") == "See 'a.csv', b.csv"
    assert clean("AKT/mTOR/S6K in </b></i>") == "AKT/mTOR/S6K in </b></i>"


def test_the_command_explains_what_it_cannot_report(lab):
    lab.write("study.yaml", small_study.study(lab))
    done = lab.command("report", "study.yaml", "--output", "r.html")
    assert done.returncode == 1
    assert "has not been run" in done.stderr
    assert not lab.warehouse.exists()
    lab.run(lab.folder / "study.yaml")
    with pytest.raises(phosflow.PhosflowError, match="Did you mean 'small'"):
        report(lab, "smal")
    with pytest.raises(phosflow.PhosflowError, match=r"ends in \.html"):
        phosflow.report("small", lab.folder / "study.yaml", warehouse=lab.warehouse)
    assert lab.command("report", "study.yaml", "--output", "out/r.html").stdout == "out/r.html\n"
    assert "The network has" in part(lab.folder / "out/r.html", "findings")


def test_every_figure_is_drawn_and_names_stay_text(page):
    assert page.locator("h1").inner_text() == NAME
    assert page.locator("header").inner_text().startswith("Simulated data.")
    assert page.locator("figure").count() == page.locator("figure .plot > :is(svg, canvas)").count() > 35
    page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true; })")
    page.wait_for_function("() => [...document.querySelectorAll('.listing')].every((each) => each.querySelector('td'))")
    assert page.locator("img, main i, main u").count() == 0
    policy = page.locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none'; script-src 'sha256-")
    assert "unsafe-eval" not in policy


def test_nothing_is_cut_off_and_a_phone_has_a_menu(page):
    assert page.evaluate(CUT_OFF) == []
    page.set_viewport_size({"width": 400, "height": 800})
    expect(page.get_by_role("link", name="Provenance")).to_be_hidden()
    page.get_by_text("Contents").click()
    expect(page.get_by_role("link", name="Provenance")).to_be_visible()
    page.set_viewport_size({"width": 1280, "height": 900})


def test_a_lookup_has_curves_and_routes_and_keeps_names_text(page):
    assert look_up(page, DRUGS[0]).locator("figure .mark-rule line").count() >= 1
    assert "KINA > SUB3_S1" in look_up(page, "sub3").locator("[data-table=logic_sites]").inner_text()
    assert look_up(page, ODD[1]).locator("h2").inner_text() == ODD[1]
    assert page.locator("img").count() == 0
    page.keyboard.press("Escape")


def test_components_take_any_column_of_the_sheet(page):
    figure = page.locator("#analysis-1 figure[data-name=samples]")
    figure.get_by_label("Label by").select_option(label="condition")
    expect(figure.locator("svg")).to_contain_text("<c20>")


def test_tables_sort_search_and_page(page, module_lab):
    table = page.locator("#analysis-1 .listing", has_text="Single predictors")
    table.evaluate("(listing) => { listing.open = true; }")
    stored = module_lab.sql("FROM latest.single_predictors WHERE analysis = 'overview' ORDER BY r")["feature"]
    first_column = table.locator("table").first.locator("td:first-child")
    expect(first_column).to_have_count(10)
    for expected in (stored, stored.reverse()):
        table.get_by_role("button", name="r", exact=True).click()
        assert first_column.all_inner_texts() == expected[:10].to_list()
    table.get_by_role("button", name="Next").click()
    assert first_column.all_inner_texts() == expected[10:20].to_list()
    table.get_by_role("searchbox").fill("</SCRIPT>")
    assert first_column.all_inner_texts() == [ODD[0]]


def test_a_network_filters_searches_pans_and_has_plain_tooltips(browser, lab):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6, 2)) @ rng.normal(size=(2, 30)) + rng.normal(0, 0.3, (6, 30))
    lab.write("m.csv", small_study.wide(values, ODD))
    network = {"kind": "network", "dataset": "d", "method": "spearman", "top_k": 20}
    lab.run(
        {
            "name": "n",
            "datasets": {"d": {"measurements": {"path": "m.csv", "scale": "log2"}}},
            "analyses": {"n": network},
        }
    )
    edges = lab.sql("FROM latest.edge_confidences")
    selected = edges.filter("is_selected")["confidence"]
    with opened(browser, report(lab)) as page:
        figure = page.locator("figure[data-name=network]")
        lines, nodes = (
            figure.locator(".mark-rule.role-mark line"),
            figure.locator(".mark-symbol.role-mark").last.locator("path"),
        )
        assert lines.count() == len(selected) < edges.height
        assert figure.locator(".mark-symbol.role-mark").first.locator("path").count() == 0
        figure.get_by_role("checkbox").check()
        expect(lines).to_have_count(edges.height)
        cutoff = round(selected.median() + 0.001, 3)
        figure.get_by_role("slider").fill(json.dumps(cutoff))
        expect(lines).to_have_count((edges["confidence"] >= cutoff).sum())

        figure.get_by_role("searchbox").fill("ONERROR")
        found = nodes.and_(page.locator("[opacity='1']"))
        expect(found).to_have_count(1)
        found.hover(force=True)
        expect(page.locator("#vg-tooltip-element")).to_contain_text(ODD[1])
        assert page.locator("img").count() == 0

        before, frame = found.bounding_box(), figure.locator("svg").bounding_box()
        page.mouse.move(frame["x"] + 200, frame["y"] + 100)
        page.mouse.down()
        page.mouse.move(frame["x"] + 220, frame["y"] + 110, steps=4)
        page.mouse.up()
        after = found.bounding_box()
        assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((20, 10), abs=1)

        page.keyboard.down("Shift")
        page.mouse.wheel(0, -200)
        page.wait_for_function(
            "([node, x]) => Math.abs(node.getBoundingClientRect().x - x) > 2", arg=[found.element_handle(), after["x"]]
        )
