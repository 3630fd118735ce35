import numpy as np
import pytest

from phosflow.models.changes.comparisons import Group, label_groups, plan_comparisons
from phosflow.models.changes.design import build_design
from phosflow.models.core.errors import ModelError


def references(groups, control, named=None):
    return {
        c.name: c.reference for c in plan_comparisons(label_groups([Group(*group) for group in groups]), control, named)
    }


def test_a_time_course_is_compared_with_the_control_at_its_time_else_at_baseline():
    groups = [("ctrl", 0), ("ctrl", 30), ("EGF", 5), ("EGF", 30)]
    assert references(groups, "ctrl") == {"EGF 5 min": "ctrl 0 min", "EGF 30 min": "ctrl 30 min"}
    assert references([("ctrl", None), ("EGF", 0), ("EGF", 5)], "ctrl") == {
        "EGF 0 min": "ctrl",
        "EGF 5 min": "ctrl",
    }


def test_a_conditions_own_time_zero_stands_in_for_a_missing_baseline():
    course = [("EGF", 0), ("EGF", 5)]
    for groups, control in ((course, None), (course, "EGF"), ([*course, ("ctrl", 60)], "ctrl")):
        assert references(groups, control) == {"EGF 5 min": "EGF 0 min"}


def test_cell_lines_are_compared_with_their_own_controls():
    groups = [(condition, None, line) for line in "AB" for condition in ("ctrl", "x", "y")]
    found = references(groups, "ctrl", {"x_vs_y": {"x": 1, "y": -1}, "lines": {"A x": 1, "B x": -1}})
    assert found == {
        **{f"{line} {drug}": f"{line} ctrl" for line in "AB" for drug in "xy"},
        "A x_vs_y": "A y",
        "B x_vs_y": "B y",
        "lines": "B x",
    }


@pytest.mark.parametrize(
    ("control", "named", "message"),
    [
        ("Ctrl", None, "Use one of: ctrl"),
        (None, None, "Set `control`"),
        ("ctrl", {"c": {"drug": 1, "ctrl": -2}}, "sum to zero"),
        ("ctrl", {"c": {"drgu": 1, "ctrl": -1}}, "Use one of: drug"),
        ("ctrl", {"drug": {"drug": 1, "ctrl": -1}}, "Two contrasts"),
    ],
)
def test_comparisons_that_cannot_be_made_are_refused(control, named, message):
    with pytest.raises(ModelError, match=message):
        references([("ctrl",), ("drug",)], control, named)


GROUPS = [Group(condition) for condition in "ccaabb"]


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ({"sex": list("mfmfmf"), "batch": list("111122")}, r"with batch: .* effect of b from that of batch"),
        ({"dose": [0.0, 0, 1, 1, 5, 5]}, "with dose: .* effect of a, b from"),
        ({"u": [0.0, 1, 1, 2, 0, 1], "v": list("010101")}, "with u and v: .* effect of a from"),
    ],
)
def test_confounding_is_refused_by_name(covariates, message):
    with pytest.raises(ModelError, match=message):
        build_design(
            GROUPS, plan_comparisons(label_groups(GROUPS), "c"), {k: np.array(v) for k, v in covariates.items()}
        )


def test_covariates_that_repeat_each_other_or_the_cell_line_are_harmless():
    groups = [Group(condition, None, line) for line in "AB" for condition in "ccdd"]
    covariates = {"batch": np.repeat(["1", "2"], 4), "day": np.repeat([1.0, 8.0], 4), "kit": np.ones(8)}
    assert build_design(groups, plan_comparisons(label_groups(groups), "c"), covariates).contrasts.shape == (8, 2)
