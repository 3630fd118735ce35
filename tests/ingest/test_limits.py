"""Input past a limit is refused through the command line, under a cap on memory and on processor time."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from phosflow.models.dynamics.builtin import builtin_files
from support.annotated import h5ad

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA caps mapped memory only on Linux")

CAPPED = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
runpy.run_module("phosflow", run_name="__main__")
"""
SHEET = "xl/worksheets/sheet1.xml"
PLATE_MAP = "well,agent\nA1,vehicle\n"


@pytest.fixture(autouse=True)
def few_threads(monkeypatch):
    """Each thread's stack and buffers count towards the cap."""
    for name in ("PHOSFLOW_THREADS", "POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(name, "2")


def refusal(lab, study):
    lab.write("study.yaml", study)
    command = [sys.executable, "-c", CAPPED, "run", "study.yaml", "--direct"]
    done = subprocess.run(command, cwd=lab.folder, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode in (1, 2), done.stderr
    assert "Traceback" not in done.stderr and "MemoryError" not in done.stderr, done.stderr
    return done.stderr


def refusal_of_file(lab, name, content, role="measurements"):
    lab.write(name, content)
    lab.write("map.csv", PLATE_MAP)
    files = {role: name} | ({"plate_maps": "map.csv"} if role == "plates" else {})
    return refusal(lab, {"name": "large", "datasets": {"data": files}})


def workbook(*cells):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for cell in ((0, 0, "feature"), (0, 1, "a"), *cells):
            sheet.write(*cell)
    return content.getvalue()


def test_a_billion_levels(lab):
    levels = {"from": 1, "to": 10**9, "step": 1}
    analysis = {"kind": "simulate", "model": "mapk", "duration": 60, "input": "EGF", "levels": [levels]}
    study = {"name": "large", "ode_models": {"mapk": "builtin:egf_mapk"}, "analyses": {"courses": analysis}}
    assert "limit of 100,000 levels" in refusal(lab, study)


@pytest.mark.parametrize("noise", [0, 20_000_000])
def test_a_gzip_file_of_ten_gigabytes(lab, noise):
    """With `noise` bytes that do not pack, the file itself is large enough to be allowed gigabytes."""
    content = gzip.compress(b"0" * 10**7) * 1000 + gzip.compress(bytes(noise), compresslevel=0)
    assert "unpacks to over" in refusal_of_file(lab, "m.csv.gz", content)


@pytest.fixture(scope="module")
def swollen_workbook():
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook())) as small, zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as large:
        for name in set(small.namelist()) - {SHEET}:
            large.writestr(name, small.read(name))
        with large.open(SHEET, "w") as sheet:
            sheet.write(b"<worksheet><sheetData>")
            for _ in range(20):
                sheet.write((b"<row>" + b"<c><v>1</v></c>" * 1000 + b"</row>") * 1000)
            sheet.write(b"</sheetData></worksheet>")
    return content.getvalue()


@pytest.mark.parametrize("role", ["measurements", "plates"])
def test_a_workbook_that_unpacks_enormously(lab, swollen_workbook, role):
    assert "past the limit" in refusal_of_file(lab, "m.xlsx", swollen_workbook, role)


@pytest.mark.parametrize("role", ["measurements", "plates"])
def test_a_workbook_with_a_stray_cell_in_its_far_corner(lab, role):
    assert "1,048,576 x 16,384 cells" in refusal_of_file(lab, "m.xlsx", workbook((1_048_575, 16_383, 1)), role)


def test_a_small_parquet_file_of_a_billion_cells(lab):
    content = io.BytesIO()
    rows = pl.DataFrame({f"s{index}": pl.repeat(None, 10**6, dtype=pl.Boolean, eager=True) for index in range(10)})
    pl.concat([rows] * 40).write_parquet(content, statistics=False)
    assert "40,000,000 x 10 cells" in refusal_of_file(lab, "m.parquet", content.getvalue())


def test_a_small_parquet_file_of_enormous_strings(lab):
    content = io.BytesIO()
    pl.DataFrame({"feature": [letter * 10**7 for letter in "abcdefghijklmnop"], "a": 1.0}).write_parquet(
        content, statistics=False
    )
    assert "unpacks to over 200 times" in refusal_of_file(lab, "m.parquet", content.getvalue())


def test_a_long_table_that_would_be_an_enormous_matrix(lab):
    number = pl.int_range(50_000)
    cells = pl.select(feature=pl.format("f{}", number), sample=pl.format("s{}", number % 20_000), value=number / 5000)
    lab.write("long.csv", cells)
    dataset = {"measurements": {"path": "long.csv", "scale": "log2"}}
    study = {
        "name": "large",
        "datasets": {"data": dataset},
        "analyses": {"all": {"kind": "explore", "dataset": "data"}},
    }
    assert "50,000 features in 20,000 samples are past the limit" in refusal(lab, study)


@pytest.mark.parametrize(
    "text",
    [
        "name: " + "[" * 100_000 + "]" * 100_000,
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12)),
    ],
    ids=["nested", "aliases"],
)
def test_yaml_that_is_too_deep_or_too_large(lab, text):
    assert "nested over 20 deep or has over 200,000 values" in refusal(lab, text)


def test_deeply_nested_mathml(lab):
    formula = "<apply><minus/>" * 100_000 + "<cn>1</cn>" + "</apply>" * 100_000
    lab.write(
        "model.xml",
        '<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1"><model><listOfRules>'
        f'<rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML">{formula}</math></rateRule>'
        "</listOfRules></model></sbml>",
    )
    assert "nested over 100 levels" in refusal(lab, {"name": "large", "ode_models": {"deep": "model.xml"}})


def with_sheet(xml, stated_size=None):
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook())) as small, zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as book:
        for name in small.namelist():
            book.writestr(name, xml if name == SHEET else small.read(name))
        book.getinfo(SHEET).file_size = stated_size or len(xml)
    return content.getvalue()


def test_new_kinds_of_input_and_workbooks_that_understate_their_size(lab):
    """One study, since each input is refused on its own."""
    start, end = (
        '<worksheet><dimension ref="A1:B2"/><sheetData><row r="1"><c r="A1"><v>1</v></c></row>',
        "</sheetData></worksheet>",
    )
    packed = gzip.compress(b"A" * 10**7) * 500
    files = {
        "corner.xlsx": (
            with_sheet(f"{start}<row><c s='0' r='XFD1048576'><v>1</v></c></row>{end}"),
            "1,048,576 x 16,384",
        ),
        "unplaced.xlsx": (
            with_sheet(f'{start}<row r="1000000">{"<c><v>1</v></c>" * 9000}</row>{end}'),
            "1,000,000 x 9,000",
        ),
        "swollen.xlsx": (with_sheet(start + " " * 150_000_000 + end, 1000), "past the limit"),
        "wide.h5ad": (h5ad(np.ones((2, 3)), "X", shape=(10**5, 10**5), chunks=(1, 9)), "100,000 x 100,000"),
        "long.h5ad": (h5ad(np.ones((2, 3)), "obs/_index", shape=(10**10,), chunks=(9,)), "past the limit"),
        "outside.h5ad": (h5ad(np.ones((2, 3)), "X", shape=(2, 3), external=[("map.csv", 0, 48)]), "in other files"),
        "packed.fasta.gz": (packed, "past the limit"),
        "lines.fasta": (b">a" + b"\n" * 11_000_000, "10,000,000 lines"),
        "packed.gmt.gz": (packed, "past the limit"),
        "members.gmt": (b"set\t" + b"\tA" * 11_000_000, "10,000,000 lines or members"),
        "nested.yaml": (b"format_version: " + b"[" * 400_000, "not valid YAML"),
    }
    study = {"name": "large", "datasets": {}, "gene_sets": {}, "ode_models": {}}
    lab.write("m.csv", "feature,a\nA_S1,2000\n")
    for number, (name, (content, _)) in enumerate(files.items()):
        lab.write(name, content)
        section = "gene_sets" if "gmt" in name else "ode_models" if "yaml" in name else "datasets"
        dataset = {"measurements": "m.csv", "fasta": name} if "fasta" in name else {"measurements": name}
        study[section][f"i{number}"] = dataset if section == "datasets" else name
    for number, table in enumerate(["id\t" * 10**6, "parameterId\n" + "k\n" * 10**6]):
        lab.write(f"t{number}.tsv", table)
        named = {f"{each}_files": [f"t{number}.tsv"] for each in ("parameter", "observable", "measurement")}
        model = {"m": {"location": str(builtin_files()["egf_mapk"])}}
        lab.write(f"p{number}.yaml", {"format_version": "2.0.0", "model_files": model} | named)
        study["ode_models"][f"p{number}"], files[f"p{number}.yaml"] = f"p{number}.yaml", (None, "past the limit")
    said = refusal(lab, study).splitlines()
    assert [
        name for name, (_, cause) in files.items() if not any(name in line and cause in line for line in said)
    ] == [], said
