"""What can be checked of the manual without running an analysis."""

import re
import runpy
import subprocess
from urllib.parse import unquote

import pytest
import yaml

from phosflow.schemas import study
from phosflow.schemas.expectations import LabExpectation
from phosflow.schemas.kinds import kinds, parameters_of
from support.manual import FENCE, PAGES, ROOT, blocks, documented, is_guide

SECTIONS = {
    "datasets": study.Dataset,
    "priors": study.PriorFile,
    "gene_sets": study.InputFile,
    "ode_models": study.InputFile,
    "expectations": LabExpectation,
}


def prose(path):
    return FENCE.sub("", path.read_text())


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(path):
    """The file and the anchor of each link within the repository."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(path))
    return [((path.parent / unquote(file)).resolve() if file else path, anchor) for file, anchor in targets]


def test_every_link_and_anchor_resolves():
    broken = [
        (page, file.name, anchor)
        for page in PAGES
        for file, anchor in links(ROOT / page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_and_figure_is_linked_to():
    linked = {file for page in PAGES for file, _ in links(ROOT / page) if file != ROOT / page}
    assert [
        path for path in ROOT.glob("docs/**/*.*") if path.suffix in (".md", ".svg", ".png") and path not in linked
    ] == []


def test_the_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate.py"))
    folder = generator["FOLDER"]
    stored = {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.md")}
    assert stored == generator["pages"](), "run `make dictionary`"


def test_every_kind_is_in_the_overview_with_figures_that_its_method_has():
    page = ROOT / "docs/analyses.md"
    assert [kind for kind in kinds() if f"[`{kind}`]" not in page.read_text()] == []
    for row in re.findall(r"^\|.*\]\(.*", page.read_text(), re.MULTILINE):
        method = (page.parent / re.search(r"\]\(([^)#]+)", row)[1]).read_text()
        assert [each for each in re.findall(r"\d[\d.]*[\d%]", row.split(" | ")[-1]) if each not in method] == [], row


def check_part_of_study(content):
    for key, value in content.items():
        if key in SECTIONS:
            for entry in value.values():
                SECTIONS[key].model_validate(entry)
        elif key == "analyses":
            check_part_of_study(value)
        elif "kind" in value and isinstance(value, dict):
            parameters_of(value["kind"]).model_validate(value)
        elif key in study.Study.model_fields:
            study.Study.model_validate({"name": "any", key: value})
        else:
            study.Dataset.model_validate({"measurements": "any", key: value})


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml") and not is_guide(page)])
def test_its_parts_of_a_study_are_valid(page):
    for block in blocks(page, "yaml"):
        check_part_of_study(yaml.safe_load(block.text))


def test_the_worked_plug_in_is_the_one_that_is_tested():
    shown = [block for block in blocks("docs/extending.md") if block.action == "shows"]
    assert len(shown) == 5 and all(block.text in (ROOT / block.file).read_text() for block in shown)


def test_the_readmes_make_commands_lead_to_the_demo_and_the_tests():
    """Running them would install the package, and start this test again."""
    for words, program in (
        (documented("README.md", "make demo"), "phosflow demo"),
        (documented("README.md", "make test"), "pytest"),
    ):
        assert (
            program
            in subprocess.run([*words, "--dry-run"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
        )
