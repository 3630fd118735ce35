"""What was read reaches the analyses with its meaning, and a lab's own expectations hold it to their standard."""

import json
import os

import polars as pl
import pytest

from phosflow.schemas import kinds
from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.commands.drafting.study import draft_study
from phosflow.tasks.commands.exports.graphs import graph_of, write_cytoscape, write_graphml
from phosflow.tasks.commands.exports.suites import write_suites
from phosflow.tasks.ingest.validation.expectations import (
    IS_NULL,
    NOT_NULL,
    Check,
    between,
    load_expectations,
    run_check,
    unique,
)

MATRIX = "feature,a,b\nK_S1,20,21\nK_S2,22,\nK_S3,23,24\n"
ENOUGH = {
    "table": "measured_samples",
    "type": "expect_column_values_to_be_between",
    "kwargs": {"column": "n_values", "min_value": 3},
}


def study(lab, **expectations):
    lab.write("m.csv", MATRIX)
    return {
        "name": "s",
        "datasets": {"d": {"measurements": {"path": "m.csv", "scale": "log2"}}},
        "expectations": expectations,
    }


def test_raw_signals_are_compared_within_their_plate_and_duration(lab):
    doses = [0, 0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
    rows = [
        (plate, hours, agent if dose else "DMSO", dose, gain / (1 + dose / half))
        for plate, hours, agent, gain, half in (
            ("p", 72, "x", 1000, 0.1),
            ("q", 72, "y", 5000, 0.1),
            ("r", 24, "x", 1000, 2),
        )
        for dose in doses
    ]
    lab.write(
        "v.csv",
        pl.DataFrame(
            rows,
            ["plate", "hours", "agent", "dose_um", "viability"],
            orient="row",
            strict=False,
            infer_schema_length=None,
        ),
    )
    fit = {"kind": "dose_response", "dataset": "d"}
    definition = {
        "name": "s",
        "datasets": {"d": {"viability": {"path": "v.csv", "scale": "raw"}}},
        "analyses": {"fit": fit},
    }
    assert "Choose one with `hours`" in lab.fail(definition)
    fit["hours"] = 72
    lab.run(definition)
    assert lab.result("dose_response_fits")["ic50_um"].to_list() == pytest.approx([0.1, 0.1], rel=0.02)


def test_infinite_changes_are_sites_that_appear_or_disappear(lab):
    changes = [*(f"B_S{i},x,{i / 5 - 1}" for i in range(1, 10)), *(f"A_S{i},x,-Inf" for i in range(1, 6))]
    lab.write("c.csv", "\n".join(["Protein,Label,log2FC", *changes]))
    lab.write("p.csv", "enzyme,site\n" + "".join(f"K,A_S{i}\n" for i in range(1, 6)))
    analyses = {"k": {"kind": "kinase_activity", "contrasts": "d", "prior": "p"}}
    lab.run({"name": "s", "datasets": {"d": {"contrasts": "c.csv"}}, "priors": {"p": "p.csv"}, "analyses": analyses})
    assert lab.count("latest.contrasts WHERE isinf(log2_fc)") == 5
    assert -10 < lab.result("kinase_activities")["score"].item() < -1


def test_a_sheet_may_list_more_samples_and_spell_them_in_another_unicode_form(lab):
    definition = study(lab)
    lab.write("m.csv", MATRIX.replace(",a,b", ",1 \N{MICRO SIGN}M,e\N{COMBINING ACUTE ACCENT}"))
    lab.write("s.csv", "sample,condition\n1 \N{GREEK SMALL LETTER MU}M,x\né,0 \N{MICRO SIGN}M\nunmeasured,z\n")
    definition["datasets"]["d"] |= {"samples": "s.csv", "control": "0 \N{GREEK SMALL LETTER MU}M"}
    assert "'unmeasured' is not in m.csv" in " ".join(lab.run(definition).notes)
    assert lab.result("prepared_samples")["sample"].to_list() == ["1 \N{MICRO SIGN}M", "é"]
    done = lab.command("sql", "SELECT 'TGF-β'", PYTHONIOENCODING="cp1252")
    assert done.stdout.endswith("TGF-β\n")


def test_a_labs_expectation_rejects_or_warns_and_is_checked_again_when_edited(lab):
    shown = lab.fail(study(lab, enough=ENOUGH | {"remedy": "Inject it again."}))
    assert (
        "m.csv, column 'b': The sample 'b' has n_values 2, which fails the expectation 'enough' (min_value 3). Inject it again."
        in shown
    )
    mean = {
        "table": "measurements",
        "type": "expect_column_mean_to_be_between",
        "kwargs": {"column": "value", "max_value": 5},
        "severity": "warning",
    }
    low = mean | {"type": "expect_column_values_to_be_between", "kwargs": {"column": "value", "max_value": 23.5}}
    lab.run(study(lab, mean=mean, low=low))
    found = lab.sql(
        "SELECT row_number, column_name, message FROM latest.validation_results WHERE NOT is_passed ORDER BY check_name"
    )
    assert found.row(0)[:2] == (4, "b")
    assert found[1, "message"].startswith("value gives 22.0")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": "viability", "kwargs": {}}, "nothing would be checked"),
        ({"kwargs": {"column": "n_value"}}, "Did you mean 'n_values'"),
        ({"kwargs": {"column": "n_values", "row_condition": "1"}}, "run as code"),
        ({"type": "expect_column_values_to_be_nice"}, "'enough' is not valid"),
    ],
)
def test_a_faulty_expectation_is_named(lab, change, message):
    assert message in lab.fail(study(lab, enough=ENOUGH | change))


def test_an_exported_suite_runs_in_great_expectations_alone(lab):
    write_suites(lab.write("study.yaml", study(lab, enough=ENOUGH)), lab.folder)
    from great_expectations import ExpectationSuite

    suite = ExpectationSuite(**json.loads((lab.folder / "samples.json").read_text()))
    for names, is_sound in ((["a", "b"], True), (["a", "a"], False)):
        frame = pl.DataFrame({"sample": names, "condition": "x", "time_min": 1.0}).to_pandas()
        assert load_expectations().get_batch({"dataframe": frame}).validate(suite).success == is_sound
    assert json.loads((lab.folder / "measured_samples.json").read_text())["expectations"][0]["kwargs"]["min_value"] == 3


@pytest.mark.parametrize(
    ("expected", "fault"),
    [(("x", between(0, None)), -1), (("x", NOT_NULL), None), (("x", IS_NULL), 1), (unique(("x",)), 15_001)],
)
def test_one_fault_in_a_long_table_is_found_and_placed(expected, fault):
    values = [None if expected[1] == IS_NULL else index for index in range(20_000)]
    values[15_000] = fault
    rows = pl.DataFrame({"x": values}).with_row_index("row")
    assert run_check(Check("c", rows, *expected, lambda _: ("", "")))[0]["row_number"] == 15_000


def test_a_network_export_has_no_nulls_and_no_direction_that_was_not_found(tmp_path):
    graph = graph_of(
        pl.DataFrame({"source": ["a", "b"], "target": "c", "sign": [1, None], "is_directed": [True, False]}), None
    )
    write_cytoscape(graph, tmp_path / "n.cyjs")
    first, second = (each["data"] for each in json.loads((tmp_path / "n.cyjs").read_text())["elements"]["edges"])
    assert (first["sign"], first["directed"], "sign" in second, second["directed"]) == (1, True, False, False)
    write_graphml(graph, tmp_path / "n.graphml")
    written = (tmp_path / "n.graphml").read_text()
    assert '<edge source="a" target="c">' in written
    assert '<edge source="b" target="c" directed="false">' in written


def test_init_expands_a_pattern_and_reaches_another_drive(lab, monkeypatch):
    def other_drive(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    data = lab.write("m.csv", MATRIX)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", other_drive)
        draft_study([lab.folder / "*.csv"], lab.folder / "draft")
    assert data.as_posix() in (lab.folder / "draft/study.yaml").read_text()


def test_without_the_ode_libraries_a_model_says_why(lab, monkeypatch):
    monkeypatch.setattr(kinds, "find_spec", lambda name: name != "roadrunner")
    assert "need libroadrunner" in lab.fail({"name": "s", "ode_models": {"m": "builtin:egf_mapk"}})
    monkeypatch.setitem(kinds.ODE_LIBRARIES, "absent_solver", "absent-solver")
    with pytest.raises(PhosflowError, match="The other analyses still work"):
        kinds.load("absent_solver:run")
