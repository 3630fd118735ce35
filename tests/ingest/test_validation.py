import pytest

import phosflow
from support.small_study import MEASUREMENTS, SAMPLES, TREATMENTS, dataset, statuses, study

FAILED = "SELECT * FROM validation_results WHERE NOT is_passed AND severity = ?"
LONG = "feature,sample,value\na,s1,1\nb,s1,2\na,s1,3\n"


@pytest.mark.parametrize(
    ("role", "content", "row", "column", "message"),
    [
        ("measurements", MEASUREMENTS.replace("SEPT2", "007"), 2, "feature", "'007' is repeated, in rows 2, 4"),
        ("measurements", MEASUREMENTS.replace("s2", "s1"), 1, "s1", "sample 's1' is repeated"),
        ("measurements", LONG, 2, "feature", "feature 'a' with sample 's1' is repeated"),
        ("measurements", MEASUREMENTS.replace("6.25", "low"), 3, "s5", "'low' is text"),
        ("measurements", MEASUREMENTS.replace("6.25", "-Inf"), 3, "s5", "infinite"),
        ("measurements", MEASUREMENTS.replace("SEPT2", ""), 4, "feature", "feature is empty"),
        ("measurements", MEASUREMENTS + "Total,1,2,3,4,5,6\n", 6, "feature", "looks like a summary"),
        ("treatments", TREATMENTS + "c6,DrugA,1\n", 7, "agent", "'DrugA' is also spelled 'drugA'"),
        ("samples", SAMPLES + "s1,c9\n", 2, "sample", "'s1' is repeated"),
        ("samples", SAMPLES.replace("c3", ""), 4, "condition", "condition is empty"),
        ("samples", SAMPLES.replace("condition", "condition,time_h"), 1, "time_h", "looks like `time_min`"),
        ("treatments", TREATMENTS + "c2,drugA,3\n", 2, "condition", "condition 'c2' with agent 'drugA' is repeated"),
        ("treatments", TREATMENTS.replace("c5,drugA,2", "c5,drugA,2 uM"), 6, "dose", "'2 uM' is text"),
        ("treatments", TREATMENTS.replace("c5", "C5"), 6, "condition", "has the condition 'C5'"),
        ("treatments", "condition,agent,start_min,end_min\nc1,X,5,5\n", 2, "end_min", "would never act"),
        ("viability", "condition,viability\nc1,dead\nc2,1\n", 2, "viability", "'dead' is text"),
        ("viability", "condition,viability\nc1,-2\n", 2, "viability", "far below zero"),
        ("viability", "agent,dose_nm,viability\nX,1,1\n", 1, "dose_nm", "looks like `dose_um`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_names_file_row_column_and_remedy(lab, role, content, row, column, message):
    shown = lab.fail(study(lab, **{role: content}))
    finding = lab.sql(FAILED, ["error"]).row(0, named=True)
    assert (finding["file_name"], finding["row_number"], finding["column_name"]) == (f"{role}.csv", row, column)
    assert message in finding["message"]
    assert f"{role}.csv, row {row}, column {column!r}: {finding['message']} {finding['remedy']}" in shown
    assert lab.count("latest.measurements") == lab.count("runs") == 0


def test_a_mistyped_sample_is_named_on_both_sides(lab):
    shown = lab.fail(study(lab, samples=SAMPLES.replace("s4,", "S4,")))
    assert "measurements.csv, row 1, column 's4': The sample 's4' is not in samples.csv. Did you mean 'S4'?" in shown
    assert "samples.csv, row 5, column 'sample': The sample 'S4' is not in measurements.csv." in shown


def test_the_control_must_exist(lab):
    definition = study(lab)
    definition["datasets"]["d"]["control"] = "C1"
    assert "The control 'C1' is not a condition of the dataset. Did you mean 'c1'?" in lab.fail(definition)


def test_the_scale_is_checked_or_asked_for(lab):
    definition = study(lab)
    definition["datasets"]["d"]["measurements"]["scale"] = "linear"
    assert "row 4, column 's2': -1.5 is negative, on a linear scale" in lab.fail(definition)
    definition["datasets"]["d"]["measurements"] = "measurements.csv"
    assert "does not show what scale" in lab.fail(definition)
    lab.write("measurements.csv", MEASUREMENTS.replace("-1.5", "20000"))
    assert "taken as linear" in " ".join(lab.run(definition).notes)


@pytest.mark.parametrize(
    ("replaced", "check"),
    [
        ({"measurements": MEASUREMENTS + "flat,1,1,1,1,1,1\n"}, "measurements.feature_varies"),
        (
            {"measurements": MEASUREMENTS + "".join(f"x{i},{i},2.5,3,4,5,\n" for i in range(5))},
            "measurements.sample_is_mostly_measured",
        ),
        ({"measurements": MEASUREMENTS.replace("SEPT2", "2-Sep")}, "features.feature_is_no_date"),
        ({"samples": SAMPLES + "s7,c6\n"}, "samples_are_in_the_data"),
        ({"measurements": MEASUREMENTS.replace("7.25", "72500")}, "measurements.values_fit_scale"),
        ({"viability": "condition,viability\nc1,85\nc2,40\n"}, "viability.values_fit_scale"),
        ({"treatments": TREATMENTS + "c3,twin,1\nc4,twin,1\n"}, "cues_can_be_told_apart"),
        (
            {"samples": "sample,condition,batch\n" + "".join(f"s{i},c{i},{i < 5}\n" for i in range(1, 7))},
            "cues_span_batches",
        ),
    ],
)
def test_a_warning_is_stored_and_shown_and_stops_nothing(lab, replaced, check):
    summary = lab.run(study(lab, **replaced))
    [finding] = lab.sql(FAILED.replace("FROM ", "FROM latest."), ["warning"]).to_dicts()
    assert (finding["check_name"], finding["dataset"]) == (check, "d")
    assert finding["expectation"].startswith("expect_column_values")
    assert finding["message"] in " ".join(summary.notes)
    assert summary["net"].status == "computed"


def test_a_rejection_keeps_the_earlier_version_and_spares_other_datasets(lab):
    definition = study(lab)
    lab.run(definition)
    before = lab.sql("SELECT * FROM latest.measurements WHERE dataset = 'd' ORDER BY ALL")
    lab.write("measurements.csv", MEASUREMENTS.replace("6.25", "oops"))
    definition["datasets"] |= {
        "absent": {"contrasts": "nowhere.csv"},
        "e": dataset(lab, "e_", measurements=MEASUREMENTS.replace("6.25", "6")),
    }
    definition["analyses"]["other"] = {"kind": "network", "method": "dionesus", "dataset": "e"}
    with pytest.raises(phosflow.RunError, match=r"nowhere\.csv: there is no such file") as raised:
        lab.run(definition)
    assert statuses(raised.value.summary) == {
        "d": "rejected",
        "absent": "rejected",
        "e": "ingested",
        "net": "reused",
        "other": "computed",
    }
    assert lab.sql("SELECT * FROM latest.measurements WHERE dataset = 'd' ORDER BY ALL").equals(before)
    n_findings = lab.count("validation_results")
    assert "'oops' is text" in lab.fail(definition)
    assert lab.count("validation_results") == n_findings


def test_a_model_with_an_infinite_species_is_rejected(lab):
    lab.write("m.ant", "A -> ; k * A; A = inf; k = 1")
    assert "'A' starts at an infinite value" in lab.fail({"name": "s", "ode_models": {"m": "m.ant"}})
