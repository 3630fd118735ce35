"""Each guide, followed to the letter in an empty folder."""

import re
from pathlib import Path

import pytest

from phosflow.tasks.commands.demo.examples import EXAMPLES
from support.manual import ROOT, documented, follow, lines_missing


def test_each_example_has_its_guide():
    assert {path.stem for path in ROOT.glob("docs/guides/*.md")} == set(EXAMPLES)


def captions(svg):
    return re.findall(r"role-title-text.*?>([^<]+)</text>", svg.read_text())


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_guide_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = f"docs/guides/{name}.md"
    for block, found in follow(page):
        assert lines_missing(block.text, found) == [], found[:2000]
    assert (tmp_path / "report.html").stat().st_size > 100_000
    figures = re.findall(rf"\]\(\.\./figures/{name}-(\w+\.svg)\)", (ROOT / page).read_text())
    assert figures and sorted(figures) == sorted(path.name for path in Path().glob("*.svg"))
    for figure in figures:
        assert captions(tmp_path / figure) == captions(ROOT / f"docs/figures/{name}-{figure}") != []


def test_a_wrong_word_or_number_is_noticed():
    assert lines_missing("AKT1 -13.1 7\nAKT1 -9.0 7\nAKT1 -13.1 8\nAKT2 -13.1 7", "AKT1  -13.2  7") == [
        "AKT1 -9.0 7",
        "AKT1 -13.1 8",
        "AKT2 -13.1 7",
    ]


def test_the_readmes_three_commands_take_a_file_to_a_report(lab):
    lab.write("Phospho (STY)Sites.txt", EXAMPLES["two-groups"]()["Phospho (STY)Sites.txt"])
    for words in (
        documented("README.md", "phosflow init"),
        documented("README.md", "phosflow run"),
        documented("README.md", "phosflow report"),
    ):
        done = lab.command(*words[1:], PREFECT_HOME=str(lab.folder / "prefect"))
        assert done.returncode == 0, done.stderr
    assert "AKTi" in (lab.folder / "report.html").read_text()
