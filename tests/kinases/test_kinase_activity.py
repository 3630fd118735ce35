import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from support.phospho_study import FEATURES, inhibitor_study
from support.shared_studies import shared_study

ZSCORE = {"method": "zscore", "center": False}
CONTRASTS = """feature,sites,accession,condition,log2_fc
z2,A_S1,,drug,1
z3,A_S1,,drug,3
double,B_S1;B_T2,,drug,4
alias,Other_Y9,P12345-1,drug,-3
lone,D_S1,,drug,0
"""
PRIOR = """enzyme,substrate,substrate_accession,residue,position,predicted,database
K,A,,S,1,false,x
K,A,,S,1,false,y
K,B,,S,1,false,x
K,B,,T,2,false,x
K,D,,S,1,true,x
PP,C,P12345,Y,9,false,DEPOD
"""


def small_study(lab, prior=PRIOR, contrasts=CONTRASTS, **parameters):
    lab.write("contrasts.csv", contrasts)
    lab.write("prior.csv", prior)
    return {
        "name": "small",
        "datasets": {"data": {"contrasts": "contrasts.csv"}},
        "priors": {"known": "prior.csv"},
        "analyses": {
            "activity": {"kind": "kinase_activity", "contrasts": "data", "prior": "known"} | ZSCORE | parameters
        },
    }


def activities(lab):
    return lab.sql("SELECT * FROM latest.kinase_activities ORDER BY kinase, contrast")


def test_the_benchmark_study_equals_the_reference(lab, shared):
    said = lab.run(shared_study(shared / "studies/kinases/study.yaml", kinase_activity=ZSCORE)).notes
    path = shared / "data/kinase_benchmark/reference_zscores.tsv"
    expected = pl.read_csv(path, separator="\t", schema_overrides={"experiment": pl.String})
    expected = expected.filter(dataset="hernandez").sort("kinase", "experiment")
    ours = activities(lab)
    assert ours.select("kinase", "condition", "n_substrates").rows() == (
        expected.select("kinase", "experiment", "n_sites").rows()
    )
    assert_allclose(ours["score"], expected["z"], rtol=1e-6, atol=1e-8)
    assert any("covers, of 60,810 (4.4%): 2,650" in note for note in said)


def test_each_observation_counts_once_and_a_phosphatase_is_active_when_its_sites_fall(lab):
    deviation = np.std([1, 3, 4, -3, 0], ddof=1)
    lab.run(small_study(lab, min_substrates=1))
    assert activities(lab).select("kinase", "n_substrates").rows() == [("K", 2), ("PP", 1)]
    assert_allclose(activities(lab)["score"], [(2 + 4) / (deviation * np.sqrt(2)), 3 / deviation])
    assert lab.sql("SELECT site, feature FROM latest.kinase_substrates ORDER BY ALL").rows() == [
        ("A_S1", "z2"),
        ("A_S1", "z3"),
        ("B_S1", "double"),
        ("B_T2", "double"),
        ("C_Y9", "alias"),
    ]
    lab.run(small_study(lab, min_substrates=3, use_predicted=True, center=True))
    assert_allclose(activities(lab)["score"], [(1 + 3 - 1) / (deviation * np.sqrt(3))])


def test_a_kinase_whose_sites_appear_is_found_from_their_bounds(lab):
    study = inhibitor_study(lab)
    kinases = ["down"] * 20 + ["up"] * 11 + ["idle"] * 29
    study["priors"] = {"known": lab.write("prior.csv", pl.DataFrame({"source": kinases, "target": FEATURES[:60]})).name}
    study["analyses"]["activity"] = {"kind": "kinase_activity", "contrasts": "changes", "prior": "known"}
    lab.run(study)
    down, idle, up = activities(lab).rows(named=True)
    assert down["score"] < -5 and idle["adj_p"] > 0.05 and up["score"] > 5
    assert up["n_substrates"] == lab.count("latest.kinase_substrates WHERE is_bound AND kinase = 'up'") == 10


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"prior": "source,target\nK,A_HUMAN_S1\n"}, "written 'B_T2', and one of the prior 'A_HUMAN_S1'"),
        ({"prior": "source,target\nK,A\n"}, "The prior names no sites"),
        ({"contrasts": "feature,condition,log2_fc\nx,drug,1\n"}, "No feature has a site"),
        ({}, "the most is 2. Lower min_substrates"),
        ({"contrasts": "feature,condition,log2_fc\nA_S1,drug,1\n", "min_substrates": 1}, "do not vary"),
        ({"prior": "source,target,sign\nK,A_S1,1\nK,A_S1,-1\n"}, "the most is 0"),
    ],
)
def test_a_prior_that_cannot_score_the_data_is_refused(lab, given, message):
    assert message in lab.fail(small_study(lab, **given))
