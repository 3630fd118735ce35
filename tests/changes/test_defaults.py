"""Planted truth, through a study with its default settings."""

import numpy as np
import polars as pl
import pytest

import phosflow
from support.phospho_study import FEATURES, baseline, study_of, write_wide

FOUR_EACH = {"condition": ["ctrl"] * 4 + ["drug"] * 4}
TYROSINES = [name.replace("_S", "_Y") for name in FEATURES]


def calls(lab):
    """For each feature, -1, 0 or 1."""
    rows = lab.sql("SELECT if(adj_p < 0.05, sign(log2_fc), 0) FROM latest.differential_sites ORDER BY feature")
    return rows.to_series().to_numpy()


def falling(n, size=1.5, loading=0.3, seed=0):
    values = baseline(8, seed) + np.random.default_rng(seed).normal(0, loading, 8)
    values[:n, 4:] -= size
    return values


def test_outcomes_counters_and_remarks_in_the_sheet_change_nothing(lab):
    lab.run(study_of(lab, falling(100), FOUR_EACH))
    plain = lab.result("differential_sites")
    extra = {"viability": [1.0, 0.98, 1.01, 0.99, 0.4, 0.41, 0.38, 0.4], "Run": range(8), "replicate": [1, 2, 3, 4] * 2, "injection": range(8), "remark": ["ok", None] * 4}  # fmt: skip
    summary = lab.run(study_of(lab, falling(100), FOUR_EACH | extra))
    assert lab.result("differential_sites").equals(plain)
    assert any("not adjusted for (see `covariates`): 5" in note for note in summary.notes)
    summary = lab.run(study_of(lab, falling(100), FOUR_EACH | extra, covariates=["viability"]))
    assert any("a covariate nearly follows" in note for note in summary.notes)
    assert (
        "nearly follows the condition"
        in phosflow.report("phospho", lab.folder / "r.html", warehouse=lab.warehouse).read_text()
    )


def test_a_listed_covariate_joins_the_batch_and_keeps_its_type(lab):
    sheet = FOUR_EACH | {"batch": list("ab") * 4, "patient_age": [31, 45, 45, 60, 31, 52, 60, 52]}
    lab.run(study_of(lab, baseline(8), sheet, covariates=["patient_age"]))
    assert lab.result("differential_fits")["covariates"].item() == "batch;patient_age"
    assert lab.count("latest.run_notes WHERE note LIKE '%patient_age%as a number'") == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"bio_rep": np.tile(np.repeat([1, 2, 3], 2), 2), "tech_rep": [1, 2] * 6},
        {"Biological Replicate": np.repeat(list("ABCDEF"), 2), "Technical replicate": ["a", "b"] * 6},
        {"replicate": np.tile(np.repeat([1, 2, 3], 2), 2), "Injection": [1, 2] * 6},
        {"Mouse ID": np.repeat(range(6), 2)},
    ],
)
def test_repeated_measures_of_one_sample_are_a_block_however_they_are_marked(lab, columns):
    blocks = np.repeat(range(6), 2)
    values, sheet = baseline(12) + baseline(6, seed=1)[:, blocks], {"condition": ["ctrl"] * 6 + ["drug"] * 6}
    lab.run(study_of(lab, values, sheet | {"block": blocks}))
    expected = lab.result("differential_sites")["p"].to_numpy()
    lab.run(study_of(lab, values, sheet | columns))
    assert lab.result("differential_sites")["p"].to_numpy() == pytest.approx(expected, rel=1e-5)


def test_injections_of_patients_who_were_sampled_twice_are_not_taken_for_samples(lab):
    rows = [
        (("ctrl", "drug")[patient // 4], time, patient, run)
        for patient in range(8)
        for time in (0, 60)
        for run in (1, 2)
    ]
    sheet = dict(zip(("condition", "time_min", "patient", "tech_rep"), zip(*rows, strict=True), strict=True))
    values = baseline(32, deviation=0.05) + baseline(16, 1).repeat(2, axis=1) + baseline(8, 2, 0.5).repeat(4, axis=1)
    named = {"both": {"drug 60 min": 1, "drug 0 min": -1, "ctrl 60 min": -1, "ctrl 0 min": 1}}
    lab.run(study_of(lab, values, sheet, contrasts=named))
    rates = lab.sql("SELECT avg((p < 0.05)::INT) FROM latest.differential_sites GROUP BY contrast").to_series()
    assert rates.is_between(0.025, 0.075).all(), rates


@pytest.mark.parametrize(("n", "size"), [(200, 1.5), (400, 1.5), (400, 0.8)])
def test_many_falling_sites_make_no_others_rise(lab, n, size):
    found = []
    for seed in range(3):
        lab.run(study_of(lab, falling(n, size, seed=seed), FOUR_EACH))
        found.append(calls(lab))
    found = np.array(found)
    assert (found[:, :n] == -1).mean() > 0.8
    assert np.count_nonzero(found[:, n:]) < 0.065 * np.count_nonzero(found)


def tyrosine_study(lab, values):
    study = study_of(lab, values, FOUR_EACH)
    write_wide(lab, "sites.csv", values, TYROSINES)
    return study


@pytest.mark.parametrize("n", [0, 750, 1000])
def test_most_phosphotyrosines_may_really_fall_and_loading_is_still_no_change(lab, n):
    lab.run(tyrosine_study(lab, falling(n, 2)))
    found = calls(lab)
    assert (found[:n] == -1).sum() >= 0.95 * n
    assert np.count_nonzero(found[n:]) <= 0.05 * n + 2
    assert lab.result("preparations")["normalization"].item() == "replicates"


def test_proteins_tell_the_loading_of_a_phosphotyrosine_enrichment(lab):
    loading = np.repeat([0, -1.0], 4)
    study = tyrosine_study(lab, falling(1000, 2, loading=0) + loading)
    names = [name.removesuffix("_S1") for name in FEATURES]
    study["datasets"]["data"]["proteins"] = write_wide(lab, "proteins.csv", baseline(8, 1) + loading, names)
    lab.run(study)
    assert lab.result("differential_sites")["log2_fc"].median() == pytest.approx(-2, abs=0.06)


def test_a_shift_that_may_be_biology_is_among_the_reports_doubts(lab):
    lab.run(study_of(lab, falling(1000), FOUR_EACH))
    page = phosflow.report("phospho", lab.folder / "r.html", warehouse=lab.warehouse).read_text()
    assert "difference in the whole signal between drug and ctrl" in page


def test_many_comparisons_do_not_add_up_to_many_changed_features(lab):
    values = baseline(123)
    values[:100, 3:] += np.random.default_rng(1).normal(0, 1, (100, 60)).repeat(2, axis=1)
    values[100:110, :3], values[100:110, 3:] = (
        np.nan,
        values[100:110, 3:] - values[100:110, 3:].mean(axis=1, keepdims=True) + 27,
    )
    lab.run(
        study_of(
            lab, np.where(values < 18, np.nan, values), {"condition": ["ctrl"] * 3 + [f"d{i // 2}" for i in range(120)]}
        )
    )
    changed = lab.result("differential_features")["is_changed"]
    assert (changed[:100].sum() > 93, changed[100:110].all(), changed[110:].sum() < 12) == (True, True, True)


@pytest.mark.parametrize("features", [FEATURES, TYROSINES], ids=["serines", "tyrosines"])
def test_a_shift_of_all_sites_is_kinase_activity_only_where_it_is_real(lab, features):
    study = study_of(lab, falling(1000, 0.5, loading=0), FOUR_EACH, normalize="none")
    write_wide(lab, "sites.csv", falling(1000, 0.5, loading=0), features)
    lab.write("prior.csv", pl.DataFrame({"enzyme": [f"K{i % 50}" for i in range(1000)], "site": features}))
    study["analyses"]["kinases"] = {"kind": "kinase_activity", "contrasts": "changes", "prior": "p"}
    lab.run(study | {"priors": {"p": "prior.csv"}})
    assert lab.count("latest.kinase_activities WHERE adj_p < 0.05") == (50 if features is TYROSINES else 0)
