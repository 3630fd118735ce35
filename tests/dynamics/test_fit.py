"""Fits of a model to a dataset, and what is predicted from them."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import phosflow
from phosflow.tasks.commands.exports import export
from phosflow.tasks.report import write_report
from support.planted_pathway import FIT, TIMES, TRUTH, courses, study


def rows(lab, table, analysis):
    return lab.result(table).filter(analysis=analysis)


def notes(lab, analysis):
    return " ".join(rows(lab, "run_notes", analysis)["note"])


@pytest.fixture(scope="module")
def fitted(module_lab):
    model = {"model": "best", "duration": 16, "points": 33, "set": {"L": 2}}
    module_lab.run_frames(
        study(
            module_lab.folder,
            best=FIT | {"profile": True},
            once=FIT | {"starts": 1},
            course=model | {"kind": "simulate"},
            removals=model | {"kind": "knockouts", "outputs": ["Y"], "feature": "auc:Y", "species": ["R"]},
            drugs=model
            | {
                "kind": "virtual_drugs",
                "outputs": ["Y"],
                "feature": "auc:Y",
                "drugs": {"d": {"inhibits": ["k_cat"], "doses": [10]}},
            },
        )
    )
    return module_lab


def test_planted_constants_are_found_and_an_idle_one_is_not_identified(fitted):
    found = {row["parameter"]: row for row in rows(fitted, "fitted_parameters", "best").to_dicts()}
    for name, truth in (TRUTH | {"noise_REC_Y1": 0.1, "scale_SUB_S2": 2e6}).items():
        assert truth / 2 < found[name]["low"] < found[name]["value"] < found[name]["high"] < truth * 2, name
    assert sum(found[name]["low"] < truth < found[name]["high"] for name, truth in TRUTH.items()) >= 4
    assert (found["k_side"]["low"], found["k_side"]["high"], found["k_side"]["is_identified"]) == (None, None, False)
    fit = rows(fitted, "ode_fits", "best").row(0, named=True)
    assert (fit["is_adequate"], fit["n_converged"] > 1, fit["n_measurements"]) == (True, True, 126)
    assert "warning" not in notes(fitted, "best")
    assert "only one start reached the best value" in notes(fitted, "once")


def test_an_interval_ends_where_the_likelihood_has_fallen_by_the_threshold(fitted):
    """For a noise level that is known in closed form: n (log t + (1 / t^2 - 1) / 2), if the curves do not move."""
    noise = rows(fitted, "fitted_parameters", "best").filter(parameter="noise_REC_Y1").row(0, named=True)
    for end in ("low", "high"):
        ratio = noise[end] / noise["value"]
        assert 63 * (np.log(ratio) + (ratio**-2 - 1) / 2) == pytest.approx(1.92, abs=0.08)


def test_the_stored_curves_pass_through_the_fitted_values(fitted):
    residuals, key = rows(fitted, "fit_residuals", "best"), ["observable", "experiment", "time"]
    both = residuals.join(rows(fitted, "fitted_trajectories", "best"), key)
    assert both.height == residuals.height
    np.testing.assert_allclose(both["value"], both["fitted"], rtol=1e-6)
    np.testing.assert_allclose(both["residual"], np.log(both["measured"] / both["fitted"]) / both["noise"], atol=1e-9)


def test_a_prediction_follows_the_fit_and_is_wide_where_the_data_say_nothing(fitted):
    course = rows(fitted, "trajectories", "course").filter(pl.col("time").is_in([float(each) for each in TIMES]))
    measured, idle = course.filter(species="Sp").sort("time"), course.filter(species="Y", time=16)
    np.testing.assert_allclose(measured["value"], courses(2, 0)[1], atol=0.06)
    assert 0 < (measured["value_high"] - measured["value_low"]).max() < 0.2
    assert idle["value_high"].item() - idle["value_low"].item() > 0.8
    removal = rows(fitted, "knockout_effects", "removals")
    assert removal["percent_change_low", "percent_change_high"].row(0) == pytest.approx((-100, -100))
    drug = rows(fitted, "drug_effects", "drugs").filter(drug="d")
    assert drug["inhibition_high"].item() - drug["inhibition_low"].item() > 0.3


def test_the_report_says_what_the_data_leave_open(fitted):
    page = write_report(fitted.warehouse, "planted", fitted.folder / "report.html").read_text(encoding="utf-8")
    for said in ("The data do not identify k_side", "Only one start reached the best value", "A band spans the fits"):
        assert said in page


def test_an_exported_problem_gives_the_same_likelihood(fitted, lab):
    export(fitted.warehouse, "best", lab.folder / "out", "petab")
    lab.run({"name": "again", "analyses": {"a": {"kind": "fit", "petab": "out/problem.yaml", "starts": 0}}})
    assert lab.result("ode_fits")["objective"].item() == pytest.approx(
        rows(fitted, "ode_fits", "best")["objective"].item()
    )


def test_the_number_of_threads_changes_nothing(lab, monkeypatch):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("PHOSFLOW_THREADS", threads)
        content = study(lab.folder, a=FIT | {"profile": ["k_on"]})
        phosflow.run(content, warehouse=lab.folder / f"{threads}.duckdb", direct=True)
        queries = ("FROM start_parameters ORDER BY ALL", "FROM parameter_profiles ORDER BY ALL")
        results.append([phosflow.sql(query, warehouse=lab.folder / f"{threads}.duckdb").rows() for query in queries])
    assert results[0] == results[1]


def test_a_washout_after_equilibration_is_followed_and_exported(lab):
    washed = partial(courses, washed_at=3)
    lab.run_frames(study(lab.folder, noise=0.01, signal=washed, end_min=3, a=FIT | {"equilibrate": True}))
    found, objective = (
        dict(lab.result("fitted_parameters")["parameter", "value"].rows()),
        lab.result("ode_fits")["objective"].item(),
    )
    assert {name: found[name] for name in TRUTH} == pytest.approx(TRUTH, rel=0.05)
    export(lab.warehouse, "a", lab.folder / "washout.yaml")
    lab.run({"name": "again", "analyses": {"b": {"kind": "fit", "petab": "washout.yaml", "starts": 0}}})
    assert rows(lab, "ode_fits", "b")["objective"].item() == pytest.approx(objective)


@pytest.mark.parametrize(
    ("signal", "said"),
    [
        (lambda *_: np.ones((2, len(TIMES))), "no better than a flat line"),
        (lambda *doses: courses(*doses) * np.exp(-np.array(TIMES) / 4), "by more than their noise"),
    ],
)
def test_data_that_the_model_cannot_describe_are_called_so(lab, signal, said):
    lab.run_frames(study(lab.folder, signal=signal, batches=0.3, a=FIT))
    assert (lab.result("ode_fits")["is_adequate"].item(), said in notes(lab, "a")) == (False, True)


def test_a_wrong_name_is_refused_and_an_unmapped_agent_is_counted(lab):
    wrong = {
        "feature": {"features": {"REC_Y2": "Ra"}},
        "output": {"features": {"REC_Y1": "Raa"}},
        "constant": {"estimate": ["k_of"]},
        "agent": {"agents": {"Ligand": {"sets": "L"}}},
        "interval": {"profile": ["k_onn"]},
    }
    partly = FIT | {"agents": {"ligand": {"sets": "L"}}, "starts": 0}
    with pytest.raises(phosflow.PhosflowError) as raised:
        lab.run_frames(study(lab.folder, partly=partly, **{name: FIT | each for name, each in wrong.items()}))
    for meant in ("REC_Y1", "Ra", "k_off", "ligand", "k_on"):
        assert f"Did you mean {meant!r}" in str(raised.value)
    assert set(lab.result("fit_residuals")["experiment"]) == {"low", "high"}
    assert "an agent that is not in `agents`" in notes(lab, "partly")
