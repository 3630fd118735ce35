"""`explore`, `response`, `targets` and the evidence view, from study files."""

import numpy as np
import polars as pl
import pytest

N = 48
CONDITIONS = [f"c{index:02}" for index in range(N)]
FAST = {"kind": "response", "dataset": "data", "permutations": 19, "folds": 4, "components": [1, 2]}
OVERVIEW = {"kind": "explore", "dataset": "data"}
ANALYSES = {
    "net": {"kind": "network", "dataset": "data", "method": "dionesus"},
    "survival": FAST,
    "candidates": {"kind": "targets", "network": "net", "response": "survival", "driver": "EGFR"},
}


def planted(lab, seed=0, effect=-1.0, times=(None,)):
    """An inhibitor lowers EGFR, which raises STAT1, which moves viability. So does AKT1, on its own."""
    generator = np.random.default_rng(seed)

    def noise(sd=1.0):
        return generator.normal(0, sd, N)

    inhibited = np.arange(N) % 2
    driver = noise(0.6) - 1.5 * inhibited
    mediator, general = driver + noise(0.6), noise()
    signals = {"EGFR_Y1086": driver, "EGFR_Y1173": driver + noise(0.5), "STAT1_Y701": mediator, "AKT1_S473": general}
    signals |= {"GAB2_Y452": driver + noise(0.6), "OFF_S1": 2 * inhibited + noise(0.4)}
    signals |= {f"IDLE{index}_S1": noise() for index in range(14)}
    samples = [(f"{name}_{time}", name, time) for time in times for name in CONDITIONS]
    # Only the last time carries the signal.
    values = np.hstack([generator.normal(size=(len(signals), N * (len(times) - 1))), list(signals.values())])
    wide = pl.DataFrame(values, [sample for sample, *_ in samples], orient="row")
    lab.write("m.csv", wide.insert_column(0, pl.Series("feature", list(signals))))
    viability = 0.3 * (effect * mediator + 0.7 * abs(effect) * general + noise(0.3))
    sheet = pl.DataFrame(samples, {"sample": pl.String, "condition": pl.String, "time_min": pl.Float64}, orient="row")
    lab.write("s.csv", sheet.with_columns(migration=np.tile(3 * general + 10, len(times)), donor=pl.lit("Ann")))
    lab.write("t.csv", pl.DataFrame({"condition": CONDITIONS[1::2], "agent": "erlotinib", "targets": "EGFR"}))
    lab.write("v.csv", pl.DataFrame({"condition": CONDITIONS, "viability": viability}))
    return {
        "measurements": {"path": "m.csv", "scale": "log2"},
        "samples": "s.csv",
        "treatments": "t.csv",
        "viability": {"path": "v.csv", "scale": "log2"},
    }


def study(dataset, **analyses):
    return {"name": "s", "datasets": {"data": dataset}, "analyses": analyses}


@pytest.mark.parametrize(("seed", "effect", "action", "arrow"), [(0, -1, "activate", "-|"), (11, 1, "inhibit", "->")])
def test_the_planted_mediator_ranks_first(lab, seed, effect, action, arrow):
    opposite = ANALYSES["candidates"] | {"goal": "raise"}
    lab.run(study(planted(lab, seed, effect), **ANALYSES, opposite=opposite))
    best = lab.sql("SELECT * FROM latest.drug_targets WHERE rank = 1 ORDER BY analysis")
    assert best["feature"].to_list() == ["STAT1_Y701"] * 2
    assert best["action"][0] == action != best["action"][1]
    assert best["path"][0].startswith("EGFR_Y1")
    assert best["path"][0].endswith(f" -> STAT1_Y701 {arrow} viability")
    assert ("AKT1_S473", "inhibit") in lab.sql("SELECT feature, action FROM latest.general_targets").rows()
    controls = lab.sql("SELECT DISTINCT feature FROM latest.negative_controls")["feature"]
    assert len(controls) > 3
    assert controls.str.starts_with("IDLE").all()
    assert lab.sql("SELECT DISTINCT drivers FROM latest.drug_target_summaries").item() == "EGFR_Y1086;EGFR_Y1173"
    evidence = lab.sql("SELECT * FROM latest.protein_evidence WHERE protein = 'STAT1'").row(0, named=True)
    assert (evidence["target_rank"], evidence["target_action"], evidence["phenotype"]) == (1, action, "viability")
    selected = "latest.edge_confidences WHERE analysis = 'net' AND is_selected AND {} = 'STAT1_Y701'"
    n_parents, n_children = (lab.count(selected.format(end)) for end in ("target", "source"))
    assert (evidence["n_network_parents"] or 0, evidence["n_network_children"] or 0) == (n_parents, n_children)
    assert evidence["n_kinds"] == 1 + (n_parents + n_children > 0)


def test_a_cue_s_children_are_told_apart(lab):
    lab.write("prior.csv", "enzyme,site\nEGFR,GAB2_Y452\nEGFR,STAT1_Y701\nSRC,OFF_S1\n")
    analyses = ANALYSES | {"candidates": ANALYSES["candidates"] | {"prior": "known", "min_confidence": 0}}
    analyses["net"] = ANALYSES["net"] | {"refit": False}
    lab.run(study(planted(lab), **analyses) | {"priors": {"known": "prior.csv"}})
    found = {row[0]: row[1:] for row in lab.sql("SELECT feature, relation, sign, rank FROM latest.cue_targets").rows()}
    assert found["EGFR_Y1086"][0] == "target"
    assert found["GAB2_Y452"][0] == "substrate"
    assert found["OFF_S1"] == ("off_target", 1, 1)


def test_nothing_is_ranked_when_the_response_is_noise(lab):
    summary = lab.run(study(planted(lab, effect=0), **ANALYSES))
    assert "no better than chance" in summary["candidates"].notes[-1]
    for table in ("drug_targets", "general_targets", "negative_controls", "protein_evidence WHERE response_vip > 0"):
        assert lab.count(f"latest.{table}") == 0
    assert lab.count("latest.edge_confidences WHERE analysis = 'survival' AND is_selected") == 0
    assert lab.sql("SELECT is_predictive FROM latest.drug_target_summaries").item() is False
    assert lab.count("latest.cue_targets") > 0


def test_features_at_each_time_are_predictors_and_the_tables_agree(lab):
    lab.run(study(planted(lab, times=(5, 15)), survival=FAST, overview=OVERVIEW))
    shared = lab.sql("SELECT feature, time_min FROM latest.response_predictors WHERE is_shared").rows()
    assert {("STAT1_Y701", 15), ("AKT1_S473", 15)} <= set(shared)
    best = lab.sql("SELECT source, target, sign FROM latest.edge_confidences ORDER BY confidence DESC").row(0)
    assert best == ("STAT1_Y701@15min", "viability", -1)
    again = lab.sql(
        "SELECT q2, 1 - avg((observed - predicted) ** 2) / var_pop(observed) AS again FROM latest.response_fits "
        "JOIN latest.response_predictions USING (method) GROUP BY method, q2"
    )
    assert again.height == 6
    np.testing.assert_allclose(again["q2"], again["again"])
    chosen = "latest.response_tuning JOIN latest.response_fits USING (method, n_predictors) WHERE is_chosen"
    assert lab.count(chosen) == 4
    assert lab.sql("SELECT sum(n_pairs) FROM latest.correlation_histogram").item() == 40 * 39 / 2
    assert lab.count("latest.cluster_assignments") == 20 + N


def test_any_column_or_feature_can_be_the_phenotype(lab):
    dataset = planted(lab)
    del dataset["viability"]
    single = FAST | {"methods": "single"}
    lab.run(study(dataset, a=single | {"phenotype": "migration"}, b=single | {"phenotype": "EGFR_Y1173"}))
    found = lab.sql("SELECT feature FROM latest.response_predictors ORDER BY analysis")["feature"]
    assert found.to_list() == ["AKT1_S473", "EGFR_Y1086"]
    assert "'migration'" in lab.fail(study(dataset, a=single | {"phenotype": "migraton"}))
    assert "'Ann', which is not a number" in lab.fail(study(dataset, a=single | {"phenotype": "donor"}))
    assert "needs 'viability'" in lab.fail(study(dataset, a=single))


def test_replicates_gaps_and_conditions_without_viability(lab):
    dataset = planted(lab) | {"viability": {"path": "v.csv", "scale": "percent"}}
    stated = pl.read_csv(lab.folder / "v.csv").with_columns(viability=100 * 2 ** pl.col("viability")).head(40)
    lab.write("v.csv", pl.concat(stated.with_columns(pl.col("viability") + shift) for shift in (-1, 1)))
    lab.write(
        "m.csv",
        pl.read_csv(lab.folder / "m.csv").with_columns(c00_None=pl.when(pl.col("feature") > "H").then("c00_None")),
    )
    notes = "\n".join(lab.run(study(dataset, a=FAST | {"methods": ["ols"]}, b=OVERVIEW)).notes)
    assert "a: conditions without viability, left out: 8" in notes
    assert "a: missing values, filled with the feature's mean: 4" in notes
    observed = lab.sql("SELECT observed FROM latest.response_predictions ORDER BY condition")["observed"]
    np.testing.assert_allclose(observed, stated["viability"] / 100)
    assert lab.sql("SELECT DISTINCT n_conditions FROM latest.single_predictors ORDER BY 1").to_series().to_list() == [
        39,
        40,
    ]


def test_mistakes_are_explained(lab):
    dataset = planted(lab)
    assert "'EGFR'" in lab.fail(
        study(dataset, **ANALYSES | {"candidates": ANALYSES["candidates"] | {"driver": "EGRF"}})
    )
    assert "Add pls_vip" in lab.fail(study(dataset, **ANALYSES | {"survival": FAST | {"methods": ["ols"]}}))
    assert "Raise `permutations`" in lab.fail(study(dataset, a=FAST | {"alpha": 0.01}))


def test_explore_finds_a_swap_in_one_time_course(lab):
    generator = np.random.default_rng(0)
    values = np.repeat(generator.normal(size=(60, 5)), 3, axis=1) + generator.normal(0, 0.2, (60, 15))
    values[:, [0, 14]] = values[:, [14, 0]]
    names = [f"s{index:02}" for index in range(15)]
    lab.write(
        "m.csv",
        pl.DataFrame(values, names, orient="row").insert_column(0, pl.Series("feature", [f"f{i}" for i in range(60)])),
    )
    lab.write("s.csv", pl.DataFrame({"sample": names, "condition": "EGF", "time_min": np.repeat(range(5), 3)}))
    dataset = {"measurements": {"path": "m.csv", "scale": "log2"}, "samples": "s.csv"}
    summary = lab.run(study(dataset, overview=OVERVIEW | {"max_leaves": 20}))
    assert lab.sql("SELECT sample FROM latest.sample_quality WHERE is_likely_swap ORDER BY 1").rows() == [
        ("s00",),
        ("s14",),
    ]
    assert any("(see `max_leaves`) and assigned to the nearest cluster: 40" in note for note in summary.notes)
    assert lab.count("latest.cluster_assignments WHERE item LIKE 'EGF _ min'") == 5
    assert lab.count("latest.sample_components") == 75
    lab.write("s.csv", pl.DataFrame({"sample": names, "condition": ["a"] * 7 + ["b"] * 8}))
    assert "only samples are compared" in lab.run(study(dataset, overview=OVERVIEW)).notes[-1]
    assert lab.count("latest.sample_quality") == 15


def test_the_melanoma_study(lab, shared):
    lab.run(shared / "studies/skmel133/targets.yaml")
    fit = lab.sql("SELECT * FROM latest.response_fits WHERE method = 'pls_vip'").row(0, named=True)
    assert 0.6 < fit["q2"] < fit["q2_unnested"]
    assert fit["p"] == 0.01
    assert lab.count("latest.drug_targets WHERE path LIKE 'MAPKpT202 %'") > 0
    assert lab.count("latest.feature_correlations WHERE abs(r) > 0.5") == 608

    folder = shared / "data/skmel133/reference"
    reference = pl.read_csv(folder / "viability_coefficients.tsv", separator="\t")
    singles = lab.sql("SELECT feature AS protein, r FROM latest.single_predictors").join(reference, "protein")
    assert singles.height == 2 * 82
    np.testing.assert_allclose(singles["r"], singles["pearson"], atol=1e-10)
    theirs = pl.read_csv(folder / "protein_linkage.tsv", separator="\t")
    ours = lab.sql(
        "SELECT coalesce(left_item, left_step::VARCHAR), coalesce(right_item, right_step::VARCHAR), height "
        "FROM latest.linkages WHERE item_type = 'feature' ORDER BY step"
    )
    np.testing.assert_allclose(ours["height"], theirs["height"], atol=1e-10)
    sides = [{reference["protein"][-code - 1] if code < 0 else str(code) for code in row[:2]} for row in theirs.rows()]
    assert [set(row[:2]) for row in ours.rows()] == sides
