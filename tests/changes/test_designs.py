"""Plexes, ratios, factors and variables, against planted truth and plain least squares."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

N = 400
FEATURES = [f"P{number}_S1" for number in range(N)]
IS_PLANTED = np.arange(N) < 40


def table(values, samples):
    return pl.DataFrame({"feature": FEATURES} | dict(zip(samples, values.T, strict=True)))


def study(lab, values, sheet, dataset=(), measurements=(), **parameters):
    if values is not None:
        lab.write("sites.csv", table(values, sheet["sample"]))
    lab.write("samples.csv", pl.DataFrame(sheet))
    data = {"measurements": {"path": "sites*.csv", "scale": "log2", **dict(measurements)}, "samples": "samples.csv"}
    analyses = {"changes": {"kind": "differential", "dataset": "data", **parameters}}
    return {"name": "designs", "datasets": {"data": data | dict(dataset)}, "analyses": analyses}


def of(lab, contrast):
    rows = lab.sql("FROM latest.differential_sites WHERE contrast = ?", [contrast])
    return pl.DataFrame({"feature": FEATURES}).join(rows, "feature", maintain_order="left")


def assert_found(rows, is_true=IS_PLANTED):
    is_called = (rows["adj_p"] <= 0.05).fill_null(False).to_numpy()
    assert is_called[is_true].sum() >= 0.9 * is_true.sum() and is_called[~is_true].sum() <= 6


def noise(n_samples, seed=0):
    return np.random.default_rng(seed).normal(0, 0.25, (N, n_samples))


def test_each_file_is_a_plex_even_where_its_channels_repeat_names(lab):
    for seed, plex in enumerate("ABC"):
        values = 20 + 8 * noise(1, seed + 10) + noise(2, seed) + np.outer(IS_PLANTED, [0, 1.5])
        lab.write(f"run_{plex}_raw.csv", table(values, ["ctrl", "drug"])[seed * 3 :])
    given = {"measurements": {"path": "run_*.csv", "scale": "log2"}, "control": "ctrl"}
    analyses = {kind: {"kind": kind, "dataset": "data"} for kind in ("differential", "explore")}
    given = {"name": "plexes", "datasets": {"data": given}, "analyses": analyses}
    assert any("of the variance follows 'batch'" in note for note in lab.run(given).notes)
    assert lab.result("prepared_samples")["sample", "batch"].rows()[:2] == [("ctrl (A)", "A"), ("ctrl (B)", "B")]
    assert_found(of(lab, "drug"))
    batch, condition = lab.result("variance_shares").rows(named=True)
    assert (batch["share"] > 0.9, batch["corrected_share"] < 0.01, condition["is_flagged"]) == (True, True, False)
    first = lab.result("sample_components").filter(component=1)
    assert first["uncorrected_score"].abs().max() > 3 * first["score"].abs().max()
    for plex in "BC":
        (lab.folder / f"run_{plex}_raw.csv").write_bytes((lab.folder / "run_A_raw.csv").read_bytes())
    assert "Keep it in one file" in lab.fail(given)


def test_a_reference_channel_links_plexes_that_share_no_condition(lab):
    conditions = ["pool", *["ctrl"] * 3, "pool", *["drug"] * 3] * 2
    plexes = np.repeat(range(4), 4)
    values = 20 + 8 * noise(4, 1)[:, plexes] + noise(16) + np.outer(2.5 * IS_PLANTED, np.equal(conditions, "drug"))
    sheet = {"sample": [f"s{n:02}" for n in range(16)], "condition": conditions, "batch": plexes}
    assert "confounded with batch" in lab.fail(
        study(
            lab,
            values[:, 1:4].repeat(2, axis=1) + noise(6),
            {key: np.array(each)[[1, 2, 3, 5, 6, 7]] for key, each in sheet.items()},
            {"control": "ctrl"},
        )
    )
    for reference in ("pool", ["s00", "s04", "s08", "s12"]):
        lab.run(study(lab, values, sheet, {"control": "ctrl", "reference": reference}))
        assert lab.result("differential_contrasts")["contrast"].to_list() == ["drug"]
        assert_found(of(lab, "drug"))
    assert "have no `reference` channel" in lab.fail(study(lab, values, sheet, {"control": "ctrl", "reference": "s00"}))


def test_ratios_are_tested_against_no_change(lab):
    values = noise(8) + np.outer(IS_PLANTED, [1] * 4 + [0] * 4)
    sheet = {"sample": list("abcdefgh"), "condition": ["drug"] * 4 + ["idle"] * 4, "batch": [1, 2] * 4}
    assert "ratios: true" in lab.fail(study(lab, values, sheet))
    lab.run(study(lab, values, sheet, measurements={"ratios": True}))
    assert_allclose(of(lab, "drug")["log2_fc"], values[:, :4].mean(axis=1), atol=1e-9)
    assert_found(of(lab, "drug"))
    assert_found(of(lab, "idle"), IS_PLANTED & False)
    assert set(of(lab, "drug")["presence"]) == {"both"}


@pytest.mark.parametrize("has_condition", [True, False])
def test_two_factors_give_their_effects_and_their_interaction(lab, has_condition):
    genotype, drug = np.repeat(["WT", "KO"], 8), np.tile(np.repeat(["DMSO", "EGF"], 4), 2)
    values = 20 + noise(16) + np.outer(2 * IS_PLANTED, (genotype == "KO") & (drug == "EGF"))
    values += np.outer(IS_PLANTED[::-1], genotype == "KO")
    second = "condition" if has_condition else "drug"
    sheet = {"sample": [f"s{n:02}" for n in range(16)], "genotype": genotype, second: drug}
    lab.run(study(lab, values, sheet, {"normalize": "none"}, factors=["genotype", second]))
    wt, wt_egf, ko, ko_egf = values.reshape(N, 4, 4).mean(axis=2).T
    assert_allclose(of(lab, "KO x EGF")["log2_fc"], ko_egf - ko - wt_egf + wt, atol=1e-9)
    assert_allclose(of(lab, "KO vs WT")["log2_fc"], (ko + ko_egf - wt - wt_egf) / 2, atol=1e-9)
    assert_found(of(lab, "KO x EGF"))


def test_variables_of_a_cohort_get_the_slopes_of_least_squares(lab):
    rng = np.random.default_rng(3)
    age, is_smoker = rng.uniform(30, 80, 30).round(), rng.random(30) < 0.5
    values = 20 + noise(30) + np.outer(0.03 * IS_PLANTED, age)
    sheet = {
        "sample": [f"p{n:02}" for n in range(30)],
        "age": [None, *age[1:]],
        "smokes": np.where(is_smoker, "yes", "no"),
    }
    given = study(lab, values, sheet | {"condition": sheet["sample"]}, {"normalize": "none"}, effects=["age", "smokes"])
    assert any("samples with no 'age', left out: 1" in note for note in lab.run(given).notes)
    slopes = np.linalg.lstsq(np.column_stack([np.ones(30), age, is_smoker])[1:], values.T[1:])[0]
    assert_allclose(of(lab, "age")["log2_fc"], slopes[1], atol=1e-9)
    assert_allclose(of(lab, "smokes yes")["log2_fc"], slopes[2], atol=1e-9)
    assert_found(of(lab, "age"))
    assert_found(of(lab, "smokes yes"), IS_PLANTED & False)


def test_each_drug_gets_one_test_over_its_doses(lab):
    conditions = np.repeat(["DMSO", *(f"{drug} {dose} nM" for drug in "AB" for dose in (1, 10, 100))], 2)
    values = 20 + noise(14) + np.outer(IS_PLANTED, np.repeat([0, 0.5, 1, 2, 0, 0, 0], 2))
    lab.run(study(lab, values, {"sample": list("abcdefghijklmn"), "condition": conditions}, {"control": "DMSO"}))
    tests = pl.DataFrame({"feature": FEATURES}).join(
        lab.result("differential_series"), "feature", maintain_order="left"
    )
    assert_found(tests.filter(series="A"))
    assert 0.02 < (tests.filter(series="B")["p"] < 0.05).mean() < 0.09
