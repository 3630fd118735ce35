"""The likelihood and its gradient, against PEtab's references, closed forms and finite differences."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import yaml
from scipy import stats

from phosflow.models.dynamics.batched.expressions import FUNCTIONS, Graph
from phosflow.models.dynamics.fitting.engines import IntegrationError
from phosflow.models.dynamics.fitting.formulas import parse
from phosflow.models.dynamics.fitting.multistart import search
from phosflow.models.dynamics.fitting.objective import POLISH, SCORE, Objective
from phosflow.models.dynamics.fitting.problem import (
    FitProblem,
    Measurement,
    Observable,
    Parameter,
    Period,
    Prior,
    Protocol,
)
from phosflow.models.dynamics.fitting.tape import Tape, play
from phosflow.models.dynamics.model import load_model
from phosflow.schemas.errors import InputError
from support.petab_problems import read_problem, read_starts

NOMINAL = {
    "Boehm": 138.222,
    "Fujita": -53.08377,
    "Brannmark": 141.8892,
    "Raia": 346.08978,
    "Bachmann": -419.12948,
    "Isensee": 3953.82896,
}
TIMES = np.array([0.5, 1, 2, 4])


def outputs(objective, point):
    return np.where(objective.is_logged, np.exp(point.fitted * objective.is_logged), point.fitted)


def assert_gradient(objective, x, step=1e-5):
    gradient = objective.at(x, POLISH).gradient
    for direction in np.random.default_rng(0).normal(size=(2, len(x))):
        above, below = (objective.at(x + sign * step * direction, SCORE).objective for sign in (1, -1))
        assert gradient @ direction == pytest.approx((above - below) / (2 * step), abs=1e-4 * np.linalg.norm(gradient))


def small(text, estimates, observable=Observable("y", "A", "0.1"), periods=(Period(0),), times=TIMES):  # noqa: B008
    parameters = tuple(Parameter(name, value, True, 1e-3, 1e3, "log10") for name, value in estimates.items())
    rows = tuple(Measurement("y", "e", float(time), 0.9 / (1 + index)) for index, time in enumerate(times))
    return FitProblem(load_model(text).sbml, parameters, (observable,), (Protocol("e", periods),), rows, 1)


@pytest.mark.parametrize(("version", "refused"), [("v1", []), ("v2", ["0016", "0023"])])
def test_the_formats_own_suite(shared, version, refused):
    folders = sorted((shared / "data/petab/test_suite" / version).glob("0*"))
    assert len(folders) >= 14
    for folder in folders:
        if folder.name in refused:
            with pytest.raises(InputError, match="has events"):
                read_problem(folder / f"_{folder.name}.yaml")
            continue
        objective = Objective(read_problem(folder / f"_{folder.name}.yaml"))
        point, solution = (
            objective.at(objective.nominal(), SCORE),
            yaml.safe_load((folder / f"_{folder.name}_solution.yaml").read_text()),
        )
        found = point.log_likelihood, point.residuals @ point.residuals, -point.objective
        assert found == pytest.approx(
            (solution["llh"], solution["chi2"], solution.get("unnorm_log_posterior", solution["llh"])), abs=1e-6
        ), folder
        expected = pl.read_csv(folder / solution["simulation_files"][0], separator="\t").select(
            "observableId", "time", "simulation"
        )
        own = sorted(
            (row.observable, row.time, value)
            for row, value in zip(objective.problem.measurements, outputs(objective, point), strict=True)
        )
        np.testing.assert_allclose(
            [row[2] for row in own], [row[2] for row in sorted(expected.rows())], atol=1e-6, err_msg=str(folder)
        )


def test_the_formats_own_formulas(shared):
    for case in yaml.safe_load((shared / "data/petab/test_suite/v2/math_tests.yaml").read_text())["cases"]:
        graph = Graph()
        found = graph.numbers[
            parse(str(case["expression"]), graph, lambda name, graph=graph: graph.number({"a": 2, "b": 3}[name]))
        ]
        assert found == pytest.approx(6 if case["expected"] == "a * b" else float(case["expected"])), case


@pytest.mark.parametrize("name", NOMINAL)
def test_published_problems_have_their_objective_and_a_true_gradient(shared, name):
    objective = Objective(read_problem(next(shared.glob(f"data/petab/problems/{name}*/*.yaml"))))
    assert objective.at(objective.nominal(), SCORE).objective == pytest.approx(NOMINAL[name], abs=1e-3)
    assert_gradient(objective, objective.nominal() + np.random.default_rng(1).normal(0, 0.05, len(objective.low)))


def test_boehm_is_solved_from_published_starts(shared):
    path = next(shared.glob("data/petab/problems/Boehm*/*.yaml"))
    objective = Objective(read_problem(path))
    assert min(each.objective for each in search(objective, read_starts(path, objective, 40), 0)) == pytest.approx(
        138.222, abs=1e-2
    )


def test_the_tape_knows_every_operation():
    graph = Graph()
    operands = graph.variable(0), graph.number(0.7), graph.number(3)
    counts = dict.fromkeys(("add", "subtract", "multiply", "divide", "pow", "less", "at_most", "equal"), 2) | {
        "select": 3
    }
    roots, tape = [graph(name, *operands[: counts.get(name, 1)]) for name in FUNCTIONS], Tape(graph, 0)
    instructions, memory = tape.record(roots), tape.memory()
    for value in (0.3, 0.7, 0.9):
        memory[tape.places[operands[0]]] = value
        play(instructions, memory, 0)
        np.testing.assert_allclose(memory[tape.index(roots)[:, 0]], graph.evaluate(roots, {operands[0]: value}))


@pytest.mark.parametrize(
    ("text", "is_smooth", "exact"),
    [
        ("A -> ; k * A; A = 2 * p", True, lambda t: 3 * np.exp(-0.4 * t)),
        ("A' = -k * A * time^p; A = 1", True, lambda t: np.exp(-0.4 * t**2.5 / 2.5)),
        ("A' = piecewise(-k * A, time > p, 0); A = 1", False, lambda t: np.exp(-0.4 * np.maximum(t - 1.5, 0))),
        (
            "A' = piecewise(-k * p, A > 0.5, -k / 4); A = 1",
            False,
            lambda t: np.maximum(1 - 0.6 * t, 0.5 - 0.1 * (t - 0.5 / 0.6)),
        ),
        ("A' = -k * A; A = 1; at (time > p): A = 1", False, lambda t: np.exp(-0.4 * (t - 1.5 * (t > 1.5)))),
        ("A := exp(-k * time) * p", True, lambda t: 1.5 * np.exp(-0.4 * t)),
    ],
    ids=["initial value", "time in a rate", "estimated switch", "switch on a state", "event", "no equation"],
)
def test_each_kind_of_model_is_right_in_value_and_gradient(text, is_smooth, exact):
    objective = Objective(small(f"{text}; k = 1; p = 1", {"k": 0.4, "p": 1.5}))
    np.testing.assert_allclose(objective.at(objective.nominal(), SCORE).fitted, exact(TIMES), rtol=1e-6)
    assert objective.engine.is_smooth == is_smooth
    assert_gradient(objective, objective.nominal(), 1e-4)


@pytest.mark.parametrize("event", ["", "; z = 0; at (A > 100): z = 1"])
def test_steady_states_before_and_after(event):
    periods = Period(-math.inf, (("u", "1"),)), Period(0, (("u", "3"),))
    objective = Objective(
        small(
            f"-> A; u * p; A -> ; k * A; A = 0; k = 1; p = 1; u = 0{event}",
            {"k": 0.01, "p": 0.02},
            periods=periods,
            times=[0, 100, math.inf],
        )
    )
    np.testing.assert_allclose(objective.at(objective.nominal(), SCORE).fitted, [2, 6 - 4 / math.e, 6], rtol=1e-5)
    assert_gradient(objective, objective.nominal(), 1e-4)


def test_growth_is_no_steady_state():
    objective = Objective(small("-> A; k; A = 0; k = 1", {"k": 1}, times=[math.inf]))
    with pytest.raises(IntegrationError, match="steady state"):
        objective.at(objective.nominal(), SCORE)


@pytest.mark.parametrize("transformation", ["lin", "log", "log10"])
@pytest.mark.parametrize("distribution", ["normal", "laplace"])
def test_noise_and_priors_match_scipy(transformation, distribution):
    problem = small(
        "A -> ; k * A; A = 1; k = 1",
        {"k": 0.4, "s": 0.2},
        Observable("y", "A", "s + y / 10", transformation, distribution),
    )
    priors = Prior("log-normal", (0.1, 2)), Prior("laplace", (-1, 0.5), is_scaled=True)
    objective = Objective(
        replace(
            problem,
            parameters=tuple(
                replace(each, prior=prior) for each, prior in zip(problem.parameters, priors, strict=True)
            ),
        )
    )
    measured, exact = np.array([row.value for row in problem.measurements]), np.exp(-0.4 * TIMES)
    h, slope = {"lin": (lambda x: x, 1), "log": (np.log, 1 / measured), "log10": (np.log10, 1 / measured / np.log(10))}[
        transformation
    ]
    density = (stats.norm if distribution == "normal" else stats.laplace).pdf(
        h(measured), h(exact), 0.2 + exact / 10
    ) * slope
    prior = stats.lognorm.logpdf(0.4, 2, scale=np.exp(0.1)) + stats.laplace.logpdf(np.log10(0.2), -1, 0.5)
    assert objective.at(objective.nominal(), SCORE).objective == pytest.approx(-np.log(density).sum() - prior)
    assert_gradient(objective, objective.nominal())


@pytest.mark.parametrize("transformation", ["lin", "log10"])
def test_scales_and_noise_are_solved_exactly_and_kept_in_bounds(transformation):
    estimates = {"k": 0.4, "scale": 7, "offset": 0.1, "noise": 9}
    objective = Objective(
        small(
            "A -> ; k * A; A = 1; k = 1",
            estimates,
            Observable("y", "scale * (A + offset) / 2", "noise", transformation),
        )
    )
    assert objective.direct.is_direct.tolist() == [False, True, False, True]
    np.testing.assert_allclose(
        objective.at(objective.nominal(), SCORE, (objective.low, objective.high)).gradient[[1, 3]], 0, atol=1e-9
    )
    held = objective.at(objective.nominal(), SCORE, (objective.low, np.array([3, -1.0, 3, 3])))
    assert (held.x[1], held.gradient[3]) == pytest.approx((-1, 0))
