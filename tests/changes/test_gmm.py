import numpy as np
import polars as pl
import pytest

from support.phospho_study import FEATURES, baseline, contrasts_study, inhibitor_study, study_of

GMM = {"kind": "gmm"}


def scores(lab):
    return lab.sql("SELECT * FROM latest.gmm_scores ORDER BY feature, contrast")


def test_the_mcf7_study_gives_the_published_states(lab, shared):
    lab.run(shared / "studies/mcf7/gmm.yaml")
    folder = shared / "data/mcf7_inhibitors"
    fits = lab.sql("SELECT feature AS peptide, n_components FROM latest.gmm_fits")
    fits = fits.join(pl.read_parquet(folder / "oracle_mclust.parquet"), "peptide")
    assert (fits["n_components"] == fits["G"]).sum() >= 0.995 * 2376

    published = pl.read_parquet(folder / "responses.parquet").join(fits.filter(n_components=2), "peptide")
    both = scores(lab).join(published, left_on=["feature", "condition"], right_on=["peptide", "condition"])
    letters = both["state"].replace({"perturbed": "P", "control": "C", "undetermined": "I"})
    assert (letters == both["state_right"]).sum() >= 0.995 * published.height
    codes = {"ok": "OK", "false_positive": "FP", "false_negative": "FN", "undetermined": "I"}
    assert (both["status"].replace(codes) == both["status_right"]).mean() >= 0.995
    assert both["score"].is_finite().all()
    mtor = both.filter(pl.col("condition").str.starts_with("MTOR"), pl.col("score") > 0)
    assert mtor["scaled_score"].median() == pytest.approx(0.024, abs=0.003)


def test_a_screen_gets_mixtures_that_find_the_planted_conditions(lab):
    changes = np.random.default_rng(0).normal(0, 0.2, (200, 20))
    changes[:100, :5] -= 3
    changes[199, 9:] = np.nan
    said = lab.run(contrasts_study(lab, changes, GMM)).notes
    found = scores(lab).filter(pl.col("feature") < FEATURES[100])
    assert found["feature"].n_unique() > 70 and set(found["method"]) == {"mixture"}
    assert ((found["state"] == "perturbed") == (found["condition"] < "c05")).mean() > 0.99
    assert (found["scaled_score"].min(), found["scaled_score"].max()) == (-1, 1)
    assert any("not fitted: 1 ('P0199_S1')" in note for note in said)
    lowest = "latest.gmm_components WHERE component = 1 AND feature < 'P0100'"
    assert lab.sql(f"SELECT median(mean_log2_fc) FROM {lowest}").item() == pytest.approx(-3, abs=0.1)


def test_two_conditions_get_the_p_value_score_with_bounds_for_what_appears(lab):
    study = inhibitor_study(lab)
    study["analyses"]["states"] = GMM | {"contrasts": "changes"}
    lab.run(study)
    found = scores(lab)
    hits = found.filter(state="perturbed", status="ok")
    assert set(found["method"]) == {"p_value"}
    assert hits["feature"].is_in(FEATURES[:30]).sum() >= 28 and hits.height < 35
    assert hits.filter("is_bound")["feature"].to_list() == FEATURES[20:30]
    assert FEATURES[30] not in found["feature"]
    assert lab.count("latest.analysed_sites WHERE analysis = 'states'") == 1000


def test_a_screen_still_scores_a_site_seen_in_one_condition_and_a_named_contrast(lab):
    values = baseline(33)
    values[0] = [np.nan] * 30 + [26, 26.1, 26.2]
    conditions = np.repeat(["ctrl", *(f"d{index}" for index in range(10))], 3)
    study = study_of(lab, values, {"condition": conditions}, contrasts={"pair": {"d1": 1, "d2": -1}})
    study["analyses"]["states"] = GMM | {"contrasts": "changes"}
    lab.run(study)
    found = scores(lab)
    assert found.filter(feature=FEATURES[0]).select("condition", "state", "method").rows() == [
        ("d9", "perturbed", "p_value")
    ]
    assert set(found.filter(condition="pair")["method"]) == {"p_value"}
    assert "mixture" in found["method"]


def test_without_p_values_few_conditions_get_the_few_condition_score(lab):
    changes = np.random.default_rng(1).uniform(-0.3, 0.3, (100, 2))
    changes[:3, 1] = 4
    lab.run(contrasts_study(lab, changes, GMM))
    assert scores(lab).filter(state="perturbed").select("feature", "condition").rows() == [
        (feature, "c01") for feature in FEATURES[:3]
    ]
    assert lab.count("latest.gmm_fits WHERE method = 'few_condition' AND n_components IS NULL") == 100
    assert lab.count("latest.gmm_scores WHERE (score > 0) = (state = 'control')") == 200
    lab.run(contrasts_study(lab, changes, GMM | {"method": "few_condition"}))
    assert lab.count("latest.gmm_scores WHERE score > 0") == 0


@pytest.mark.parametrize(
    ("method", "message"),
    [("p_value", "needs an `adj_p`"), ("mixture", "needs changes in 4 conditions"), ("auto", "needs 10 features")],
)
def test_a_score_that_the_data_cannot_give_is_refused(lab, method, message):
    assert message in lab.fail(contrasts_study(lab, np.arange(6.0).reshape(3, 2), GMM | {"method": method}))
