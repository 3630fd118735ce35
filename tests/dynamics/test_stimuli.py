"""A resting model meets its stimulus, whatever the solver and the output times."""

import numpy as np
import pytest

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.knockouts import knock_out, removable
from phosflow.models.dynamics.model import load_model
from phosflow.models.dynamics.runs import Runs
from phosflow.models.dynamics.simulation import Experiment, simulate

ROOT_PI = np.sqrt(np.pi)
PULSES = {
    "piecewise(1, (time >= 20 && time <= 22) || (time > 50 && time < 50.001), 0)": 2.001,
    "piecewise(1, time - 70 * floor(time / 70) < 0.01, 0)": 0.09,
    "floor(time / 301) - floor(time / 301.5)": 0.5,
    "piecewise(1, abs(time - 333.3) < 0.002, 0)": 0.004,
    "piecewise(1, sin(time / 50) > 0.999999, 0)": 200 * np.arccos(0.999999),
    "max(0, 1 - 10 * abs(time - 77))": 0.1,
    "exp(-((time - 100) / 2)^2)": 2 * ROOT_PI,
    "exp(-((time - 412.3) / 0.001)^2)": 0.001 * ROOT_PI,
    "(time - 200)^2 * exp(-(time - 200)^2)": ROOT_PI / 2,
    "tanh(50 * (time - 90)) - tanh(50 * (time - 90.5))": 1,
    "piecewise(0, time < 30, 0, time > 30.001, sin(1000 * pi * (time - 30)))": 0.002 / np.pi,
    "ruled": 0.1,
    "box(time, 123, 0.05)": 0.05,
    "box(clock, 250, 0.1)": 0.05,
    "exp(-(clock - 500)^2)": ROOT_PI / 2,
}
HELPERS = """function box(t, a, w) piecewise(1, t > a && t < a + w, 0) end
function now(t, a) t == a end
late := time - 40; ruled := piecewise(1, late > 0 && late < 0.1, 0); clock' = 2; clock = 0; x = 0
"""


def final(model, runs=Runs(), **settings):  # noqa: B008
    return simulate(Experiment(model, 600, **settings), ["x"], runs).values[:, -1, 0]


@pytest.mark.parametrize("rate", PULSES)
def test_a_pulse_delivers_its_area(rate):
    model = load_model(f"{HELPERS}x' = {rate}")
    for solver, points in (("batched", 2), ("roadrunner", 2), ("roadrunner", 601)):
        assert final(model, solver=solver, points=points) == pytest.approx([PULSES[rate]], rel=1e-4), (solver, points)


@pytest.mark.parametrize("solver", ["batched", "roadrunner"])
def test_each_run_has_its_own_pulse(solver):
    model = load_model(f"{HELPERS}x' = box(time, a, w); a = 1; w = 1")
    runs = Runs(set={"a": [0, 300, 599.5, 700], "w": [0.01, 0.02, 1, 1]})
    assert final(model, runs, solver=solver) == pytest.approx([0.01, 0.02, 0.5, 0], rel=1e-4)


@pytest.mark.parametrize(
    ("events", "doses"),
    [
        ("at (time == 10): x = x + 1", 1),
        ("at (time == 10 || time / 60 == 0.7): x = x + 1", 2),
        ("at (late == 3.3 || now(time, 7) || clock == 33): x = x + 1", 3),
        ("go := time == 17; at (go): x = x + 1", 1),
        ("at (time > 10 && time < 10.001): x = x + 1", 1),
        ("at 5 after (time == 10): x = x + 1", 1),
        ("at (time - 70 * floor(time / 70) == 0): x = x + 1", 8),
        ("due = 7; at (time == due): x = x + 1, due = due + 100", 6),
        ("at (clock == 220): x = x + 1, clock = 0", 5),
        ("on = 1000; x' = 100 * box(time, on, 0.01); at (time > 30): on = time + 50", 1),
    ],
)
def test_an_event_fires_between_output_times(events, doses):
    model = load_model(HELPERS + events)
    for points in (2, 601):
        assert final(model, points=points) == pytest.approx([doses], rel=1e-4), points


def test_a_trigger_on_a_passing_value_is_refused():
    with pytest.raises(ModelError, match="trigger `x == 2`"):
        final(load_model("x' = x / 100; x = 1; at (x == 2): x = 0"))


@pytest.mark.parametrize("ligand", ["L = 1", "L := piecewise(1, time > 1, 0)"])
def test_without_its_ligand_an_output_is_silenced_only_if_it_has_no_basal_level(ligand):
    model = load_model(f"species $L, Y; {ligand}; -> Y; basal + L; Y -> ; Y; Y = basal; basal = 1")
    assert removable(model) == ["Y", "L"]
    for basal in (0, 1):
        found = knock_out(Experiment(model, 10, set={"basal": basal}), ["Y"], ["Y", "L"])
        assert found.is_silenced.tolist() == [True, not basal]
        assert found.is_unresponsive.tolist() == [False, bool(basal)]
