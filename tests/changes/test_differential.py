import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from support.phospho_study import FEATURES, baseline, inhibitor_study, study_of, write_wide
from support.shared_studies import shared_study

THREE_EACH = {"condition": ["ctrl"] * 3 + ["drug"] * 3}


def changes(lab):
    return lab.sql("SELECT * FROM latest.differential_sites ORDER BY feature, contrast")


def notes(summary):
    return "\n".join(summary.notes)


def test_the_replicates_study_equals_limma(lab, shared):
    lab.run(shared_study(shared / "studies/replicates/study.yaml", differential={"variance": "limma"}))
    expected = pl.read_parquet(shared / "studies/replicates/expected_limma.parquet")
    ours = lab.sql("FROM differential_sites")
    both = ours.join(expected, ["feature", "condition"])
    assert (ours.height, both.height) == (22_000, 21_328)
    assert ours["log2_fc"].null_count() == ours["t"].null_count() == ours["adj_p"].null_count() == 672
    for column in ("log2_fc", "t", "p"):
        assert_allclose(both[column], both[f"{column}_right"], rtol=2e-3, atol=2e-3)
    assert lab.count("gmm_scores WHERE method = 'mixture'") > 2000


@pytest.mark.parametrize("name", ["insulin", "astrocyte"])
def test_real_data_gives_limmas_changes_and_variances_with_its_variance(lab, shared, name):
    folder = shared / "data/mcf7_inhibitors/limma"
    sheet = pl.read_csv(folder / f"{name}_design.tsv", separator="\t").select("block", sample="run")
    word = pl.col("sample").str.split("_").list
    if name == "insulin":
        sheet = sheet.with_columns(cell_line=word.get(0), condition=word.get(1))
        scale, control, to_log2 = "log2", "Control", 1
    else:
        sheet = sheet.with_columns(condition=word.get(0), batch=word.get(1))
        scale, control, to_log2 = "linear", "whole", np.log2(10)
    lab.write("samples.csv", sheet)
    lab.write("values.parquet", pl.read_parquet(folder / f"{name}_input.parquet").rename({"id": "feature"}))
    dataset = {"measurements": {"path": "values.parquet", "scale": scale}, "samples": "samples.csv"}
    analysis = {"kind": "differential", "dataset": "data", "normalize": "quantile", "variance": "limma"}
    lab.run({"name": name, "datasets": {"data": dataset | {"control": control}}, "analyses": {"changes": analysis}})

    found = changes(lab).drop_nulls("log2_fc")
    limma = pl.read_parquet(folder / f"{name}_fit.parquet")
    both = found.filter(contrast=found["contrast"].min()).join(limma, left_on="feature", right_on="id")
    assert both.height > 800
    assert_allclose(both["log2_fc"], both.select("^logfc:.*$")[:, 0] * to_log2, atol=1e-8)
    expected = pl.read_csv(folder / "scalars.tsv", separator="\t").filter(dataset=name).row(0)[1:]
    fit = lab.sql("SELECT block_correlation, prior_df, prior_variance FROM latest.differential_fits").row(0)
    assert_allclose(fit, np.multiply(expected, [1, 1, to_log2**2]), rtol=1e-7)


def test_a_paired_design_with_numbered_donors_gives_uniform_nulls_and_holds_the_fdr(lab):
    donors = np.tile(np.arange(1, 6), 2)
    values = baseline(10) + np.random.default_rng(1).normal(size=(1000, 6))[:, donors] + np.arange(10) / 5
    values[:100, 5:] += 1.5
    values[100:200, 5:] -= 1.5
    values[np.random.default_rng(2).random(values.shape) < 0.1] = np.nan
    sheet = {"condition": ["ctrl"] * 5 + ["drug"] * 5, "Donor ID": donors, "file": list("abcdefghij")}
    said = notes(lab.run(study_of(lab, values, sheet)))
    found = changes(lab)

    assert (
        "'Donor ID', as a category with 5 levels" in said and "not adjusted for (see `covariates`): 1 ('file')" in said
    )
    assert stats.kstest(found["p"][200:].drop_nulls(), "uniform").pvalue > 0.01
    called = (found["adj_p"] < 0.05).fill_null(False)
    assert called[:200].mean() > 0.9 and called[200:].sum() / called.sum() < 0.08
    assert set(found["variance_source"]) == {"biological"}


def test_a_numeric_covariate_is_recognised_and_can_be_overruled(lab):
    age = np.array([31, 44, 52, 47, 60, 68])
    study = study_of(lab, baseline(6) + 0.1 * age, THREE_EACH | {"age": age}, normalize="none", covariates=["age"])
    assert "'age', as a number" in notes(lab.run(study))
    assert abs(changes(lab)["log2_fc"].mean()) < 0.05
    study["analyses"]["changes"]["covariates"] = []
    lab.run(study)
    assert changes(lab)["log2_fc"].mean() == pytest.approx(1.6, abs=0.05)
    study["analyses"]["changes"] |= {"covariates": ["age"], "covariate_types": {"age": "category"}}
    assert "confounded with age" in lab.fail(study)


@pytest.mark.parametrize(
    ("sheet", "parameters", "message"),
    [
        ({"batch": list("aaabbb")}, {}, "confounded with batch: the samples cannot tell the effect of drug"),
        ({"donor": ["a", "b", None] * 2}, {}, "'donor' is empty for 's02', 's05'"),
        ({"donor": list("abcabc")}, {"covariates": ["doner"]}, "Did you mean 'donor'?"),
        ({"donor": list("abcabc")}, {"covariate_types": {"donor": "number"}}, "'a', which is not a number"),
        ({"time_min": [5, None, 5, 5, 5, 5]}, {}, "gives no `time_min` for 's01'"),
        ({"tech_rep": [1, 2, 1] * 2}, {}, "Add a column `block`"),
        ({}, {"control": None}, "Set `control`"),
    ],
)
def test_a_design_that_cannot_be_fitted_is_refused(lab, sheet, parameters, message):
    assert message in lab.fail(study_of(lab, baseline(6), THREE_EACH | sheet, **parameters))


def test_time_courses_cell_lines_and_named_contrasts(lab):
    means = {("ctrl", 0): 0, ("ctrl", 30): 1, ("EGF", 5): 3, ("EGF", 30): 5, ("TGF", 5): 2}
    rows = [(line, *group) for line in "AB" for group in means for _ in range(2)]
    shifts = np.array([means[condition, time] * (1 if line == "A" else -1) for line, condition, time in rows])
    sheet = dict(zip(["cell_line", "condition", "time_min"], zip(*rows, strict=True), strict=True))
    named = {"ligands": {"EGF": 1, "TGF": -1}, "lines": {"A TGF 5 min": 1, "B TGF 5 min": -1}}
    lab.run(study_of(lab, baseline(20) + shifts, sheet, normalize="none", contrasts=named))

    found = lab.sql("SELECT contrast, round(avg(log2_fc), 1) FROM latest.differential_sites GROUP BY contrast").rows()
    in_a = {"EGF 5 min": 3, "EGF 30 min": 4, "TGF 5 min": 2, "ligands 5 min": 1}
    expected = {f"{line} {name}": sign * in_a[name] for line, sign in (("A", 1), ("B", -1)) for name in in_a}
    assert dict(found) == expected | {"lines": 4}
    late = "latest.differential_contrasts WHERE condition = 'EGF' AND time_min = 30 AND cell_line = 'B'"
    assert lab.sql(f"SELECT reference, n_samples FROM {late}").rows() == [("B ctrl 30 min", 2)]


def test_sites_seen_on_one_side_are_findings_with_bounds(lab):
    lab.run(inhibitor_study(lab))
    found = changes(lab)
    appearing, stray = found[20:30], found.row(30, named=True)
    assert set(appearing["presence"]) == {"appears"} and appearing["log2_fc"].null_count() == 10
    assert appearing["log2_fc_bound"].is_between(5, 8).all() and (appearing["presence_fdr"] < 0.05).all()
    assert (stray["presence"], stray["n_observed"], stray["log2_fc_bound"]) == ("appears", 1, 0)
    assert found.filter(presence="both")["log2_fc_bound"].count() == 0
    assert found.filter(pl.col("presence").is_null())["n_observed"].max() == 0


def test_rows_say_when_variance_is_technical_or_unknown(lab):
    lab.run(study_of(lab, baseline(6), THREE_EACH | {"block": list("aaabbb")}))
    assert set(changes(lab)["variance_source"]) == {"technical"} and changes(lab)["p"].count() == 1000
    lab.run(study_of(lab, baseline(2), {"condition": ["ctrl", "drug"]}))
    found = changes(lab)
    assert (set(found["variance_source"]), found["log2_fc"].count(), found["p"].count()) == ({"none"}, 1000, 0)


def test_a_biased_block_correlation_is_pointed_out_and_can_be_replaced(lab):
    blocks = np.repeat(np.arange(4), 3)
    values = baseline(12) + np.random.default_rng(3).normal(0, 0.3, (1000, 4))[:, blocks]
    study = study_of(lab, values, {"condition": ["ctrl"] * 6 + ["drug"] * 6, "block": blocks}, variance="limma")
    assert "p-values run low" in notes(lab.run(study))
    study["analyses"]["changes"]["block_correlation"] = "auto"
    assert "no longer a choice" in lab.fail(study)
    study["analyses"]["changes"]["block_correlation"] = "unbiased"
    assert "p-values run" not in notes(lab.run(study))
    assert stats.kstest(changes(lab)["p"], "uniform").pvalue > 0.01
    study["analyses"]["changes"]["block_correlation"] = 0.25
    lab.run(study)
    assert lab.sql("SELECT block_correlation FROM latest.differential_fits").item() == 0.25


def test_changes_are_corrected_for_protein_abundance(lab):
    sites, proteins = baseline(6), baseline(6, seed=1)[:900]
    sites[:40, 3:] += 3
    proteins[:20, 3:] += 3
    study = study_of(lab, sites, THREE_EACH)
    names = [f"other;{feature.removesuffix('_S1')}" for feature in FEATURES[:900]]
    study["datasets"]["data"]["proteins"] = write_wide(lab, "proteins.csv", proteins, names)
    assert "left uncorrected, because their protein has no estimate: 100" in notes(lab.run(study))
    found = changes(lab)
    assert_allclose([found["log2_fc"][:20].mean(), found["log2_fc"][20:40].mean()], [0, 3], atol=0.25)
    assert_allclose((found["uncorrected_log2_fc"] - found["protein_log2_fc"])[:900], found["log2_fc"][:900])
    assert lab.result("differential_features")["is_changed"][:40].to_list() == [False] * 20 + [True] * 20
    assert found["is_protein_corrected"].to_list() == [True] * 900 + [False] * 100
    assert found["standard_error"][:900].mean() > 1.3 * found["standard_error"][900:].mean()

    write_wide(lab, "proteins.csv", proteins, [f"Q{index}" for index in range(900)])
    assert "look like 'P0000', and those in `proteins` like 'Q0'" in lab.fail(study)


def test_zeros_and_a_shift_that_normalisation_removes_are_reported(lab):
    values = np.exp2(baseline(6) + np.repeat([0, 2], 3))
    values[0, :3] = 0
    study = study_of(lab, values, THREE_EACH)
    study["datasets"]["data"]["measurements"]["scale"] = "linear"
    said = notes(lab.run(study))
    assert "taken as not detected: 3" in said
    assert lab.result("prepared_samples")["log2_shift"].round(1).to_list() == [-1] * 3 + [1] * 3
    assert changes(lab)["presence"][0] == "appears"
