import duckdb
import numpy as np

import phosflow
from phosflow.tasks.commands.diff import diff_runs
from phosflow.tasks.commands.history import lineage, prunable, prune
from support.small_study import MEASUREMENTS, study, wide


def test_diff_names_the_inputs_parameters_and_edges_that_changed(lab):
    first = lab.run(study(lab))["net"].id
    edges = "SELECT source || ' / ' || target, confidence FROM latest.edge_confidences"
    before = dict(lab.sql(edges).rows())
    definition = study(lab, measurements=MEASUREMENTS.replace("7.25", "-3"))
    definition["analyses"]["net"]["components"] = 2
    lab.run(definition)
    after = dict(lab.sql(edges).rows())
    _, rows = diff_runs(lab.warehouse, first[:6], "small/net", 100)
    assert [row[1] for row in rows if row[0] == "input"] == ["dataset.measurements", "dataset.prepared"]
    assert [row for row in rows if row[0] in ("parameter", "code")] == [("parameter", "components", "3", "2")]
    found = {row[1]: row[2:] for row in rows if row[0] == "edge_confidences"}
    assert (
        {item for item, change in found.items() if change == (None, "present")} == after.keys() - before.keys() != set()
    )
    for edge in before.keys() & after.keys():
        if abs(before[edge] - after[edge]) > 1e-6:
            assert found[f"{edge}: confidence"] == (f"{before[edge]:.6g}", f"{after[edge]:.6g}")
    assert diff_runs(lab.warehouse, first, first, 10)[1] == []
    assert "No runs match 'zzz'" in lab.command("diff", "zzz", "net").stderr


def test_prune_shows_first_and_spares_what_is_current_or_the_analysts(lab):
    old = lab.run(study(lab))["net"].id
    current = lab.run(study(lab, measurements=MEASUREMENTS.replace("7.25", "8")))["net"].id
    phosflow.reanalyse(overrides={"net": {"components": 1}}, warehouse=lab.warehouse, direct=True)
    with duckdb.connect(lab.warehouse) as own:
        own.execute("CREATE TABLE mine AS SELECT run_id FROM runs")
    assert old not in lab.command("prune", "--older-than", "1").stdout
    assert old in lab.command("prune").stdout
    assert lab.count("runs") == 3
    assert "Removed 4 runs and input versions" in lab.command("prune", "--yes").stderr
    assert lab.count(f"edge_confidences WHERE run_id = '{old}'") == 0
    assert "Removed 1 runs" in lab.command("prune", "--yes", "--one-offs").stderr
    assert (lab.sql("SELECT run_id FROM runs").item(), lab.count("mine")) == (current, 3)
    assert lab.run(study(lab))["net"].status == "computed"


def test_lineage_reaches_the_file_and_prune_keeps_what_a_kept_run_came_from(lab):
    lab.write("samples.csv", "sample,condition\n" + "".join(f"s{i:03},{'ab'[i % 2]}\n" for i in range(6)))
    entry = {"measurements": {"path": "m.csv", "scale": "log2"}, "samples": "samples.csv", "control": "a"}
    analyses = {"changes": {"kind": "differential", "dataset": "d"}, "states": {"kind": "gmm", "contrasts": "changes"}}
    definition = {"name": "s", "datasets": {"d": entry}, "analyses": analyses}
    lab.write("m.csv", wide(np.random.default_rng(0).normal(20, 1, (50, 6))))
    old = lab.run(definition)
    assert ("contrasts > dataset.measurements", "m.csv") in [
        (row[0], row[2]) for row in lineage(lab.warehouse, "states")[1]
    ]
    lab.write("m.csv", wide(np.random.default_rng(1).normal(20, 1, (50, 6))))
    new = lab.run(definition)
    assert {row[0] for row in prunable(lab.warehouse, 0, False)[1] if "input" not in row[1]} == {
        old["changes"].id,
        old["states"].id,
    }
    assert prune(lab.warehouse, [old["changes"].id, new["changes"].id, new["states"].id]) == 0
    assert prune(lab.warehouse, [old["changes"].id, old["states"].id]) == 2
