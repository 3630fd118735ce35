"""Both solvers against closed forms, each other, curated models and the SBML Test Suite."""

import csv
import io
import locale
import os
import subprocess
import sys
import tarfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.model import builtin_model, load_model
from phosflow.models.dynamics.runs import Binding, Runs
from phosflow.models.dynamics.simulation import Experiment, simulate

SOLVERS = ("roadrunner", "batched")
both_solvers = pytest.mark.parametrize("solver", SOLVERS)
CHAIN = "compartment c = 2; species A in c, B in c; J: A -> B; c * k * A; k = base / 2; base = 2; A = 4; B = 0"


def peak_error(got, expected):
    return (np.abs(got - expected).max(axis=-2) / np.maximum(np.abs(expected).max(axis=-2), 1e-300)).max()


@both_solvers
def test_changes_mean_what_the_closed_form_says(solver):
    experiment = Experiment(load_model(CHAIN), 2, 21, solver=solver)
    time = experiment.times

    def course(name, **changes):
        return simulate(experiment, [name], Runs(**changes)).values[:, :, 0]

    def check(got, *expected):
        np.testing.assert_allclose(got, np.array(expected), rtol=2e-5, atol=1e-9)

    check(course("A", set={"A": [1, 3], "base": [4, 2]}), np.exp(-2 * time), 3 * np.exp(-time))
    check(course("A", factors={"A": [2, 1], "k": [1, 3]}), 8 * np.exp(-time), 4 * np.exp(-3 * time))
    check(course("A", set={"c": [1, 5]}, factors={"J": [0.5, 0]}), 4 * np.exp(-time / 2), 4 + 0 * time)
    check(course("A", clamped={"B": [True, False]}), 4 * np.exp(-time), 4 * np.exp(-time))
    check(course("B", clamped={"B": [True, False]}), 0 * time, 4 - 4 * np.exp(-time))
    check(course("A", blocked={"B": [True, False]}), 4 + 0 * time, 4 * np.exp(-time))
    bound = course("A", factors={"J": 0}, bindings=[Binding("A", 2, 1, [0, 1.5])])
    check(bound, 4 + 0 * time, 1 + 3 * np.exp(-4 * time))


@both_solvers
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_tolerances_follow_the_scale(solver, scale):
    experiment = Experiment(load_model(CHAIN), 5, 51, set={"A": scale}, solver=solver)
    assert peak_error(simulate(experiment, ["B"]).values[0], scale * -np.expm1(-experiment.times)[:, None]) < 1e-5


@both_solvers
@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        ("piecewise(100, time > 50 && time < 50.01, 0)", lambda time: 1.0 + (time > 50)),
        ("-1e7 * (x - cos(time))", np.cos),
        (
            "piecewise(1, sin(time) > 0, 0) * sin(time)",
            lambda t: 2 + 2 * (t // (2 * np.pi)) - np.cos(np.minimum(t % (2 * np.pi), np.pi)),
        ),
    ],
)
def test_pulses_and_stiff_forcing_are_followed(solver, rate, expected):
    experiment = Experiment(load_model(f"x' = {rate}; x = 1"), 100, 301, solver=solver)
    assert peak_error(simulate(experiment, ["x"]).values[0], expected(experiment.times)[:, None]) < 1e-4


def test_the_solvers_agree_on_every_function():
    names = "exp ln log10 sqrt abs sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arctanh sec csc cot sech"
    laws = [f"{name}(X)" for name in names.split()] + ["X^2.5 / (1 + X^2.5)", "2^X", "min(X, 0.4)", "arccosh(1 + X)"]
    text = "\n".join(f"x{i}' = -0.1 * {law.replace('X', f'x{i}')}; x{i} = 0.5" for i, law in enumerate(laws))
    model = load_model(text)
    first, second = (
        simulate(Experiment(model, 1, 11, solver=each, tolerance=1e-8), model.species).values for each in SOLVERS
    )
    assert peak_error(first, second) < 1e-6


@pytest.mark.parametrize("solver", [*SOLVERS, "auto"])
def test_a_run_that_blows_up_fails_alone(solver):
    experiment = Experiment(load_model("x' = k * x^2; x = 1; k = 0"), 2, 5, solver=solver)
    simulated = simulate(experiment, ["x"], Runs(set={"k": [-1, 1, 0.25]}))
    assert list(simulated.report.failures) == [1]
    assert np.isnan(simulated.values[1]).all()
    np.testing.assert_allclose(simulated.values[[0, 2], -1, 0], [1 / 3, 2], rtol=1e-5)
    with pytest.raises(ModelError, match="failed to integrate"):
        simulate(experiment, ["x"], Runs(set={"k": 1}))


@both_solvers
def test_a_run_does_not_depend_on_its_neighbours(solver):
    experiment, levels = Experiment(builtin_model("egf_mapk"), 20, 21, solver=solver), np.linspace(0, 5000, 19)
    forward, backward = (simulate(experiment, ["ERK_PP"], Runs(set={"EGF": x})).values for x in (levels, levels[::-1]))
    assert (forward == backward[::-1]).all()
    assert not forward[0].any()
    assert forward[1:].max(axis=1).min() > 1e5


def test_a_long_sum_on_a_fine_grid_equals_its_terms():
    model = builtin_model("egf_mapk")
    experiment, runs = Experiment(model, 10, 30_001, solver="batched"), Runs(set={"EGF": np.linspace(5, 5000, 32)})
    terms = [name for name in model.dynamic_species if "pShc" in name]
    total = simulate(experiment, ["total_pShc"], runs).values[:, :, 0]
    np.testing.assert_allclose(total, simulate(experiment, terms, runs, lambda batch: batch.values.sum(axis=2)).values)


def test_the_solver_follows_the_model_and_the_size_of_the_job():
    plain, with_event = load_model(CHAIN), load_model(CHAIN + "; at (time > 1): A = 9")
    many = Runs(set={"base": np.linspace(1, 2, 1500)})
    assert simulate(Experiment(plain, 2, 3), ["A"]).report.solver == "roadrunner"
    assert simulate(Experiment(plain, 2, 3), ["A"], many).report.solver == "batched"
    simulated = simulate(Experiment(with_event, 2, 3), ["A"], many)
    assert simulated.report.solver == "roadrunner"
    np.testing.assert_allclose(simulated.values[[0, -1], -1, 0], 9 * np.exp([-0.5, -1]), rtol=1e-5)
    assert not simulate(Experiment(with_event, 2, 3), ["A"], Runs(clamped={"A": True})).values.any()
    with pytest.raises(ModelError, match="does not take events"):
        simulate(Experiment(with_event, 2, solver="batched"), ["A"])


def test_processes_share_the_cache_and_survive_damage_to_it(tmp_path):
    script = (
        "from phosflow.models.dynamics.model import load_model\n"
        "from phosflow.models.dynamics.simulation import Experiment, simulate\n"
        f"print(simulate(Experiment(load_model({CHAIN!r}), 1, solver='batched'), ['A']).values[0, -1, 0])"
    )

    def answers(count):
        options = {"env": os.environ | {"PHOSFLOW_CACHE": str(tmp_path)}, "stdout": subprocess.PIPE}
        started = [subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(count)]
        return {float(each.communicate()[0]) for each in started}

    (cold,) = answers(2)
    assert cold == pytest.approx(4 / np.e)
    (file,) = (tmp_path / "solvers").iterdir()
    assert not (file.stat().st_mode | file.parent.stat().st_mode) & 0o077
    content, inode = file.read_bytes(), file.stat().st_ino
    assert (answers(1), file.stat().st_ino) == ({cold}, inode)
    file.write_bytes(content[:-200])
    assert (answers(1), file.read_bytes()) == ({cold}, content)


@both_solvers
@pytest.mark.parametrize("number", [9, 10, 19, 33, 48, 49, 84, 255])
def test_curated_models_match_their_references(shared, solver, number):
    stem = shared / "data/sbml_models" / f"BIOMD{number:010}"
    reference = pl.read_parquet(f"{stem}_reference.parquet")
    experiment = Experiment(load_model(stem.with_suffix(".xml").read_text()), reference["time"][-1], 101, solver=solver)
    assert peak_error(simulate(experiment, reference.columns[1:]).values[0], reference.to_numpy()[:, 1:]) < 1e-4


def test_a_tight_tolerance_works_on_a_model_of_mixed_units(shared):
    stem = shared / "data/sbml_models/BIOMD0000000255"
    experiment = Experiment(load_model(stem.with_suffix(".xml").read_text()), 7200, 101, tolerance=1e-8)
    expected = pl.read_parquet(f"{stem}_reference.parquet", columns=["c59"]).to_numpy()
    assert peak_error(simulate(experiment, ["c59"]).values[0], expected) < 1e-6


def test_the_builtin_model_is_the_curated_one(shared):
    curated = load_model((shared / "data/sbml_models/BIOMD0000000019.xml").read_text())
    builtin = builtin_model("egf_mapk")
    assert (len(builtin.reactions), len(builtin.dynamic_species), len(builtin.rate_constants)) == (125, 93, 82)
    assert set(builtin.rate_constants) == set(curated.rate_constants)
    experiment = Experiment(builtin, 100, solver="batched", tolerance=1e-9)
    ours = simulate(experiment, builtin.species, Runs(set={"EGF": [0.5, 50, 4962]}))
    theirs = simulate(replace(experiment, model=curated), curated.species, Runs(set={"x1": [0.5, 50, 4962]}))
    assert peak_error(ours.values, theirs.values) < 1e-7


def passes_case(archive, case, solver):
    def text(suffix):
        return archive.extractfile(f"{case}/{case}-{suffix}").read().decode()

    lines = (line.partition(":") for line in text("settings.txt").splitlines())
    settings = {key: value.replace(",", " ").split() for key, _, value in lines}
    model, names = load_model(text("sbml-l3v2.xml")), settings["variables"]
    expected = np.loadtxt(io.StringIO(text("results.csv")), delimiter=",", skiprows=1, ndmin=2)[:, 1:]
    # A value that is not finite fails its run, so those columns are checked by that failure.
    experiment = Experiment(model, float(settings["duration"][0]), int(settings["steps"][0]) + 1, solver=solver)
    is_finite = np.isfinite(expected).all(axis=0)
    for name in np.array(names)[~is_finite].tolist():
        with pytest.raises(ModelError, match=r"infinite or undefined|does not take"):
            simulate(experiment, [name])
    names, expected = np.array(names)[is_finite].tolist(), expected[:, is_finite]
    powers = {name: 1 for name in settings["amount"] if name in names and not model.quantities[name].is_amount}
    powers |= {name: -1 for name in settings["concentration"] if name in names and model.quantities[name].is_amount}
    outputs = list(dict.fromkeys([*names, *(model.quantities[name].compartment for name in powers)]))
    got = dict(zip(outputs, simulate(experiment, outputs).values[0].T, strict=True))
    got |= {name: got[name] * got[model.quantities[name].compartment] ** power for name, power in powers.items()}
    limits = {"rtol": float(settings["relative"][0]), "atol": float(settings["absolute"][0])}
    return np.allclose(np.column_stack([got[name] for name in names]), expected, **limits)


@both_solvers
def test_the_sbml_test_suite(shared, solver):
    folder, unexpected, n_passed = shared / "data/sbml_test_suite", {}, 0
    with tarfile.open(folder / "semantic_cases.tar.gz") as archive:
        for row in csv.DictReader((folder / "index.csv").read_text().splitlines()):
            try:
                outcome = "passed" if passes_case(archive, row["case"], solver) else "wrong"
            except ModelError as error:
                outcome = str(error)
            n_passed += outcome == "passed"
            is_refused = row["tier"] == "dae_delay" and ("algebraic rule" in outcome or "delay function" in outcome)
            if not (outcome == "passed" or is_refused or outcome.startswith("The batched solver does not take")):
                unexpected[row["case"]] = outcome
    assert not unexpected
    assert n_passed >= {"roadrunner": 144, "batched": 100}[solver]


def test_loading_on_several_threads_leaves_the_locale_alone(monkeypatch):
    monkeypatch.setenv("PHOSFLOW_THREADS", "8")
    before, model = locale.setlocale(locale.LC_ALL), builtin_model("egf_mapk")
    for duration in (0.01, 0.02, 0.03):
        experiment = Experiment(model, duration, 2, solver="roadrunner")
        simulate(experiment, ["ERK_PP"], Runs(set={"EGF": np.arange(1.0, 257)}))
        assert locale.setlocale(locale.LC_ALL) == before
