"""The analyses of ODE models, from a study file to SQL."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mutual_info_score

import phosflow
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.dominant_sets import SETTINGS, dominant_sets, similarity
from phosflow.models.dynamics.information import mutual_information
from phosflow.models.dynamics.model import load_model
from phosflow.models.dynamics.partitions import has_moved, variation_matrix

NINE = {"x2", "x3", "x4", "x5", "x14", "x26", "x41", "x47", "x55"}
SERIES = "first: -> A; k1; second: -> Y; k2 * A; A = 0; Y = 0; k1 = 1; k2 = 1"
SBML = '<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"><model>{}</model></sbml>'
SQUARE = (
    '<assignmentRule variable="a{0}"><math xmlns="http://www.w3.org/1998/Math/MathML">'
    "<apply><times/><ci>a{1}</ci><ci>a{1}</ci></apply></math></assignmentRule>"
)


def study(model, **analyses):
    return {"name": "s", "ode_models": {"m": model}, "analyses": {k: {"model": "m", **v} for k, v in analyses.items()}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('import "other.ant"\nx = 1', "imports another file"),
        ('x = 1; import /* hidden */ "other.ant"', "nor valid Antimony"),
        ('<!DOCTYPE sbml [<!ENTITY a "b">]>' + SBML, "DOCTYPE"),
        (SBML.format('<comp:externalModelDefinition comp:source="other.xml"/>'), "external model"),
        (SBML.format("<apply>" * 5000 + "</apply>" * 5000), "levels deep"),
        (SBML.format("<species/>" * 5001), "limit of 5,000"),
        (
            SBML.format(f"<listOfRules>{''.join(SQUARE.format(i + 1, i) for i in range(40))}</listOfRules>"),
            "Written out",
        ),
        ("x' = -delay(x, 1); x = 1", "delay function"),
        ("A -> B; k * A; A = 1; B = 0", "'k' has no initial value"),
        ("<html></html>", "not <sbml>"),
        ("<sbml", "not well-formed"),
        ("feature,a\np,1", "nor valid Antimony"),
        ("", "no species|could not translate|nor valid"),
    ],
    ids=range(13),
)
def test_bad_models_are_refused_by_name(text, message):
    with pytest.raises(ModelError, match=message):
        load_model(text)


def test_a_name_may_contain_the_word_import():
    model = load_model('import_step: A -> B; A; A = 1; B = 0; import_step is "nuclear import"')
    assert model.reactions["import_step"].name == "nuclear import"


def test_mistakes_in_a_study_name_their_cause(lab):
    sweep = {"kind": "simulate", "duration": 1, "input": "EGF"}
    assert "egf_mapk" in lab.fail(study("builtin:mapk"))
    assert "limit" in lab.fail(study("builtin:egf_mapk", a=sweep | {"levels": [{"from": 1, "to": 1e9, "step": 1}]}))
    assert "Did you mean 'EGF'" in lab.fail(study("builtin:egf_mapk", a=sweep | {"input": "egf", "levels": [1]}))
    assert "defined by a rule" in lab.fail(study("builtin:egf_mapk", a=sweep | {"input": "k5", "levels": [1]}))
    lab.write("bad.ant", "A -> ; ;; (")
    assert "bad.ant" in lab.fail(study("bad.ant"))


def test_a_failed_level_is_reported_and_has_no_rows(lab):
    lab.write("m.ant", "x' = k * x^2; x = 1; k = 0")
    sweep = {"kind": "simulate", "duration": 2, "points": 3, "input": "k", "levels": [1, -1]}
    assert "failed" in lab.run(study("m.ant", a=sweep))["a"].notes[0]
    assert lab.sql("SELECT simulation FROM latest.simulation_failures").item() == "level 1.0"
    assert lab.sql("FROM latest.trajectories ORDER BY time")["value"].to_list() == pytest.approx([1, 1 / 2, 1 / 3])


def test_drugs_and_mutants_follow_the_closed_form(lab):
    lab.write("m.ant", SERIES)
    drugs = {
        "a": {"inhibits": ["first"], "ic50": 2, "doses": [2, 6]},
        "b": {"inhibits": ["k2"], "hill": 2, "doses": [3]},
        "c": {"binds": ["A"], "kd": 1, "k_on": 1e6, "doses": [1]},
        "d": {"binds": ["A"], "kd": 1, "k_on": 1e6, "doses": [1]},
    }
    screen = {"drugs": drugs, "pairs": [["a", "b"], ["c", "d"]], "mutants": {"more": {"k1": 3}, "none": {"k1": 0}}}
    lab.run(study("m.ant", a={"kind": "virtual_drugs", "duration": 1, "outputs": ["Y"], "feature": "auc:Y"} | screen))
    effects = lab.sql(
        "FROM latest.drug_effects WHERE mutant = 'more' ORDER BY drug NULLS FIRST, drug_2 NULLS FIRST, dose"
    )
    assert effects["value"][0] == pytest.approx(0.5, rel=1e-5)
    expected = [0, 0.5, 0.75, 0.95, 0.975, 0.9, 0.5, 2 / 3, 0.5]
    assert effects["inhibition"].to_list() == pytest.approx(expected, abs=1e-4)
    assert effects["bliss_excess"].drop_nulls().to_list() == pytest.approx([0, 0, -1 / 12], abs=1e-4)
    assert effects["resistance"].abs().max() < 1e-4
    assert lab.count("latest.drug_effects WHERE mutant = 'none' AND inhibition IS NOT NULL") == 0


def test_every_analysis_runs_on_the_builtin_model(tmp_path):
    common, sweep = {"duration": 100}, {"input": "EGF", "levels": [5, {"from": 500, "to": 5000, "step": 500}]}
    outputs = common | {"outputs": ["ERK_PP", "ERKi_PP"]}
    analyses = {
        "course": common | {"kind": "simulate", "knock_out": ["MEK"], "species": ["ERK_PP"]},
        "groups": common | sweep | {"kind": "dynamic_clusters", "shuffles": 20, "level_shuffles": 5},
        "code": outputs | sweep | {"kind": "encoding"},
        "singles": outputs | {"kind": "knockouts"},
        "pairs": outputs | {"kind": "knockouts", "pairwise": True, "species": ["Shc", "Grb2", "Prot"]},
        "noise": common | {"kind": "robustness", "noise": [0, 0.3], "draws": 5},
    }
    phosflow.run(study("builtin:egf_mapk", **analyses), warehouse=tmp_path / "w.duckdb", direct=True)

    def sql(query):
        return phosflow.sql(query, warehouse=tmp_path / "w.duckdb")

    assert sql("SELECT max(abs(value)) FROM latest.trajectories").item() < 1e-12
    silenced = sql("SELECT species FROM latest.knockout_effects WHERE is_silenced AND analysis = 'singles'")["species"]
    assert set(silenced) == {"EGF", "EGFR", "EGF_EGFR", "Dimer", "pDimer", "GAP", "Ras_GDP", "Raf", "MEK", "ERK"}
    assert sql("FROM latest.knockout_effects WHERE species_2 IS NOT NULL").height == 3
    none, much = sql("FROM latest.noise_robustness ORDER BY noise").to_dicts()
    assert none["vi_mean"] == 0 < much["vi_mean"] < much["vi_shuffled"]
    assert sql("FROM latest.feature_information").height == 9
    assert sql("FROM latest.cluster_assignments WHERE analysis = 'groups'").height == 93 * 12
    first = sql("SELECT species, role FROM latest.reaction_species WHERE reaction = 'v1'")
    assert dict(first.rows()) == {"EGF": "reactant", "EGFR": "reactant", "EGF_EGFR": "product"}


def test_a_few_clean_groups_are_parted_by_default():
    times, planted = np.linspace(0, 1, 50), np.repeat([0, 1, 2], [6, 4, 3])
    profiles = np.array([times, 1 - times, np.sin(np.pi * times)])[planted].T
    matrix = similarity(profiles + np.random.default_rng(0).normal(0, 0.01, profiles.shape), 2)
    assert (dominant_sets(matrix, SETTINGS["coarse"]).labels == planted + 1).all()


def test_measured_time_courses_give_their_planted_groups(lab):
    times, random = np.linspace(0, 1, 8), np.random.default_rng(0)
    shapes = {"rise": times, "fall": 1 - times, "peak": np.sin(np.pi * times)}
    rows = [
        (f"{shape}{index}", f"{condition}{step}", (1 + index) * (value + random.normal(0, 0.02)))
        for shape, values in shapes.items()
        for index in range(8)
        for condition in "ab"
        for step, value in enumerate(values)
    ]
    lab.write("m.csv", pl.DataFrame([*rows, ("gap", "a0", 1.0)], ["feature", "sample", "value"], orient="row"))
    sheet = [{"sample": f"{name}{step}", "condition": name, "time_min": step} for name in "ab" for step in range(8)]
    lab.write("s.csv", pl.DataFrame(sheet))
    datasets = {"d": {"measurements": {"path": "m.csv", "scale": "log2"}, "samples": "s.csv"}}
    analyses = {"g": {"kind": "dynamic_clusters", "dataset": "d", "shuffles": 50}}
    assert "'gap'" in lab.run({"name": "s", "datasets": datasets, "analyses": analyses})["g"].notes[0]
    groups = lab.sql("FROM latest.cluster_assignments WHERE condition IS NULL")
    found = groups.select(pl.col("item").str.head(4), "cluster").unique()
    assert found.height == found["cluster"].n_unique() == 3
    assert lab.sql("SELECT r2 FROM latest.reduced_panels").item() > 0.95


def test_the_measures_match_their_definitions():
    random = np.random.default_rng(1)
    a, b = labels = random.integers(0, 4, (2, 50))
    expected = mutual_info_score(a, a) + mutual_info_score(b, b) - 2 * mutual_info_score(a, b)
    np.testing.assert_allclose(variation_matrix(labels), [[0, expected], [expected, 0]])
    assert has_moved(np.array([1, 1, 1, 2, 2]), np.array([2, 2, 1, 1, 1])).tolist() == [0, 0, 1, 0, 0]
    x, y = random.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 4000).T
    for estimator in ("ksg1", "ksg2"):
        assert mutual_information(x, y, random, estimator=estimator) == pytest.approx(-np.log(0.36) / 2, abs=0.04)
    clique = np.repeat([2, 1], [3, 5])
    grouping = dominant_sets((clique[:, None] == clique) - np.eye(8), SETTINGS["converged"])
    assert grouping.labels.tolist() == clique.tolist()
    np.testing.assert_allclose(grouping.cohesiveness, [1 - 1 / 5, 1 - 1 / 3])


@pytest.fixture(scope="module")
def mapk(shared, module_lab):
    """The published study, its other settings, and a reader of the reference results."""
    module_lab.run(shared / "studies/mapk/study.yaml")
    levels = {"input": "x1", "levels": [5, {"from": 50, "to": 5000, "step": 50}], "shuffles": 0, "level_shuffles": 0}
    removal = {"kind": "knockouts", "duration": 100, "set": {"x1": 5000}, "outputs": ["x59", "x83"]}
    others = {
        name: {"kind": "dynamic_clusters", "duration": 100, "setting": name} | levels for name in ("text", "converged")
    }
    others |= {mode: removal | {"mode": mode} for mode in ("initial_only", "block_reactions")}
    others |= {solver: removal | {"solver": solver} for solver in ("batched", "roadrunner")}
    module_lab.run(study(str(shared / "data/sbml_models/BIOMD0000000019.xml"), **others))
    folder = shared / "data/mapk_reference"
    return module_lab.sql, lambda name: (pl.read_csv if name.endswith("csv") else pl.read_parquet)(folder / name)


@pytest.mark.parametrize(("analysis", "setting"), [("groups", "coarse"), ("text", "text"), ("converged", "converged")])
def test_groups_equal_the_reference(mapk, analysis, setting):
    sql, reference = mapk
    groups = sql(
        f"SELECT item AS species, level AS egf, cluster FROM latest.cluster_assignments WHERE analysis = '{analysis}'"
    )
    by_level = reference("groups_per_dose.parquet").filter(setting=setting).join(groups, ["species", "egf"])
    assert (by_level["group"] == by_level["cluster"]).sum() == 101 * 93
    consensus = reference("consensus_groups.csv").filter(setting=setting)
    consensus = consensus.join(groups.filter(pl.col("egf").is_null()), "species")
    assert (consensus["group"] == consensus["cluster"]).sum() == 93
    ours = sql(f"FROM latest.grouping_map WHERE analysis = '{analysis}' AND level IS NOT NULL ORDER BY level")
    theirs = reference("vi_mds.csv").filter(setting=setting)
    np.testing.assert_allclose(
        ours["vi_to_previous", "mds_1", "mds_2"], theirs["vi_to_previous", "mds1", "mds2"], atol=1e-6
    )


def test_the_findings_on_groups(mapk):
    sql, _ = mapk
    outputs = "latest.cluster_assignments WHERE analysis = 'groups' AND item IN ('x59', 'x83') AND level IS NOT NULL"
    assert sql(f"SELECT level FROM {outputs} GROUP BY level, cluster HAVING count(*) = 2").height == 101
    consensus = sql("FROM latest.cluster_cohesiveness WHERE analysis = 'groups' AND level IS NULL ORDER BY cluster")
    assert consensus["is_below_chance"].to_list() == [False] * 4 + [True]
    assert consensus["chance"][0] == pytest.approx(0.77, abs=0.02)
    panel = sql("FROM latest.cluster_representatives WHERE analysis = 'groups' AND rank = 1 ORDER BY cluster")
    assert panel["item"].to_list() == ["x37", "x88", "x87", "x40", "x58"]
    scores = sql("SELECT r2, random_median_r2 FROM latest.reduced_panels WHERE analysis = 'groups'").row(0)
    assert scores == pytest.approx((0.89, 0.83), abs=0.015)


@pytest.mark.parametrize("analysis", ["removals", "batched", "roadrunner", "initial_only", "block_reactions"])
def test_knockouts_equal_the_reference(mapk, analysis):
    sql, reference = mapk
    effects = sql(f"FROM latest.knockout_effects WHERE analysis = '{analysis}'").join(
        reference("knockouts.csv"), "species"
    )
    column = f"pct_{analysis}" if f"pct_{analysis}" in effects else "pct_clamp"
    assert effects.height == 93
    np.testing.assert_allclose(effects["percent_change"], effects[column], atol=0.05)
    if column == "pct_clamp":
        assert set(effects.filter("is_silenced")["species"]) == NINE
        assert effects["is_nearly_silenced"].sum() == 17
        assert effects.filter(rank=pl.col("rank").max())["species", "percent_change"].row(0) == (
            "x61",
            pytest.approx(511, abs=1),
        )


def test_features_information_and_robustness_match_the_reference(mapk):
    sql, reference = mapk
    expected, estimates = reference("features_per_dose.parquet"), reference("mutual_information.csv")
    for name, ksg1, noisy in estimates["feature", "ksg1", "ksg1_log_noise5"].rows():
        feature = name.replace("_erkppi", ":x83").replace("_erkpp", ":x59")
        values = sql(f"SELECT value FROM latest.output_features WHERE feature = '{feature}' ORDER BY level")["value"]
        np.testing.assert_allclose(values, expected[name], rtol=1e-4, atol=0.0101 * name.startswith("t_"))
        row = sql(f"FROM latest.feature_information WHERE feature = '{feature}'").row(0, named=True)
        assert row["noise_free_information"] == pytest.approx(ksg1, abs=0.02)
        assert row["information"] == pytest.approx(noisy, abs=0.1)
    ours, theirs = (
        sql("FROM latest.noise_robustness ORDER BY noise"),
        reference("noise_robustness.csv").filter(setting="coarse"),
    )
    assert ((ours["vi_mean"] - theirs["vi_mean"]).abs() < 3.5 * theirs["vi_sd"] / np.sqrt(20)).all()
    np.testing.assert_allclose(ours["vi_shuffled"], theirs["vi_shuffled_labels"], atol=0.1)
