"""Seeded properties of every analysis of measured data: order and names do not matter, and nothing crashes."""

from contextlib import suppress

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import phosflow
from phosflow.schemas.kinds import parameters_of
from phosflow.warehouse.connection import reading
from support.drug_screen import experiment

HOSTILE = "'\"; DROP TABLE runs; -- <b>&$1{0}%s[(*../\\"


def run_everything(lab, tables, tag=""):
    """Return each analysis's tables. A failure must be one that names its cause."""
    for name, table in tables.items():
        lab.write(f"{name}.csv", table)
    first, treated = f"c00{tag}", f"c01{tag}"
    logic = {"gmm": "states", "prior": "p", "conditions": [treated], "models": 200, "restarts": 2, "permutations": 5}
    analyses = {
        "blend": {"kind": "network", "dataset": "d", "top_k": 20},
        "pls": {"kind": "network", "dataset": "d", "method": "dionesus", "components": 20},
        "agree": {"kind": "compare", "networks": ["blend", "pls"], "prior": "p"},
        "untested": {"kind": "predict", "network": "blend"},
        "overview": {"kind": "explore", "dataset": "d"},
        "survival": {"kind": "response", "dataset": "d", "permutations": 19, "folds": 3, "penalties": [0.5, 0.1]},
        "candidates": {"kind": "targets", "network": "pls", "response": "survival", "driver": f"drug0{tag}"},
        "changes": {"kind": "differential", "dataset": "d"},
        "states": {"kind": "gmm", "contrasts": "changes"},
        "activity": {"kind": "kinase_activity", "contrasts": "changes", "prior": "p"},
        "routes": {"kind": "logic"} | logic,
        "optimum": {
            "kind": "logic",
            "gmm": "states",
            "prior": "p",
            "conditions": [treated],
            "solver": "exact",
            "permutations": 5,
        },
        "which": {"kind": "target_test", "candidates": {f"a{tag}": ["K0"], "b": ["K1"]}} | logic,
        "groups": {"kind": "dynamic_clusters", "dataset": "d", "shuffles": 10, "level_shuffles": 10},
        "curves": {"kind": "dose_response", "dataset": "wells"},
        "pairs": {"kind": "synergy", "dataset": "wells"},
    }
    viability = {name: {"path": f"{name}.csv", "scale": "fraction"} for name in "vw"}
    entry = {
        "measurements": {"path": "m.csv", "scale": "log2"},
        "samples": "s.csv",
        "treatments": "t.csv",
        "control": first,
    }
    datasets = {"d": entry | {"viability": viability["v"]}, "wells": {"viability": viability["w"]}}
    with suppress(phosflow.RunError):
        lab.run({"name": f"s{tag}", "datasets": datasets, "priors": {"p": "p.csv"}, "analyses": analyses})
    assert lab.sql("SELECT requested_by, error FROM runs WHERE is_retryable").rows() == []
    with reading(lab.warehouse):
        return stored_tables(lab, tag)


def stored_tables(lab, tag):
    found = {}
    for name, kind, run_id in lab.sql(
        "SELECT analysis, kind, run_id FROM latest.runs WHERE study = ?", [f"s{tag}"]
    ).rows():
        for table in parameters_of(kind).tables:
            rows = found[name, table.name] = lab.sql(
                f"SELECT * EXCLUDE (run_id) FROM {table.name} WHERE run_id = ?", [run_id]
            )
            assert not any(each.is_nan().any() for each in rows.select(cs.float())), (name, table.name)
            assert not table.key or not rows.select(table.key).is_duplicated().any(), (name, table.name)
    return found


@pytest.fixture(scope="module")
def baseline(module_lab):
    found = run_everything(module_lab, experiment())
    assert module_lab.sql("SELECT requested_by, error FROM runs WHERE status = 'failed'").rows() == []
    return found


def test_the_order_of_rows_and_columns_changes_no_result(baseline, lab):
    generator = np.random.default_rng(1)
    shuffled = {
        name: table[generator.permutation(table.height)].select(generator.permutation(table.columns).tolist())
        for name, table in experiment().items()
    }
    found = run_everything(lab, shuffled)
    assert found.keys() == baseline.keys()
    for key, rows in found.items():
        assert_frame_equal(rows.sort(pl.all()), baseline[key].sort(pl.all()), rel_tol=1e-9, abs_tol=1e-12)


def test_hostile_names_stay_text_and_change_no_number(baseline, lab):
    found = run_everything(lab, experiment(tag=HOSTILE), HOSTILE)
    assert found.keys() == baseline.keys()
    assert f"fP00_S1{HOSTILE}" in found["changes", "differential_sites"]["feature"]
    for key, rows in found.items():
        if numbers := rows.select(cs.float()).columns:
            assert_frame_equal(
                rows.select(numbers).sort(numbers), baseline[key].select(numbers).sort(numbers), rel_tol=1e-6
            )


VALUES = cs.starts_with("sc")


def only_samples(tables, keep):
    sheet = tables["s"].filter(keep)
    given, viability = (tables[name].filter(pl.col("condition").is_in(sheet["condition"].implode())) for name in "tv")
    return {
        "s": sheet,
        "m": tables["m"].select("feature", "sites", *sheet["sample"]),
        "t": given if given.height else tables["t"],
        "v": viability,
    }


DEGENERATE = {
    "one sample": lambda each: only_samples(each, pl.int_range(pl.len()) == 0) | {"w": each["w"].head(1)},
    "no replicate": lambda each: only_samples(each, pl.col("sample").str.ends_with("_5_1")) | {"w": each["w"].head(4)},
    "two conditions": lambda each: only_samples(each, pl.col("condition") < "c02"),
    "one feature": lambda each: {"m": each["m"].head(1), "p": each["p"].head(1)},
    "all but one value missing": lambda each: {"m": each["m"].with_columns((VALUES - cs.by_name("sc00_5_1")) * None)},
    "a missing control": lambda each: {"m": each["m"].with_columns(cs.starts_with("sc00") * None)},
    "constant": lambda each: {
        name: each[name].with_columns((VALUES | cs.by_name("viability", require_all=False)) * 0 + 1) for name in "mvw"
    },
    "duplicates": lambda each: {"m": each["m"].with_columns(VALUES.first()), "w": pl.concat([each["w"].head(2)] * 9)},
    "exact replicates": lambda each: {"m": each["m"].with_columns(VALUES.round())},
    "extremes": lambda each: {
        "m": each["m"].with_columns(VALUES * 1e150),
        "w": each["w"].with_columns(pl.col("dose_um") * 1e300),
    },
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_give_a_result_or_a_named_error(lab, case):
    tables = experiment()
    found = run_everything(lab, tables | DEGENERATE[case](tables))
    assert lab.count("latest.input_versions WHERE role = 'dataset'") == 2
    assert not any(
        each.is_infinite().any()
        for rows in found.values()
        for each in rows.select(cs.float())
        if each.name != "prior_df"
    )
