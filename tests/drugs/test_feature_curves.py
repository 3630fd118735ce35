import numpy as np
import polars as pl
import pytest

from phosflow.models.drugs.feature_curves import p_of_curves

DOSES = np.array([0, 1, 3, 10, 30, 100, 300, 1000, 3000])
EC50S = {"POTENT": 10, "WEAK": 200}


@pytest.mark.parametrize(("doses", "replicates"), [(DOSES[:5], 1), (DOSES, 1), (DOSES[:4], 3), (DOSES, 3)])
def test_p_holds_on_noise(doses, replicates):
    rng, dose = np.random.default_rng(0), np.repeat(doses, replicates) * 1.0
    logs = rng.normal(size=(4000, len(dose))) * np.sqrt(4 / rng.chisquare(4, (4000, 1)))
    p = p_of_curves(np.tile(dose, 4000), logs.ravel(), np.arange(4001) * len(dose), np.zeros(4000, int))
    assert 0.03 < np.mean(p < 0.05) < 0.065 and np.mean(p < 0.001) < 0.003


def dose_study(lab, how):
    """Two kinases, each with a site of its own and ten substrates, among 600 idle sites; in two batches."""
    rng, dose = np.random.default_rng(0), np.tile(DOSES, 2)
    owners = {f"{name}{part}_S1": name for name in EC50S for part in ("", *(f"SUB{n}" for n in range(10)))}
    falls = [0.1 + 0.9 / (1 + dose / EC50S[name]) for name in owners.values()]
    values = np.log2(np.vstack([*falls, np.ones((600, 18))])) + rng.normal(20, 1, (622, 2)).repeat(9, axis=1)
    features, samples = [*owners, *(f"IDLE{n}_S1" for n in range(600))], [f"s{n:02}" for n in range(18)]
    table = pl.DataFrame(2 ** (values + rng.normal(0, 0.12, values.shape)), samples)
    lab.write("sites.csv", table.with_columns(feature=pl.Series(features)))
    named = [(f"inh {each} nM" if how == "names" else f"c{each}") if each else "DMSO" for each in dose]
    sheet = pl.DataFrame({"sample": samples, "condition": named, "batch": np.repeat([1, 2], 9)})
    lab.write("samples.csv", sheet.with_columns(drug=pl.lit("inh"), dose_nm=dose) if how == "sheet" else sheet)
    lab.write(
        "treatments.csv", pl.DataFrame({"condition": named[1:9], "agent": "inh", "dose": DOSES[1:], "unit": "nM"})
    )
    lab.write("cells.csv", pl.DataFrame({"agent": "inh", "dose_um": DOSES / 1000, "viability": 1 / (1 + DOSES / 250)}))
    lab.write(
        "prior.csv",
        pl.DataFrame(
            [(name, site) for site, name in owners.items() if "SUB" in site]
            + [("BYSTANDER", site) for site in ("WEAKSUB0_S1", "IDLE1_S1", "IDLE2_S1", "IDLE3_S1")],
            ["enzyme", "site"],
            orient="row",
        ),
    )
    data = {"measurements": "sites.csv", "samples": "samples.csv", "viability": "cells.csv", "control": "DMSO"}
    return {
        "name": "doses",
        "datasets": {"data": data | ({"treatments": "treatments.csv"} if how == "treatments" else {})},
        "priors": {"known": "prior.csv"},
        "analyses": {"curves": {"kind": "dose_response", "dataset": "data", "prior": "known"}},
    }


@pytest.mark.parametrize("how", ["names", "sheet", "treatments"])
def test_a_drugs_targets_are_ranked_by_potency_beside_viability(lab, how):
    lab.run(dose_study(lab, how))
    called = lab.result("dose_response_fits").drop_nulls("feature").filter("is_responsive")["feature"]
    assert ((~called.str.contains("IDLE")).sum(), called.str.contains("IDLE").sum() <= 3) == (22, True)
    targets = lab.result("target_potencies").sort("rank").head(2)
    assert targets["protein", "n_substrate_falling"].rows() == [("POTENT", 10), ("WEAK", 10)]
    assert "BYSTANDER" not in lab.result("target_potencies")["protein"]
    assert lab.count("latest.run_notes WHERE examples LIKE '%BYSTANDER%'") == 1
    for column in ("own_ec50_um", "substrate_ec50_um"):
        assert targets[column].to_list() == pytest.approx([0.01, 0.2], rel=0.4)
    assert targets["viability_ec50_um"].to_list() == pytest.approx([0.25] * 2, rel=0.01)


def test_curve_curators_table_gives_its_raw_values_and_its_peptides(lab):
    lab.write(
        "curves.txt",
        "Modified sequence\tGenes\tProteins\tName\tRaw 1\tRaw 2\tRatio 1\tRatio 2\tImputation N\tpEC50\tCurve Slope\n"
        "_AS(ph)PK_\tLYN\tP07948\t_AS(ph)PK_\t2000\t1000\t1\t0.5\t1\t7\t1\n",
    )
    notes = lab.run({"name": "read", "datasets": {"data": {"measurements": "curves.txt"}}}).notes
    assert lab.sql("SELECT feature, sample, value FROM latest.measurements ORDER BY ALL").rows() == [
        ("LYN_AsPK", "1", 2000),
        ("LYN_AsPK", "2", 1000),
    ]
    assert lab.result("feature_sites")["protein", "residue"].rows() == [("LYN", "S")]
    assert any("imputed, kept: 1" in note for note in notes)


def test_measurements_without_doses_are_refused(lab):
    given = dose_study(lab, "none")
    del given["datasets"]["data"]["viability"]
    assert "column `dose_um`" in lab.fail(given)
