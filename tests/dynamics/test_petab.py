"""PEtab problems as inputs of a study."""

import math

import pytest

from phosflow.schemas.errors import InputError
from phosflow.tasks.commands.exports import export
from support.petab_problems import SMALL_PROBLEM, read_problem

STUDY = {"name": "s", "analyses": {"a": {"kind": "fit", "petab": "problem/p.yaml", "starts": 0}}}


def write(lab, name="", old="", new=""):
    assert old in SMALL_PROBLEM.get(name, "")
    for each, text in SMALL_PROBLEM.items():
        lab.write(f"problem/{each}", text.replace(old, new) if each == name else text)
    return lab.folder / "problem/p.yaml"


def test_a_problem_is_a_versioned_input_that_follows_all_its_files(lab):
    write(lab)
    lab.run(STUDY)
    fit = lab.result("ode_fits").row(0, named=True)
    chi2 = 8 * (1 - 2 / math.e) ** 2
    assert (fit["chi2"], fit["log_likelihood"]) == pytest.approx((chi2, -chi2 / 2 - math.log(2 * math.pi / 8)))
    assert fit["log_prior"] == pytest.approx(-math.log(2 * math.sqrt(2 * math.pi)))
    heading, *lines = SMALL_PROBLEM["mea.tsv"].splitlines()
    lab.write("problem/mea.tsv", "\r\n".join([heading, *lines[::-1], "\t\t\t\t"]).encode("utf-16"))
    lab.run(STUDY)
    assert (lab.count("runs"), lab.count("petab_problems")) == (1, 1)
    write(lab, "par.tsv", "100\t1\t", f"100\t{math.log(2)}\t")
    lab.run(STUDY)
    assert lab.result("ode_fits")["chi2"].item() == pytest.approx(0, abs=1e-12)
    (lab.folder / "problem/obs.tsv").unlink()
    assert "obs.tsv, and there is no such file" in lab.fail(STUDY)


def test_a_fitted_problem_is_a_model_and_is_exported_whole(lab):
    write(lab)
    analyses = {
        "a": STUDY["analyses"]["a"] | {"starts": 4},
        "b": {"kind": "simulate", "model": "a", "duration": 1, "points": 2},
    }
    lab.run({"name": "s", "analyses": analyses})
    assert lab.result("trajectories").filter(time=1)["value"].item() == pytest.approx(0.5, abs=0.01)
    [figure] = export(lab.warehouse, "a", lab.folder / "conditions.svg", table="conditions")
    assert ">half<" in figure.read_text(encoding="utf-8")
    objective = lab.result("ode_fits")["objective"].item()
    export(lab.warehouse, "a", lab.folder / "problem/p.yaml")
    lab.run(STUDY)
    assert lab.result("ode_fits")["objective"].item() == pytest.approx(objective)


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("obs.tsv", "2 * A", "__import__('pathlib').Path('ran').touch()", "not one of PEtab's functions"),
        ("obs.tsv", "2 * A", "A.__class__", "has an unexpected"),
        ("obs.tsv", "2 * A", "9^9^9^9^9", "too large"),
        ("obs.tsv", "2 * A", "(" * 500 + "A" + ")" * 500, "nested"),
        ("obs.tsv", "2 * A", "2 * (A", "ends too soon"),
        ("obs.tsv", "2 * A", "2 * Z", "'Z'"),
        ("obs.tsv", "\tnoiseFormula", "\tnoise", "noiseFormula"),
        ("con.tsv", "0.5", "open('ran','w')", "open"),
        ("con.tsv", "\tA\n", "\tZ\n", "'Z'"),
        ("mea.tsv", "half", "third", "third"),
        ("mea.tsv", "y\tfull", "z\tfull", "'z'"),
        ("mea.tsv", "1\t0.5\t0.25", "1\t0,5\t0.25", "'0,5' is not a number"),
        ("mea.tsv", "0.25", "0.25;1", "Mismatch of noise parameter"),
        ("mea.tsv", "0.25", "0.25\t7", "is not a table"),
        ("mea.tsv", "\t", ",", "no tabs"),
        ("mea.tsv", "full\t1", "full\t-1", "before"),
        ("par.tsv", "0;2", "0;-2", "not a valid distribution"),
        ("par.tsv", "0.01", "1000", "lowerBound"),
        ("p.yaml", "format_version: 1", "format_version: 3", "version 3"),
        ("p.yaml", "[m.ant]", "[m.ant, m.ant]", "several models"),
        ("p.yaml", "problems:", "extensions: {sciml: {}}\nproblems:", "extensions"),
        ("p.yaml", "[m.ant]", "['ftp://127.0.0.1/m.xml']", "address"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_and_nothing_is_run(lab, monkeypatch, name, old, new, said):
    monkeypatch.chdir(lab.folder)
    with pytest.raises(InputError) as raised:
        read_problem(write(lab, name, old, new))
    assert said in raised.value.problem
    assert not (lab.folder / "ran").exists()
