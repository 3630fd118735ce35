"""Equivalent input gives an equal answer, whichever analysis is asked."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from support.drug_screen import experiment
from support.small_study import wide

MEASURING = {
    "changes": ({"kind": "differential"}, "SELECT feature, contrast, log2_fc, t FROM latest.differential_sites"),
    "edges": ({"kind": "network", "top_k": 5}, "SELECT source, target, confidence FROM latest.edge_confidences"),
    "overview": ({"kind": "explore"}, "SELECT feature, label, z FROM latest.heat_map_cells"),
    "survival": (
        {"kind": "response", "methods": ["single"]},
        "SELECT feature, time_min, r FROM latest.single_predictors",
    ),
    "groups": (
        {"kind": "dynamic_clusters", "shuffles": 0, "level_shuffles": 0, "species": ["P0_S1", "P1_S1", "P50_S1"]},
        "SELECT item, condition, time, value - avg(value) OVER (PARTITION BY item) FROM latest.grouped_courses",
    ),
}


@pytest.fixture(scope="module")
def screen():
    """120 sites in the design of the small screen. A drug lowers ten of them."""
    tables, generator = experiment(), np.random.default_rng(3)
    is_treated = tables["s"]["condition"].is_in(tables["t"].filter(agent="drug0")["condition"].implode()).to_numpy()
    values = generator.normal(22, 2, (120, 1)) + generator.normal(0, 0.2, (120, len(is_treated)))
    return tables, values - 2 * np.outer(np.arange(120) < 10, is_treated)


def answers(lab, name, tables, values, scale="log2", analyses=MEASURING, **settings):
    sheet = tables["s"]
    entry = {
        "measurements": {"frame": wide(values, [f"P{i}_S1" for i in range(len(values))], sheet["sample"].to_list()), "scale": scale},
        "samples": sheet,
        "treatments": tables["t"],
        "viability": {"frame": tables["v"], "scale": "fraction"},
        "control": "c00",
    }  # fmt: skip
    asked = {key: given | {"dataset": "d"} for key, (given, _) in analyses.items()}
    lab.run_frames({"name": name, "datasets": {"d": entry | settings}, "analyses": asked})
    where = "WHERE study = ? AND analysis = ? ORDER BY ALL"
    return {key: lab.sql(f"{query} {where}", [name, key]) for key, (_, query) in analyses.items()}


def assert_same(first, second, tolerance=1e-6):
    for key, rows in first.items():
        assert rows.height, key
        assert_frame_equal(rows, second[key], abs_tol=tolerance, rel_tol=tolerance)


@pytest.fixture(scope="module")
def plain(module_lab, screen):
    return answers(module_lab, "plain", *screen)


def test_unequal_loading_changes_no_analysis(module_lab, screen, plain):
    tables, values = screen
    loading = np.random.default_rng(0).normal(0, 0.5, values.shape[1])
    assert_same(plain, answers(module_lab, "loaded", tables, values + loading - loading.mean()))


@pytest.mark.parametrize("scale", ["linear", "log10"])
def test_the_files_scale_changes_no_analysis(module_lab, screen, plain, scale):
    tables, values = screen
    assert_same(
        plain, answers(module_lab, scale, tables, 2**values if scale == "linear" else values / np.log2(10), scale)
    )


def test_a_declared_batch_changes_no_analysis(lab, screen):
    tables, values = screen
    offsets = np.random.default_rng(0).normal(0, 1, (len(values), 1)) * np.where(tables["s"]["batch"] == "day1", 1, -1)
    # One condition lacks a batch, so that averaging the replicates would not remove the offsets.
    is_kept = ~((tables["s"]["condition"] == "c02") & (tables["s"]["batch"] == "day1")).to_numpy()
    tables, offsets = tables | {"s": tables["s"].filter(is_kept)}, offsets[:, is_kept]
    clean, shifted = (
        answers(lab, name, tables, values[:, is_kept] + each, normalize="none")
        for name, each in (("clean", 0), ("shifted", offsets - offsets.mean(axis=1, keepdims=True)))
    )
    assert_same(clean, shifted)


def test_an_analysis_may_name_its_own_normalisation(lab, screen):
    stated = answers(lab, "stated", *screen, normalize="quantile")
    own = {key: (given | {"normalize": "quantile"}, query) for key, (given, query) in MEASURING.items()}
    assert_same(stated, answers(lab, "own", *screen, analyses=own, normalize="none"))


def test_a_vehicle_or_a_dose_of_zero_is_no_agent(lab):
    tables = experiment()
    idle = pl.DataFrame(
        {"condition": ["c00", "c01", "c02"], "agent": ["DMSO", "Vehicle", "drug3"], "dose": [0.1, 1, 0]}
    )
    found = []
    for treatments in (tables["t"], pl.concat([tables["t"], idle], how="diagonal")):
        entry = {"measurements": {"frame": tables["m"], "scale": "log2"}, "samples": tables["s"], "control": "c00"}
        analyses = {"n": {"kind": "network", "dataset": "d", "top_k": 9}, "p": {"kind": "predict", "network": "n"}}
        lab.run_frames({"name": "s", "datasets": {"d": entry | {"treatments": treatments}}, "analyses": analyses})
        found.append({name: lab.result(name) for name in ("edge_confidences", "prediction_accuracy")})
    assert_same(*found)
    assert "sum_of_singles" in found[1]["prediction_accuracy"]["model"]


def as_table_and_plates(wells):
    """Wells with their `signal`, as the two kinds of dataset."""
    wells = wells.with_columns(well=pl.Series([f"{'ABCDEFGH'[i // 12]}{i % 12 + 1}" for i in range(wells.height)]))
    return (
        {"viability": {"frame": wells.drop("well").rename({"signal": "viability"}), "scale": "raw"}},
        {"plates": wells.select("well", "signal"), "plate_maps": wells.drop("signal")},
    )


@pytest.mark.parametrize("controls", [["DMSO", "untreated"], ["untreated"], ["vehicle", "none"]])
def test_wells_give_one_curve_as_a_table_and_as_a_plate(lab, controls):
    doses = [0.01, 0.03, 0.1, 0.3, 1, 3, 10]
    rows = [("blank", 0, 50.0), *((name, 0, 50.0 + 900 * (place + 1)) for place, name in enumerate(controls))]
    rows += [("X", dose, 50 + 900 / (1 + dose / 0.5)) for dose in doses]
    table, plates = as_table_and_plates(
        pl.DataFrame(rows * 2, ["agent", "dose_um", "signal"], orient="row", infer_schema_length=None)
    )
    analyses = {name: {"kind": "dose_response", "dataset": name[0]} for name in ("table", "plates")}
    lab.run_frames({"name": "s", "datasets": {"t": table, "p": plates}, "analyses": analyses})
    assert lab.sql("SELECT ic50_um FROM latest.dose_response_fits")["ic50_um"].to_list() == pytest.approx(
        [0.5, 0.5], rel=1e-4
    )


def test_viability_is_predicted_alike_from_a_table_and_from_plates(lab):
    tables, found = experiment(), []
    for viability in as_table_and_plates(tables["v"].select("condition", signal=pl.col("viability") * 700)):
        entry = {"measurements": {"frame": tables["m"], "scale": "log2"}, "samples": tables["s"], "control": "c00"}
        analyses = {"n": {"kind": "network", "dataset": "d", "top_k": 9}, "p": {"kind": "predict", "network": "n"}}
        lab.run_frames(
            {"name": "s", "datasets": {"d": entry | {"treatments": tables["t"]} | viability}, "analyses": analyses}
        )
        found.append({"effects": lab.result("predicted_effects").filter(node="viability")})
    assert_same(*found)


USING_PRIORS = {
    "changes": {"kind": "differential", "dataset": "d"},
    "activity": {"kind": "kinase_activity", "contrasts": "changes", "prior": "p"},
    "states": {"kind": "gmm", "contrasts": "changes", "method": "p_value"},
    "routes": {"kind": "logic", "gmm": "states", "prior": "p", "conditions": ["c01"], "solver": "exact"},
    "net": {"kind": "network", "dataset": "d", "method": "spearman", "top_k": 100},
    "known": {"kind": "compare", "networks": ["net"], "prior": "p"},
    "survival": {"kind": "response", "dataset": "d", "methods": ["pls_vip"], "permutations": 19, "folds": 3},
    "aims": {"kind": "targets", "network": "net", "response": "survival", "driver": "P00", "prior": "p"},
}


def from_prior(lab, tables):
    entry = {
        "measurements": {"frame": tables["m"], "scale": "log2"},
        "samples": tables["s"],
        "treatments": tables["t"],
        "viability": {"frame": tables["v"], "scale": "fraction"},
        "control": "c00",
    }
    lab.run_frames({"name": "s", "datasets": {"d": entry}, "priors": {"p": tables["p"]}, "analyses": USING_PRIORS})
    names = ("kinase_activities", "network_accuracy", "cue_targets", "logic_fits", "edge_labels")
    return {name: lab.result(name) for name in names}


@pytest.fixture(scope="module")
def curated(module_lab):
    found = from_prior(module_lab, experiment())
    assert ("known" in found["edge_labels"]["label"], "substrate" in found["cue_targets"]["relation"]) == (True, True)
    return found


def test_a_predicted_record_is_no_knowledge_to_any_analysis(lab, curated):
    tables = experiment()
    guesses = pl.DataFrame({"enzyme": ["K1", "P02", "P03"], "site": ["P00_S1", "P03_S1", "P04_S1"], "predicted": "yes"})
    found = from_prior(lab, tables | {"p": pl.concat([tables["p"], guesses], how="diagonal")})
    labels = found.pop("edge_labels")
    assert labels.filter(label="predicted")["source"].sort().to_list() == ["fP02_S1", "fP03_S1"]
    assert_same(found, curated)


def test_accessions_stand_for_names_in_every_analysis(lab, curated):
    """The data name their proteins in their own way, and the treatments give their targets as accessions."""
    tables = experiment()

    def accession(name):
        return pl.col(name).str.replace(r"^P(\d\d).*", "Q100${1}").str.replace(r"^K(\d)", "O2000${1}")

    renamed = {
        "m": tables["m"].with_columns(
            pl.col("sites").str.replace("^P(0[1-9]|1)", "Other${1}"), accession=accession("sites")
        ),
        "p": tables["p"].with_columns(enzyme_accession=accession("enzyme"), substrate_accession=accession("site")),
        "t": tables["t"].with_columns(targets=pl.col("targets").replace({"K0": "O20000", "K1": "k1"})),
    }
    assert_same(curated, from_prior(lab, tables | renamed))


def test_a_phosphatase_is_one_whether_its_sign_is_stated_or_implied(lab):
    tables, is_phosphatase = experiment(), pl.col("enzyme") == "K0"
    priors = (
        {"sign": pl.when(is_phosphatase).then(-1)},
        {"database": pl.when(is_phosphatase).then(pl.lit("DEPOD"))},
        {"sign": pl.when(is_phosphatase, pl.col("site") == "P00_S1").then(-1)},
    )
    stated, *implied = (from_prior(lab, tables | {"p": tables["p"].with_columns(**each)}) for each in priors)
    assert stated["kinase_activities"].filter(kinase="K0", condition="c01")["score"].to_numpy().min() > 0
    for found in implied:
        assert_same(stated, found)


@pytest.mark.parametrize(("separator", "decimal", "spelled"), [(",", ".", '"{:,}"'), (";", ",", "{:_}")])
def test_a_number_in_the_sample_sheet_is_read_like_any_other(lab, separator, decimal, spelled):
    counts = [950, 1200, 2100, 800, 1750, 1010, 3300, 640]
    lab.write("m.csv", wide(np.random.default_rng(0).normal(20, 1, (5, 8))))
    found = []
    for spelling in ("{}", spelled):
        rows = [(f"s{i:03}", "ab"[i % 2], spelling.format(count).replace("_", ".")) for i, count in enumerate(counts)]
        lab.write("s.csv", "".join(separator.join(row) + "\n" for row in [("sample", "condition", "cells"), *rows]))
        entry = {"measurements": {"path": "m.csv", "scale": "log2"}, "samples": {"path": "s.csv", "decimal": decimal}}
        analysis = {"kind": "differential", "dataset": "d", "covariates": ["cells"]}
        lab.run({"name": "s", "datasets": {"d": entry | {"control": "a"}}, "analyses": {"x": analysis}})
        found.append({"changes": lab.result("differential_sites")})
    assert_same(*found)


def test_a_condition_has_one_spelling_in_all_tables(lab):
    tables = experiment()
    sheet = tables["s"].with_columns(cell_line=pl.col("batch").replace({"day1": "HeLa", "day2": "MCF7"})).drop("batch")
    entry = {"measurements": {"frame": tables["m"], "scale": "log2"}, "samples": sheet, "treatments": tables["t"]}
    analyses = {key: USING_PRIORS[key] for key in ("changes", "routes")} | {
        "states": {"kind": "gmm", "contrasts": "changes", "method": "mixture"},
        "overview": {"kind": "explore", "dataset": "d"},
        "groups": {"kind": "dynamic_clusters", "dataset": "d", "shuffles": 0, "level_shuffles": 0},
    }
    analyses["routes"] = analyses["routes"] | {"conditions": ["HeLa c01"]}
    entry["measurements"]["frame"] = tables["m"].fill_null(20)
    lab.run_frames(
        {"name": "s", "datasets": {"d": entry | {"control": "c00"}}, "priors": {"p": tables["p"]}, "analyses": analyses}
    )
    names = lab.result("prepared_samples")
    clusters = lab.result("cluster_assignments")
    assert (
        set(clusters.filter(item_type="condition")["item"])
        == set(clusters["condition"].drop_nulls())
        == set(names["series"])
    )
    assert set(lab.result("logic_sites")["condition"]) == {"HeLa c01"}
    assert (
        set(lab.result("differential_sites")["contrast"])
        < set(lab.result("heat_map_cells")["label"])
        == set(names["label"])
    )
    assert "MCF7 c03 15 min" in names["label"]
    paths = lab.result("logic_sites").drop_nulls("path")
    assert paths["path_nodes"].list.join(" > ").to_list() == paths["path"].to_list() != []
