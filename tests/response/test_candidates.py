"""Candidates, their actions, and the kinases that act on them."""

import numpy as np
import polars as pl
import pytest

from phosflow.models.response.candidates import find_candidates, williams_t
from phosflow.models.response.cross_validation import fit_response
from phosflow.models.response.folds import Structure
from phosflow.models.response.stepwise import Stepwise
from support.small_study import wide


def candidates(x, y, n_kept):
    fit = fit_response(x, y, Stepwise((2,), n_kept), n_folds=3)
    return find_candidates(x, y, np.arange(len(x)), fit, Structure.plain(len(y)), 500, 0)


def test_williams_t_follows_students_t_where_two_correlations_are_equal():
    generator, t = np.random.default_rng(0), []
    for _ in range(2000):
        r = np.corrcoef(generator.normal(size=30) + generator.normal(size=(3, 30)) * [[1], [0.5], [0.5]])
        t.append(williams_t(r[0, 1], r[0, 2], r[1, 2], 30))
    assert np.std(t) == pytest.approx(np.sqrt(27 / 25), abs=0.05)


def test_only_causes_get_a_direction_and_twins_are_one_candidate():
    outcomes = []
    for seed in range(20):
        generator = np.random.default_rng(seed)
        x = generator.normal(size=(30, 50))
        cause = x[0].copy()
        x[:2], x[2:6] = cause + 0.05 * x[6:8], cause + 0.8 * x[2:6]
        found = candidates(x, cause - 0.5 * x[9] + generator.normal(0, 0.3, 50), 10)
        named = {column: way for column, way in zip(found.column, found.direction, strict=True) if way}
        outcomes.append((found.column[found.candidate == 1].tolist() == [0, 1], named == {0: 1, 1: 1, 9: -1}))
        assert found.stability[found.candidate == 1].min() > 0.9
    assert (np.sum(outcomes, axis=0) >= 18).all()


def test_noise_gets_no_direction():
    draws = (np.random.default_rng(seed).normal(size=(61, 30)) for seed in range(20))
    assert sum(candidates(each[1:], each[0], 5).direction.any() for each in draws) <= 2


def test_kinases_are_ranked_with_the_drugs_that_hit_them(lab):
    generator, conditions = np.random.default_rng(0), [f"c{index:02}" for index in range(48)]
    values = generator.normal(size=(12, 48))
    values[1:5] = values[0] + values[1:5] * [[0.5], [0.8], [0.8], [0.8]]
    lab.write("m.csv", wide(values, ["KIN_S1", *(f"P{index}_S1" for index in range(1, 12))], conditions))
    lab.write(
        "v.csv", pl.DataFrame({"condition": conditions, "viability": 0.3 * values[1] + generator.normal(0, 0.05, 48)})
    )
    lab.write("t.csv", "condition,agent,targets\nc01,drug,kin\nc02,other,SRC\n")
    records = [
        "KIN,P1_S1,1",
        "KIN,P2_S1,1",
        "KIN,P3_S1,1",
        "PTP,P1_S1,-1",
        "PTP,P8_S1,-1",
        "PTP,P2_S1,-1",
        "SRC,P9_S1,1",
    ]
    lab.write("p.csv", "\n".join(["enzyme,site,sign", *records]))
    entry = {role: {"path": f"{role[0]}.csv", "scale": "log2"} for role in ("measurements", "viability")}
    analyses = {
        "n": {"kind": "network", "dataset": "d"},
        "r": {"kind": "response", "dataset": "d", "methods": "pls_vip", "permutations": 19, "folds": 4},
        "t": {"kind": "targets", "network": "n", "response": "r", "driver": "KIN", "prior": "p"},
    }
    lab.run(
        {
            "name": "s",
            "datasets": {"d": entry | {"treatments": "t.csv"}},
            "priors": {"p": "p.csv"},
            "analyses": analyses,
        }
    )
    found = lab.sql("SELECT kinase, action, drugs FROM latest.kinase_targets WHERE rank <= 2 ORDER BY rank").rows()
    assert found == [("KIN", "inhibit", ["drug"]), ("PTP", "activate", [])]
    assert lab.sql("SELECT feature, action FROM latest.drug_targets WHERE action IS NOT NULL").rows() == [
        ("P1_S1", "inhibit")
    ]
