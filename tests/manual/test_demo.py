"""The demo, and the commands, queries and scripts of the pages that use it."""

import re
import runpy

import pytest

from phosflow import PhosflowError
from phosflow.tasks.commands.demo.files import write_demo
from support.browser import CUT_OFF, look_up, opened
from support.manual import PAGES, ROOT, blocks, commands, elsewhere, is_guide, typed

ON_DEMO = [page for page in PAGES if not is_guide(page) and not page.startswith("examples/t_cell")]


@pytest.fixture(scope="module")
def demo(module_lab):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(module_lab.folder)
        yield typed(["phosflow", "demo"])


def test_the_demo_recovers_its_truth(demo):
    assert "SIMULATED data" in demo
    shares = {name: int(found) / int(total) for name, found, total in re.findall(r"  (\w.*?)  +(\d+) of (\d+)", demo)}
    decoys, idle = (
        shares.pop("decoy records in the network"),
        shares.pop("selected edges that touch an unconnected site"),
    )
    precision = shares.pop("selected edges that are planted, either way round")
    recall = shares.pop("planted edges that are selected")
    assert (decoys < 0.35, idle < 0.05, precision >= 0.7, recall > 0.2) == (True,) * 4, demo
    assert shares.pop("planted edges that are selected, or within a module") > 0.6, demo
    assert (len(shares), min(shares.values()) > 0.7) == (7, True), demo
    assert (demo.count("inhibit KSUB1_S10"), demo.count("inhibit MAPK1")) == (2, 2)


def test_any_site_of_its_report_can_be_looked_up(demo, module_lab, browser):
    with opened(browser, module_lab.folder / "phosflow-demo/report.html") as page:
        sheet = look_up(page, "EGFR_Y1092")
        n_rows = module_lab.count("latest.differential_sites WHERE feature = 'EGFR_Y1092'")
        assert sheet.locator("[data-table=differential_sites] [role=status]").inner_text().endswith(f" of {n_rows}")
        assert "Highest and lowest" in sheet.locator("figure").first.inner_text()
        assert page.evaluate(CUT_OFF) == []


def test_the_demo_can_be_repeated_and_overwrites_no_work(demo, module_lab):
    outcomes = module_lab.run(write_demo(module_lab.folder / "phosflow-demo")).outcomes
    assert {each.status for each in outcomes} == {"unchanged", "reused"}
    edited = module_lab.write("mine/samples.csv", "my own work")
    with pytest.raises(PhosflowError, match="Choose another folder"):
        typed(["phosflow", "demo", "mine"])
    assert edited.read_text() == "my own work"


@pytest.mark.parametrize("page", [page for page in ON_DEMO if blocks(page, "sql")])
def test_its_queries_give_rows(demo, module_lab, page):
    assert [block.text for block in blocks(page, "sql") if module_lab.sql(block.text).is_empty()] == []


@pytest.mark.parametrize("page", [page for page in ON_DEMO if commands(page)])
def test_its_commands_run_here_unless_another_test_runs_them(demo, page):
    for words in commands(page):
        if not elsewhere(page, words):
            assert words[1] not in ("serve", "fetch") and not re.search(r"(^| )/|://", " ".join(words)), words
            assert typed(words), words


@pytest.mark.parametrize("page", [page for page in ON_DEMO if any(not each.action for each in blocks(page, "python"))])
def test_its_scripts_run(demo, module_lab, page):
    script = "".join(block.text for block in blocks(page, "python") if not block.action)
    assert runpy.run_path(str(module_lab.write("script.py", script)))


def test_the_example_of_the_api_finds_its_edge(lab, monkeypatch, capsys):
    monkeypatch.chdir(lab.folder)
    runpy.run_path(str(ROOT / "examples/from_python.py"))
    assert "The best parent of row 1 is row 0" in capsys.readouterr().out
