"""`dose_response` and `synergy`, from study files."""

import numpy as np
import polars as pl
import pytest

from phosflow.models.drugs.dose_response import hill_curve

DOSES = np.array([0, *np.geomspace(0.01, 10, 8)])
CURVES = {"kind": "dose_response", "dataset": "data"}
PAIRS = {"kind": "synergy", "dataset": "data"}


def curve(agent, *truth, cell_line="A431", doses=DOSES):
    return pl.DataFrame(
        {"cell_line": cell_line, "agent": agent, "dose_um": doses, "viability": hill_curve(doses, *truth)}
    )


def study(lab, rows, scale="fraction", files=None, **analyses):
    lab.write("v.csv", rows)
    dataset = {"viability": {"path": "v.csv", "scale": scale}} | (files or {})
    return {"name": "s", "datasets": {"data": dataset}, "analyses": analyses}


def test_each_kind_of_curve_is_described(lab):
    rows = [
        curve("falls", 1, 0.2, 0.3, 1.5),
        curve("falls", 1, 0.2, 0.3, 1.5),
        curve("rises", 1, 1.8, 300, 1, doses=DOSES * 1000),
        curve("late", 1, 0, 20, 1),
        curve("idle", 1, 0.95, 1, 1),
        curve("lethal", 1, 0.05, 1e-5, 2, doses=DOSES[1:]),
        curve("sparse", 1, 0, 1, 1, doses=DOSES[:3]),
    ]
    notes = "\n".join(lab.run(study(lab, pl.concat(rows).reverse(), curves=CURVES)).notes)
    fits = {row["agent"]: row for row in lab.sql("SELECT * FROM latest.dose_response_fits").to_dicts()}
    assert {agent: (row["direction"], row["is_extrapolated"]) for agent, row in fits.items()} == {
        "falls": ("falling", False),
        "rises": ("rising", False),
        "late": ("falling", True),
        "idle": ("no_effect", None),
        "lethal": ("falling", True),
    }
    assert [fits["falls"][name] for name in ("ec50_um", "e_inf", "hill")] == pytest.approx([0.3, 0.2, 1.5])
    assert fits["rises"]["ec50_um"] == pytest.approx(300)
    assert fits["idle"]["ec50_um"] is fits["late"]["ic50_um"] is None
    assert "left out: 1 ('sparse in A431')" in notes
    assert lab.sql("SELECT agent FROM latest.dose_response_points WHERE is_anchor").item() == "lethal"
    assert lab.count("latest.dose_response_points WHERE replicate = 2 AND abs(fitted - viability) < 1e-6") == 9


@pytest.mark.parametrize("scale", ["percent", "log2", "raw"])
def test_every_scale_gives_the_same_curves(lab, scale):
    rows, value = pl.concat(curve("a", 1, 0.2, 0.3, 1, cell_line=line) for line in "XY"), pl.col("viability")
    signal = value * pl.col("cell_line").replace_strict({"X": 5000, "Y": 800}) + 50
    rows = rows.with_columns(viability={"percent": value * 100, "log2": value.log(2), "raw": signal}[scale])
    if scale == "raw":
        assert "there are none for 'X', 'Y'" in lab.fail(
            study(lab, rows.filter(pl.col("dose_um") > 0), scale, curves=CURVES)
        )
        rows = rows.with_columns(agent=pl.when(dose_um=0).then(pl.lit("DMSO")).otherwise("agent"))
        rows = rows.vstack(rows.head(1).with_columns(agent=pl.lit("blank"), viability=50.0))
    lab.run(study(lab, rows, scale, curves=CURVES))
    np.testing.assert_allclose(lab.sql("SELECT ec50_um, e_inf FROM latest.dose_response_fits"), [[0.3, 0.2]] * 2, 1e-5)


def test_a_driver_specific_drug_loses_its_effect_without_the_driver(lab):
    levels = dict(zip("ABCDEF", range(6), strict=True))
    rows = [curve("specific", 1, 1 - 0.18 * level, 3 / 2**level, 1, cell_line=line) for line, level in levels.items()]
    rows += [
        curve("general", 1, 0.1, ec50, 1, cell_line=line) for line, ec50 in zip(levels, (3, 1, 6, 5, 2, 4), strict=True)
    ]
    lab.write("m.csv", "feature,A,B,C,D,E,F\nEGFR_Y1,0,1,2,3,4,5\nEGFR_Y2,10,11,12,13,,15\nAKT1_S1,5,4,3,2,1,0\n")
    files = {"measurements": {"path": "m.csv", "scale": "log2"}}
    analyses = {"stated": CURVES | {"driver_levels": levels}, "measured": CURVES | {"driver": "EGFR"}}
    lab.run(study(lab, pl.concat(rows), files=files, **analyses))
    found = lab.sql("SELECT * FROM latest.driver_dependence")
    assert found.height == 12
    assert found.filter(agent="specific").select((pl.col("rho") > 0.95) & (pl.col("p") < 0.01)).to_series().all()
    assert found.filter(agent="general")["p"].min() > 0.3
    assert "levels of 'Z'" in lab.fail(study(lab, pl.concat(rows), curves=CURVES | {"driver_levels": {"Z": 1}}))


def test_excess_by_hand_whichever_way_round_a_pair_is_written(lab):
    rows = (
        "agent,dose_um,agent_2,dose_2_um,viability\n"
        "a,1,,,0.8\na,2,b,0,1.1\nDMSO,0,b,5,0.5\na,1,b,5,0.2\nb,5,a,1,0.3\na,2,b,5,0.6\na,3,b,5,0.1\n"
    )
    notes = "\n".join(lab.run(study(lab, rows, clipped=PAIRS, whole=PAIRS | {"clip": False})).notes)
    wells = lab.sql(
        "SELECT n_replicates, bliss_excess, hsa_excess FROM latest.synergy_wells ORDER BY analysis, dose_um"
    )
    np.testing.assert_allclose(wells, [[2, 0.15, 0.25], [1, -0.1, -0.1], [2, 0.15, 0.25], [1, -0.05, -0.1]])
    pair = "SELECT bliss_excess, bliss_synergy_sum, bliss_antagonism_sum FROM latest.synergy_scores WHERE analysis = 'clipped'"
    assert lab.sql(pair).row(0) == pytest.approx((0.025, 0.15, 0.1))
    assert "same dose, left out: 1" in notes
    assert "clipped (see `clip`): 1" in notes


def test_conditions_get_their_drugs_from_the_treatments(lab):
    lab.write("t.csv", "condition,agent\nA,a\nB,b\nAB,b\nAB,a\n")
    rows = "condition,viability\nA,0.5\nB,0.6\nAB,0.1\n"
    lab.run(study(lab, rows, files={"treatments": "t.csv"}, pairs=PAIRS))
    assert lab.sql("SELECT agent, agent_2, bliss_excess FROM latest.synergy_scores").row(0) == (
        "a",
        "b",
        pytest.approx(0.2),
    )
    assert "two drugs" in lab.fail(study(lab, rows, pairs=PAIRS))
    assert "`agent` and `dose_um`" in lab.fail(study(lab, rows, curves=CURVES))


def test_ctrp_agrees_with_curve_curator(lab, shared):
    lab.run(shared / "studies/ctrp/study.yaml")
    theirs = pl.read_csv(shared / "data/dose_response_ctrp/curves_40.0.txt", separator="\t", infer_schema_length=None)
    ours = lab.sql("SELECT cell_line || '_' || agent AS Name, is_responsive, ec50_um FROM latest.dose_response_fits")
    falling, flat = (ours.join(theirs, "Name").filter(pl.col("Curve Regulation") == call) for call in ("down", "not"))
    assert (falling.height, flat.height) == (536, 491)
    assert falling["is_responsive"].mean() >= 0.9
    assert flat["is_responsive"].mean() < 0.1
    assert (6 - falling["ec50_um"].log10() - falling["pEC50"]).abs().median() < 0.05


def test_bliss_sums_equal_ncats(lab, shared):
    folder = shared / "data/drug_combinations"
    blocks = pl.read_csv(folder / "ncats_10023_metadata.csv")
    wells = pl.read_csv(folder / "ncats_10023_responses.csv", columns=range(4)).join(blocks, "BlockId")
    doses = [pl.col(f"{side}Concs").str.split(",").list.get(pl.col(side).cast(int) - 1) for side in ("Row", "Col")]
    rows = wells.select(
        cell_line="BlockId", agent="RowName", dose_um=doses[0], agent_2="ColName", dose_2_um=doses[1], viability="Value"
    )
    lab.run(study(lab, rows, "percent", pairs=PAIRS))
    ours = lab.sql("SELECT bliss_antagonism_sum, -bliss_synergy_sum FROM latest.synergy_scores ORDER BY cell_line::INT")
    theirs = pl.read_csv(folder / "ncats_10023_calc.csv").sort("BlockId").select("DBSumPos", "DBSumNeg")
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
