import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from support.small_study import wide

EDGES = "SELECT source, target, confidence, sign FROM latest.edge_confidences WHERE analysis = ? ORDER BY 1, 2"


def run_network(lab, table, scale="log2", samples=None, treatments=None, control=None, **parameters):
    dataset = {"measurements": {"path": lab.write("m.parquet", table).name, "scale": scale}, "control": control}
    for role, sheet in (("samples", samples), ("treatments", treatments)):
        if sheet is not None:
            dataset[role] = lab.write(f"{role}.csv", sheet).name
    lab.run(
        {
            "name": "s",
            "datasets": {"d": dataset},
            "analyses": {"n": {"kind": "network", "method": "dionesus", "dataset": "d"} | parameters},
        }
    )
    return lab.sql(EDGES, ["n"])


def notes(lab):
    return dict(lab.sql("SELECT note, count FROM latest.run_notes").rows())


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_the_melanoma_network_equals_the_reference(lab, shared):
    lab.run(shared / "studies/skmel133/network.yaml")
    expected = pl.read_csv(shared / "studies/skmel133/expected_edges.csv").sort("source", "target")
    assert expected.height == 2888
    assert_frame_equal(lab.sql(EDGES, ["signalling"]), expected, abs_tol=1e-8, rel_tol=0)


def test_dream4_equals_the_r_reference(lab, shared):
    lab.run(shared / "studies/dream4/dionesus.yaml")
    expected = pl.read_csv(
        shared / "data/dream4/reference/dionesus_size100_1.tsv", separator="\t", infer_schema_length=None
    )
    found = lab.sql(
        "SELECT source, target, vip_first, confidence AS vip, coefficient AS beta FROM latest.edge_confidences "
        "UNION ALL SELECT source, target, vip_first, 0, 0 FROM latest.eliminated_edges ORDER BY 1, 2"
    )
    assert_frame_equal(found, expected.sort("source", "target"), abs_tol=1e-8, rel_tol=0)


def test_loading_and_baseline_are_removed_and_replicates_averaged(lab):
    """Raw intensities, distorted by lane and by condition, give the network of the true log fold changes."""
    truth = noise(6, 8, 3)
    truth[:, :, 0] = 0
    sheet = pl.DataFrame(
        [(f"c{c}t{t}r{r}", f"c{c}", [-30, 5, 15][t]) for c in range(8) for t in range(3) for r in range(2)],
        schema=["sample", "condition", "time_min"],
        orient="row",
    )
    scatter = noise(6, 8, 3, 1, seed=1) * [1, -1]
    scatter[:, :, 0] = 0
    signals = np.exp2(truth[..., None] + scatter + 10 + noise(6, 8, 1, 1, seed=2)).reshape(6, -1)
    controls = np.array([[100.0], [300.0]]) + noise(1, 48, seed=4) * [[20], [-20]]
    raw = np.vstack([signals, controls]) * np.exp(noise(48, seed=3))
    names = [f"f{i:03}" for i in range(6)]
    found = run_network(
        lab,
        wide(raw, [*names, "GAPDH", "ACTB"], sheet["sample"].to_list()),
        "linear",
        sheet,
        loading_controls=["GAPDH", "ACTB"],
        baseline_min=-30,
        drop_baseline=True,
    )
    assert notes(lab)["observations at the baseline time, dropped"] == 8
    assert_frame_equal(found, run_network(lab, wide(truth[:, :, 1:].reshape(6, -1))))


def test_a_condition_without_a_baseline_takes_that_of_its_own_batchs_control(lab):
    truth, day = noise(5, 8), noise(5, 2, seed=1)
    rows = [(f"s{i}", f"c{i}", 5, i % 2) for i in range(8)] + [(f"b{i}", "medium", 0, i) for i in range(2)]
    sheet = pl.DataFrame(rows, schema=["sample", "condition", "time_min", "batch"], orient="row")
    table = wide(np.hstack([truth + np.tile(day, 4), day]), samples=sheet["sample"].to_list())
    with pytest.raises(Exception, match=r"no sample at 0 min.*`control`"):
        run_network(lab, table, samples=sheet, baseline_min=0)
    found = run_network(lab, table, samples=sheet, control="medium", baseline_min=0, drop_baseline=True)
    treated = sheet.head(8).drop("time_min")
    assert_frame_equal(found, run_network(lab, wide(truth, samples=treated["sample"].to_list()), samples=treated))


def test_transforms_mean_the_same_on_any_scale(lab):
    logs = noise(6, 12)
    expected = run_network(lab, wide(logs))
    assert_frame_equal(run_network(lab, wide(np.exp2(logs)), "linear"), expected)
    assert_frame_equal(run_network(lab, wide(logs), transform="log2"), expected)
    roots = run_network(lab, wide(np.exp(logs / 2)), "linear", transform="none")
    assert_frame_equal(run_network(lab, wide(logs), "ln", transform="sqrt"), roots)


def test_a_cue_acts_from_its_start_up_to_its_end(lab):
    rows = [(f"c{c}t{t}", f"c{c}", t) for c in range(6) for t in (0, 5, 15, 60)]
    sheet = pl.DataFrame(rows, schema=["sample", "condition", "time_min"], orient="row")
    values = noise(6, 24)
    values[0] = [-float(condition < "c3" and time in (5, 15)) for _, condition, time in rows]
    table = wide(values, samples=sheet["sample"].to_list())
    given = "condition,agent,dose,start_min,end_min\nc3,EGF,0,{0},60\n" + "".join(
        f"c{c},EGF,1,{{0}},60\n" for c in range(3)
    )
    found = run_network(lab, table, samples=sheet, treatments=given.format(5), components=6)
    [edge] = lab.sql("SELECT * FROM latest.edge_confidences WHERE source = 'EGF' AND target = 'f000'").to_dicts()
    assert (edge["source_type"], edge["sign"]) == ("cue", -1)
    assert edge["coefficient"] == pytest.approx(-1)
    assert "EGF" not in found["target"]
    late = run_network(lab, table, samples=sheet, treatments=given.format(0), components=6, onset_min={"EGF": 1})
    assert_frame_equal(late, found)
    assert "EGF" not in run_network(lab, table, samples=sheet, treatments=given.format(5), cues=False)["source"]


def test_what_is_dropped_or_filled_in_is_counted(lab):
    values = np.exp(noise(7, 10))
    values[0, 2:], values[1], values[2, 0], values[3, 4], values[4] = np.nan, 3.0, np.nan, 0, np.nan
    found = run_network(lab, wide(values), "linear")
    assert set(found["target"]) == {"f002", "f003", "f005", "f006"}
    assert (
        notes(lab).items()
        >= {
            "features with too few values (min_observed), dropped": 2,
            "constant features, dropped": 1,
            "values of 0, which have no logarithm, treated as missing": 1,
            "missing values, filled with the feature's mean": 2,
        }.items()
    )


def test_zero_fill_is_the_papers_mode(lab):
    values = noise(5, 10) + 2
    values[1, 3] = 0
    expected = run_network(lab, wide(values))
    values[1, 3] = np.nan
    assert_frame_equal(run_network(lab, wide(values), missing="zero"), expected)


def test_large_panels_keep_the_best_parents_and_top_k_selects(lab):
    found = run_network(lab, wide(noise(520, 12)), top_k=7)
    assert found.height == 520 * 50
    assert notes(lab)["edges that are not among their target's best parents (max_parents), left out"] > 0
    selected = lab.sql("SELECT confidence FROM latest.edge_confidences WHERE is_selected")["confidence"]
    assert sorted(selected) == sorted(found["confidence"])[-7:]


def test_the_order_of_rows_and_columns_does_not_matter(lab):
    table = wide(noise(9, 14))
    query = "SELECT * EXCLUDE (run_id) FROM latest.edge_confidences ORDER BY source, target"
    run_network(lab, table)
    expected = lab.sql(query)
    run_network(lab, table.reverse().select(reversed(table.columns)))
    assert_frame_equal(lab.sql(query), expected, check_exact=True)


@pytest.mark.parametrize(
    ("values", "parameters", "cause"),
    [
        (noise(5, 2), {}, "at least 3 are needed"),
        (noise(1, 8), {}, "at least 2 variables"),
        (np.ones((3, 8)), {}, "No feature has enough values that vary"),
        (noise(5, 8), {"loading_controls": ["f01"]}, "Did you mean 'f001'"),
        (noise(5, 8), {"baseline_min": 0}, "No sample was taken at baseline_min 0"),
        (noise(5, 8), {"onset_min": {"EGF": 0}}, "'EGF' is not an agent"),
    ],
)
def test_data_that_cannot_give_a_network_fail_with_the_cause(lab, values, parameters, cause):
    with pytest.raises(Exception, match=cause):
        run_network(lab, wide(values), **parameters)
    assert lab.sql("SELECT status, is_retryable FROM runs").rows() == [("failed", False)]
    assert lab.count("edge_confidences") == 0
