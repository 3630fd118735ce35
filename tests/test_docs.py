"""The demo, the examples, and the commands and queries that the docs show."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("phosflow ")]


@pytest.fixture(scope="module")
def demo(module_lab):
    done = module_lab.command("demo")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo_recovers_its_truth(demo):
    assert demo.startswith("SIMULATED")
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


def test_the_demo_can_be_repeated_and_overwrites_no_work(demo, module_lab):
    assert module_lab.command("demo").stdout == demo
    edited = module_lab.write("mine/samples.csv", "my own work")
    assert "Choose another folder" in module_lab.command("demo", "mine").stderr
    assert edited.read_text() == "my own work"


@pytest.mark.parametrize(
    "query", blocks("docs/cookbook.md", "sql") + blocks("docs/warehouse.md", "sql"), ids=lambda query: query[:40]
)
def test_a_query_of_the_docs_gives_rows(demo, module_lab, query):
    assert module_lab.sql(query).height


def test_the_readmes_commands_and_the_apis_example_run(demo, module_lab):
    assert len(commands("README.md")) >= 3
    for arguments in commands("README.md"):
        done = module_lab.command(*arguments)
        assert done.returncode == 0, (arguments, done.stderr)
    for script in (*blocks("docs/warehouse.md", "python"), (ROOT / "examples/from_python.py").read_text()):
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=module_lab.folder, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
    assert "The best parent of row 1 is row 0" in done.stdout


def test_the_walkthrough(lab, shared):
    """With the example's downloads already in place, which its checksums must then match."""
    downloads = shutil.copytree(ROOT / "examples/t_cell", lab.folder / "examples/t_cell") / "downloads"
    downloads.mkdir(exist_ok=True)
    shutil.copyfile(
        shared / "data/formats/maxquant/tcr_pY_R1/Phospho (STY)Sites.txt", downloads / "Phospho (STY)Sites.txt"
    )
    shutil.copyfile(
        shared / "data/formats/phosphositeplus/Kinase_Substrate_Dataset_2018", downloads / "Kinase_Substrate_Dataset"
    )
    shutil.copyfile(shared / "projects/knowledge/c2.cp.reactome.v7.0.symbols.gmt", downloads / "reactome.gmt")
    lab.run(lab.folder / "examples/t_cell/study.yaml")
    for arguments in commands("docs/walkthrough.md")[2:]:
        done = lab.command(*arguments)
        assert done.returncode == 0, (arguments, done.stderr)
    appearing, kinases, routes = map(lab.sql, blocks("docs/walkthrough.md", "sql"))
    assert ("Zap70_Y492" in appearing["feature"], "Lck" in kinases["kinase"], "Lck > Itk_Y517" in routes["path"]) == (
        True,
    ) * 3


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page.name, link)
