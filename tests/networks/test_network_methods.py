from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom
from sklearn.metrics import average_precision_score, roc_auc_score

import phosflow
from phosflow.tasks.prepare.design import time_steps
from support.public_networks import datasets, descendants_auroc, truth_accuracy
from support.simulated_networks import cascade
from support.small_study import wide

NAMES = ["A_S1", "B_S1", "C_S1"]
SELECTED = "SELECT source, target, sign FROM latest.edge_confidences WHERE is_selected AND is_directed"


def cascades(lab, signs_by_line, gaps=0.0):
    """The three-node cascade in each cell line, in duplicate."""
    generator, tables, sheets = np.random.default_rng(0), [], []
    for number, (line, signs) in enumerate(signs_by_line.items()):
        values = np.tile(0.3 * cascade(number, signs).values + 5 * number, 2) + generator.normal(0, 0.01, (3, 600))
        tables.append(np.where(generator.random(values.shape) < gaps, np.nan, values))
        sheets += [(f"{line}{index}", f"c{index % 300 // 6}", index % 6, line) for index in range(600)]
    sheet = pl.DataFrame(sheets, schema=["sample", "condition", "time_min", "cell_line"], orient="row")
    lab.write("m.csv", wide(np.hstack(tables), NAMES, sheet["sample"].to_list()))
    lab.write("s.csv", sheet)
    return {"name": "s", "datasets": {"d": {"measurements": {"path": "m.csv", "scale": "log2"}, "samples": "s.csv"}}}


def test_the_default_handles_replicates_gaps_and_pooled_cell_lines(lab):
    study = cascades(lab, {"x": (1, -1), "y": (1, -1)}, gaps=0.1)
    summary = lab.run(study | {"analyses": {"n": {"kind": "network", "dataset": "d", "resamples": 5}}})
    best = lab.sql(SELECTED + " AND stability = 1 ORDER BY confidence DESC LIMIT 2").rows()
    assert sorted(best) == [("A_S1", "B_S1", 1), ("B_S1", "C_S1", -1)]
    assert "interpolated from other times of their own series" in " ".join(summary.notes)
    assert "each moved to the common mean" in " ".join(summary.notes)


def test_cell_lines_get_a_network_each_and_compare_names_what_differs(lab):
    study = cascades(lab, {"x": (1, -1), "y": (1, 1)})
    lab.write("prior.csv", "source,target\nA,B_S9\nC,Z\n")
    analyses = {
        "n": {"kind": "network", "dataset": "d", "by_cell_line": True},
        "y": {"kind": "network", "dataset": "d", "cell_line": "y"},
        "c": {"kind": "compare", "networks": ["n"], "top_k": 2, "prior": "p"},
    }
    lab.run(study | {"priors": {"p": "prior.csv"}, "analyses": analyses})
    alone = "SELECT source, target, confidence FROM latest.edge_confidences WHERE "
    assert lab.sql(alone + "cell_line = 'y'").equals(lab.sql(alone + "analysis = 'y'"))
    assert lab.sql("SELECT first_network, source, target, difference FROM latest.edge_differences").rows() == [
        ("n/x", "B_S1", "C_S1", "sign")
    ]
    assert lab.sql("SELECT jaccard, p FROM latest.network_overlaps").row(0) == (1, pytest.approx(1 / 15))
    labels = lab.sql("SELECT source, label FROM latest.edge_labels WHERE network = 'n/x' ORDER BY 1").rows()
    assert labels == [("A_S1", "known"), ("B_S1", "new")]


def test_accuracy_and_enrichment_against_a_known_network(lab):
    generator, names = np.random.default_rng(1), [f"G{number}" for number in range(12)]
    values = generator.normal(size=(12, 40))
    values[1::2] += 0.7 * values[::2]
    known = {*zip(names[::2], names[1::2], strict=True), ("G1", "G4")}
    lab.write("m.csv", wide(values, names))
    lab.write("truth.csv", pl.DataFrame(sorted(known), schema=["source", "target"], orient="row"))
    analyses = {
        "n": {"kind": "network", "dataset": "d", "method": "dionesus", "top_k": 20},
        "c": {"kind": "compare", "networks": ["n"], "prior": "p"},
    }
    lab.run(
        {
            "name": "s",
            "datasets": {"d": {"measurements": {"path": "m.csv", "scale": "log2"}}},
            "priors": {"p": "truth.csv"},
            "analyses": analyses,
        }
    )
    confidence = {
        (source, target): value
        for source, target, value in lab.sql("SELECT source, target, confidence FROM edge_confidences").rows()
    }
    pairs = [(source, target) for source in names for target in names if source != target]
    truth, scores = [pair in known for pair in pairs], [confidence.get(pair, 0) for pair in pairs]
    found = lab.sql("FROM latest.network_accuracy").row(0, named=True)
    assert (found["auroc"], found["aupr"]) == pytest.approx(
        (roc_auc_score(truth, scores), average_precision_score(truth, scores))
    )
    assert found["p"] == pytest.approx(hypergeom.sf(found["n_known"] - 1, 132, 7, 20))
    assert found["n_known"] == lab.count("latest.edge_labels WHERE label = 'known'") >= 5


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "dionesus", "lags": True, "interactions": True},
        {"method": "inferelator"},
        {"method": "genie3", "trees": 5},
    ],
)
def test_other_methods_run_from_a_study(lab, settings):
    lab.run(cascades(lab, {"x": (1, -1)}) | {"analyses": {"n": {"kind": "network", "dataset": "d"} | settings}})
    assert lab.sql("SELECT sign FROM latest.edge_confidences WHERE source = 'B_S1' AND target = 'C_S1'").item() == -1


def test_a_parameter_of_another_method_is_refused(lab):
    assert "lags belongs to `method: dionesus`" in lab.fail(
        cascades(lab, {"x": (1, 1)}) | {"analyses": {"n": {"kind": "network", "dataset": "d", "lags": True}}}
    )


def test_series_start_from_the_shared_sample_that_fits_them():
    rows = [("EGF", 5), ("EGF", 15), ("EGF+MEKi", 15), ("MEKi", 0), ("medium", 0)]
    rows = pl.DataFrame(rows, schema={"condition": pl.String, "time_min": pl.Float64}, orient="row").with_columns(
        cell_line=pl.lit(None, pl.String)
    )
    given = pl.DataFrame(
        {"condition": ["EGF", "EGF+MEKi", "EGF+MEKi", "MEKi"], "agent": ["EGF", "EGF", "MEKi", "MEKi"], "dose": 1.0}
    )
    assert time_steps(rows, given, None).select("before", "after", "minutes").rows() == [
        (4, 0, 5),
        (0, 1, 10),
        (3, 2, 15),
    ]


def screen(lab, times):
    """drug0 -> A -> B -| viability, and drug1 -> C, among four idle drugs. The pair of drug0 and drug1 is never tested."""
    generator, drugs = np.random.default_rng(0), [f"drug{number}" for number in range(6)]
    conditions = [
        each for size in range(4) for each in combinations(drugs, size) if not {"drug0", "drug1"} <= set(each)
    ]
    columns, sheet, viability = [], [], []
    for given in conditions:
        name, state = "+".join(given) or "none", np.zeros(3)
        push = np.array([-2.0 * ("drug0" in given), 0, 1.5 * ("drug1" in given)])
        for time in times:
            noise = generator.normal(0, 0.15, 3)
            if time is None:
                state = push + noise + [0, 0.8 * (push + noise)[0], 0]
            else:
                state = 0.5 * state + [0, 0.4 * state[0], 0] + 0.5 * push * (time > 0) + noise
            columns.append(state + 10 + generator.normal(0, 0.01, 3))
            sheet.append((f"{name}_{time}", name, time))
        viability.append((name, 0.5 * state[1] + generator.normal(0, 0.02)))
    lab.write("m.csv", wide(np.transpose(columns), NAMES, [row[0] for row in sheet]))
    lab.write("s.csv", pl.DataFrame(sheet, schema=["sample", "condition", "time_min"], orient="row"))
    lab.write(
        "t.csv", "condition,agent\n" + "".join(f"{'+'.join(given)},{drug}\n" for given in conditions for drug in given)
    )
    lab.write("v.csv", pl.DataFrame(viability, schema=["condition", "viability"], orient="row"))
    entry = {
        "measurements": {"path": "m.csv", "scale": "log2"},
        "samples": "s.csv",
        "treatments": "t.csv",
        "viability": {"path": "v.csv", "scale": "log2"},
    }
    return {
        "name": "s",
        "datasets": {"d": entry},
        "analyses": {"n": {"kind": "network", "dataset": "d"}, "p": {"kind": "predict", "network": "n"}},
    }


@pytest.mark.parametrize("times", [[None], range(9)])
def test_an_untested_pair_and_an_inhibition_are_predicted(lab, times):
    study = screen(lab, times)
    lab.run(study)
    query = "SELECT node, log2_change FROM latest.predicted_effects WHERE intervention = ? AND NOT is_tested AND coalesce(time_min, 8) = 8"
    pair = dict(lab.sql(query, ["drug0 + drug1"]).rows())
    assert pair == pytest.approx({"A_S1": -2, "B_S1": -1.6, "C_S1": 1.5, "viability": -0.8}, abs=0.35)
    inhibited = dict(lab.sql(query, ["A_S1"]).rows())
    assert inhibited["B_S1"] / inhibited["A_S1"] == pytest.approx(0.8, abs=0.3)
    accuracy = lab.sql("FROM latest.prediction_accuracy")
    assert (accuracy.height, accuracy.filter(model="network")["q2"].min() > 0.6) == (6, True)
    study["analyses"]["p"]["interventions"] = [["drug0", "B_S2"]]
    assert "Did you mean 'B_S1'" in lab.fail(study)


def test_melanoma_predictions_stand_beside_the_sum_of_single_drugs(lab, shared):
    folder = shared / "studies/skmel133"
    entry = {role: str(folder / f"{role}.csv") for role in ("samples", "treatments")}
    entry |= {role: {"path": str(folder / f"{role}.csv"), "scale": "log2"} for role in ("measurements", "viability")}
    lab.run(
        {
            "name": "s",
            "datasets": {"d": entry},
            "analyses": {"n": {"kind": "network", "dataset": "d"}, "p": {"kind": "predict", "network": "n"}},
        }
    )
    found = lab.sql("FROM latest.prediction_accuracy")
    assert found.filter(conditions="combinations").height == 4
    assert found.filter(model="network")["q2"].min() > 0


@pytest.mark.parametrize(("name", "least"), [("HPN", 0.74), ("BT20", 0.74), ("Sachs", 0.64)])
def test_the_default_on_public_signalling_data(lab, shared, name, least):
    entry, truth = datasets(shared)[name]
    phosflow.run(
        {"name": "s", "datasets": {"d": entry}, "analyses": {"n": {"kind": "network", "dataset": "d"}}},
        warehouse=lab.warehouse,
        direct=True,
    )
    edges = lab.sql("SELECT source, target, confidence FROM latest.edge_confidences")
    assert (descendants_auroc(edges, shared, name) if truth is None else truth_accuracy(edges, truth)[0]) >= least
