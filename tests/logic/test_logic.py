"""`logic`, `target_test` and `compare`, from study files to a real warehouse."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

import phosflow
from support.logic_cases import planted
from support.small_study import wide

CASE = planted(3, drugs=2, noise=0, decoys=0.7)
QUICK = {"models": 500, "restarts": 2, "permutations": 19}


def write_study(lab, **analyses):
    """Two inhibitors with planted effects, and a third condition that does nothing."""
    screen = CASE.screen
    effects = dict(zip(screen.drugs, screen.is_hit.T, strict=True)) | {"inert": np.zeros(len(screen.sites), bool)}
    rows = [
        (site, drug, -2.0 if is_hit else 0.1, 1e-4 if is_hit else 0.8)
        for drug, hits in effects.items()
        for (site,), is_hit in zip(screen.sites, hits, strict=True)
    ]
    lab.write("changes.csv", pl.DataFrame(rows, ["feature", "condition", "log2_fc", "adj_p"], orient="row"))
    lab.write("drugs.csv", "condition,agent,targets\ndrug0,first,K0\ndrug1,second,K1\ninert,third,\n")
    lab.write("prior.csv", pl.DataFrame(CASE.records, ["enzyme", "substrate", "site"], orient="row"))
    return {
        "name": "planted",
        "datasets": {"screen": {"contrasts": "changes.csv", "treatments": "drugs.csv"}},
        "priors": {"known": "prior.csv"},
        "analyses": {"states": {"kind": "gmm", "contrasts": "screen"}} | analyses,
    }


def logic(**parameters):
    return {"kind": "logic", "gmm": "states", "prior": "known"} | parameters


def target_test(**parameters):
    return logic(kind="target_test", **QUICK, **parameters)


def rows_of(lab, table, analysis):
    return lab.sql(f"SELECT * FROM latest.{table} WHERE analysis = ?", [analysis])


def selected(lab, analysis):
    return set(rows_of(lab, "edge_confidences", analysis).filter("is_selected").select("source", "target").rows())


@pytest.fixture(scope="module")
def simulated(module_lab):
    study = write_study(
        module_lab,
        both=logic(**QUICK),
        exact=logic(solver="exact", solutions=4, permutations=0),
        paper=logic(conditions="drug0", update="paper", generations=12, **QUICK),
        which=target_test(conditions=["drug0", "drug1"], shuffles=2),
        alike={"kind": "compare", "networks": ["both", "exact", "paper"]},
    )
    return module_lab.run(study)


@pytest.mark.parametrize("analysis", ["both", "exact"])
def test_two_conditions_share_one_network_that_explains_the_planted_sites(module_lab, simulated, analysis):
    found = {edge for edge in selected(module_lab, analysis) if "_" in edge[1]}
    assert len(found & CASE.true_edges) > 0.85 * max(len(found), len(CASE.true_edges))
    sites = rows_of(module_lab, "logic_sites", analysis)
    assert sites.height == CASE.screen.is_hit.sum() and sites["is_explained"].mean() > 0.9
    for condition, site, path in sites.filter("is_explained").select("condition", "site", "path").rows():
        nodes = path.split(" > ")
        assert (nodes[0], nodes[-1]) == (f"K{condition[-1]}", site)
        assert set(itertools.pairwise(nodes)) <= selected(module_lab, analysis)
    assert rows_of(module_lab, "edge_confidences", analysis)["confidence"].is_between(0, 1).all()
    assert f"{analysis}: conditions without a target, left out: 1 ('inert')" in simulated.notes


def test_fits_generations_and_frequencies_are_stored(module_lab, simulated):
    sampled, exact, paper = (
        rows_of(module_lab, "logic_fits", name).row(0, named=True) for name in ("both", "exact", "paper")
    )
    assert exact["gap"] == 0 and exact["is_converged"] and sampled["gap"] is None
    assert exact["best_score"] - 1e-9 <= sampled["best_score"] <= sampled["mean_score"] < sampled["empty_score"]
    generations = rows_of(module_lab, "logic_generations", "paper")
    assert generations.height == 24 and generations["best_score"].min() == pytest.approx(paper["best_score"])
    assert generations.filter(generation=12)["mean_score"].mean() == pytest.approx(paper["mean_score"])
    assert any(note.startswith("paper: restarts that reached the limit") for note in simulated.notes)
    edges = rows_of(module_lab, "logic_edges", "paper")
    assert edges.height == paper["n_edges"] and (edges.filter("is_forced")["frequency"] == 1).all()


def test_each_drug_of_a_screen_ranks_its_own_target_first(module_lab, simulated):
    rankings = rows_of(module_lab, "target_rankings", "which")
    assert rankings.filter(rank=1).select("condition", "candidate", "is_declared").sort("condition").rows() == [
        ("drug0", "K0", True),
        ("drug1", "K1", True),
    ]
    assert rankings.height == 8 and rankings["is_shuffled"].sum() == 4
    assert (rankings.filter(rank=1)["p"] <= 0.05).all() and (rankings["p"].is_null() == rankings["is_shuffled"]).all()
    assert rows_of(module_lab, "logic_fits", "both")["p"].item() <= 0.05


def test_the_report_doubts_routes_to_random_hits(lab):
    wrong = logic(conditions="drug0", targets="K0", **QUICK)
    study = write_study(lab, routes=wrong, which=target_test(conditions="drug0", candidates="K0", shuffles=0))
    changes = pl.read_csv(lab.folder / "changes.csv").filter(condition="drug0")
    lab.write("changes.csv", changes.with_columns(pl.col("feature").shuffle(1)))
    lab.run(study)
    page = phosflow.report("planted", lab.folder / "r.html", warehouse=lab.warehouse).read_text()
    assert "The network is not evidence" in page and "Do not take it for the target" in page


def test_the_default_leaves_the_samplers_local_optimum(lab):
    weak = {"models": 100, "generations": 1, "restarts": 1, "permutations": 0}
    lab.run(
        write_study(
            lab,
            **{name: logic(solver=name, **weak) for name in ("auto", "sampler")},
            exact=logic(solver="exact", solutions=0, permutations=0),
        )
    )
    scores = dict(lab.sql("SELECT analysis, best_score FROM latest.logic_fits").rows())
    assert scores["sampler"] - 0.1 > scores["auto"] == pytest.approx(scores["exact"])


def test_logic_networks_are_compared_within_their_backgrounds(module_lab, simulated):
    overlaps = rows_of(module_lab, "network_overlaps", "alike")
    row = overlaps.filter(first_network="both", second_network="exact").row(0, named=True)
    first, second = selected(module_lab, "both"), selected(module_lab, "exact")
    unforced = set(rows_of(module_lab, "logic_edges", "both").filter(~pl.col("is_forced"))["source", "target"].rows())
    possible = len(unforced)
    assert overlaps.height == 3 and row["n_possible"] == possible
    assert row["jaccard"] == len(first & second) / len(first | second)
    first, second = first & unforced, second & unforced
    assert row["p"] == pytest.approx(
        hypergeom.sf(len(first & second) - 1, possible, len(first), len(second)), abs=0, rel=1e-6
    )
    assert (
        rows_of(module_lab, "logic_cores", "alike").filter(node="K0").select("is_core", "is_shared").rows()
        == [(True, True)] * 3
    )
    assert rows_of(module_lab, "logic_overlaps", "alike")["shared_core_kinases"].str.contains("K0").all()


def test_networks_of_another_kind_are_compared_over_all_pairs(lab):
    random = np.random.default_rng(0)
    values = random.normal(size=(12, 3)) @ random.normal(size=(3, 30)) + random.normal(size=(12, 30))
    lab.write("panel.csv", pl.DataFrame(values).with_columns(feature=pl.format("f{}", pl.int_range(12))))
    networks = {
        name: {"kind": "network", "dataset": "panel", "method": "dionesus", "top_k": k}
        for name, k in (("few", 10), ("many", 25))
    }
    analyses = networks | {"alike": {"kind": "compare", "networks": ["few", "many"]}}
    lab.run(
        {
            "name": "s",
            "datasets": {"panel": {"measurements": {"path": "panel.csv", "scale": "log2"}}},
            "analyses": analyses,
        }
    )
    row = rows_of(lab, "network_overlaps", "alike").row(0, named=True)
    assert (row["n_shared"], row["jaccard"]) == (10, 0.4) and 100 < row["n_possible"] <= 132
    assert row["p"] == pytest.approx(hypergeom.sf(9, row["n_possible"], 10, 25), rel=1e-6, abs=0)
    assert lab.count("latest.logic_overlaps") == 0


def test_an_ordinary_experiment_goes_from_intensities_to_a_network(lab):
    study = write_study(lab, network=logic(**QUICK))
    random, sites = np.random.default_rng(0), [site for (site,) in CASE.screen.sites]
    samples = [(f"{condition}{n}", condition) for condition in ("dmso", "drug") for n in range(4)]
    values = {
        sample: 20 + random.normal(0, 0.2, len(sites)) - 2 * CASE.screen.is_hit[:, 0] * (condition == "drug")
        for sample, condition in samples
    }
    lab.write("sites.csv", pl.DataFrame({"feature": sites} | values))
    lab.write("samples.csv", pl.DataFrame(samples, ["sample", "condition"], orient="row"))
    lab.write(
        "drugs.csv", "condition,agent,targets\ndmso,growth factor,K20\ndrug,growth factor,K20\ndrug,inhibitor,K0\n"
    )
    files = {
        "measurements": {"path": "sites.csv", "scale": "log2"},
        "samples": "samples.csv",
        "treatments": "drugs.csv",
    }
    study["datasets"] = {"screen": files | {"control": "dmso"}}
    study["analyses"] |= {
        "changes": {"kind": "differential", "dataset": "screen", "normalize": "none"},
        "states": {"kind": "gmm", "contrasts": "changes"},
    }
    lab.run(study)
    assert len(selected(lab, "network") & CASE.true_edges) > 0.7 * len(CASE.true_edges)
    assert rows_of(lab, "logic_nodes", "network").filter("is_target")["node"].to_list() == ["K0"]


def test_a_supplied_background_is_taken_as_it_is_and_regulatory_sites_guide_placement(lab):
    lab.write("own.csv", "source,target,sign\nT,A_S1,1\nT,A_S2,1\nA_S2,A,1\nA,P_S1,1\nT,G_S9,1\nG_S9,G,-1\n")
    study = write_study(lab, network=logic(background="own", targets="T", solver="exact"))
    lab.write("prior.csv", "enzyme,site,predicted\nA,UP_S1,yes\nG,UP_S1,yes\n")
    lab.write(
        "changes.csv",
        "feature,condition,log2_fc,adj_p\nP_S1,d,-2,1e-4\nG_S9,d,-2,1e-4\nUP_S1,d,2,1e-4\nX_S1,d,1,1e-3\n",
    )
    study["priors"]["own"], study["datasets"]["screen"] = "own.csv", {"contrasts": "changes.csv"}
    lab.run(study)
    assert rows_of(lab, "logic_edges", "network").height == 6
    assert selected(lab, "network") == {("T", "A_S2"), ("A_S2", "A"), ("A", "P_S1"), ("T", "G_S9")}
    placements = rows_of(lab, "logic_placements", "network").sort("enzyme")
    assert placements.select("enzyme", "agrees", "is_placed").rows() == [("A", False, False), ("G", True, True)]
    reasons = rows_of(lab, "logic_sites", "network").drop_nulls("reason").select("site", "reason")
    assert dict(reasons.rows()) == {"UP_S1": "only_predicted", "X_S1": "not_in_prior"}


def test_the_order_of_rows_changes_nothing(lab):
    study = write_study(lab, network=logic(**QUICK), which=target_test(conditions="drug0", shuffles=1))
    results = []
    for _ in range(2):
        lab.warehouse.unlink(missing_ok=True)
        assert lab.run(study)["network"].status == "computed"
        tables = (rows_of(lab, "edge_confidences", "network"), rows_of(lab, "target_rankings", "which"))
        results.append([table.drop("run_id").sort(pl.all()).rows() for table in tables])
        for name in ("changes.csv", "prior.csv"):
            lab.write(name, pl.read_csv(lab.folder / name).reverse())
    assert results[0] == results[1]


def test_what_cannot_be_explained_is_refused_with_its_cause(lab):
    refused = {
        "The target K0A is not in the prior, so no path can start from it. Near matches: K0": logic(targets="K0A"),
        "no scores for a condition 'drug'. Did you mean": logic(conditions="drug"),
        "no scores for a condition 'drugs1'": logic(targets={"drugs1": "K1"}),
        "No target is known for 'inert'": logic(conditions=["drug0", "inert"]),
        "No feature is perturbed and significant in 'inert'": logic(conditions="inert", targets="K0"),
        "No perturbed site of 'drug1' can be reached from 'LONE'": logic(conditions="drug1", targets="LONE"),
        "The best model explains no perturbed site": logic(
            forced_edges="never", size_penalty=1e6, free_integrators=True, targets="UP", **QUICK
        ),
        "can be reached from any of 'LONE'": target_test(candidates=["LONE"]),
        "The target K99 is not in the prior": target_test(candidates={"wrong": ["K0", "K99"]}),
    }
    study = write_study(lab, **{f"case{number}": each for number, each in enumerate(refused.values())})
    lab.write("prior.csv", (lab.folder / "prior.csv").read_text() + "LONE,Z,Z_S1\nUP,K0,K0_S8\n")
    message = lab.fail(study)
    assert [cause for cause in refused if cause not in message] == []
    assert lab.count("latest.logic_fits") == lab.count("latest.target_rankings") == 0


def test_a_condition_without_effect_beside_others_is_named(lab):
    study = write_study(
        lab,
        network=logic(targets={"inert": "K20", "drug1": "LONE"}, **QUICK),
        which=target_test(candidates=["K0", "LONE"], shuffles=0),
    )
    lab.write("prior.csv", (lab.folder / "prior.csv").read_text() + "LONE,Z,Z_S1\n")
    notes = lab.run(study).notes
    assert "network: conditions with no perturbed site: 1 ('inert')" in notes
    assert "network: conditions with no perturbed site that their targets can reach: 1 ('drug1')" in notes
    assert "which: conditions with no perturbed site that any candidate can reach, not ranked: 1 ('inert')" in notes
    assert (
        rows_of(lab, "target_rankings", "which").filter(candidate="LONE").select("rank", "n_reachable").rows()
        == [(2, 0)] * 2
    )


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        (logic(solver="sampler", time_limit=5), "time_limit has no effect with solver: sampler"),
        (logic(solver="exact", update="paper"), "update has no effect with solver: exact"),
        (logic(cap=5), "cap has no effect with update: elite"),
        (logic(background="known", predicted="all"), "predicted has no effect with a background"),
        (logic(solver="exact", forced_edges="first"), "no generations"),
        ({"kind": "logic", "gmm": "states"}, "name a `prior`"),
        ({"kind": "compare", "networks": ["states", "states"]}, "listed twice"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(lab, analysis, message):
    assert message in lab.fail(write_study(lab, wrong=analysis))


@pytest.fixture(scope="module")
def mcf7(module_lab, shared):
    for name in ("mtor", "two_labs"):
        module_lab.run(shared / f"studies/mcf7/{name}.yaml")
    return module_lab


@pytest.mark.parametrize("analysis", ["sampled", "optimal"])
def test_the_mtor_network_from_fold_changes_alone(mcf7, analysis):
    edges = {f"{source} {target}".replace("_HUMAN", "") for source, target in selected(mcf7, analysis)}
    known = {"MTOR 4EBP1_S65", "MTOR AKTS1_S183", "MTOR MYC_S62", "MTOR KS6B1_S447", "KS6B1 RICTR_T1135"}
    assert known <= edges and len(edges) <= 90
    placed = rows_of(mcf7, "logic_placements", analysis).filter("is_placed", site="CCNL1_HUMAN_S335")
    assert placed["path"].item().replace("_HUMAN", "").split(" > ")[::2] == ["MTOR", "AKT1", "CDK2"]
    optimum = rows_of(mcf7, "logic_fits", "optimal")["best_score"].item()
    assert rows_of(mcf7, "logic_fits", analysis)["best_score"].item() == pytest.approx(optimum)


def test_mtor_ranks_above_mek_and_shuffled_priors(mcf7):
    first, *rest = rows_of(mcf7, "target_rankings", "which_target").sort("rank").rows(named=True)
    assert first["candidate"] == "mtor" and len(rest) == 4
    assert first["p"] == rows_of(mcf7, "logic_fits", "sampled")["p"].item() == 0.01
    assert all(
        each["mean_score"] > first["mean_score"] + 2 and each["path_length"] > first["path_length"] for each in rest
    )


def test_the_two_data_sets_share_kinases_more_than_sites(mcf7):
    shared = rows_of(mcf7, "logic_overlaps", "agreement").row(0, named=True)
    assert {"MTOR_HUMAN", "KS6B1_HUMAN"} <= set(shared["shared_core_kinases"].split(";"))
    assert shared["n_shared_core_sites"] / shared["n_second_core_sites"] < 0.3 < shared["second_core_share"]
    assert rows_of(mcf7, "network_overlaps", "agreement")["p"].item() < 0.001


def test_a_passing_response_is_not_outvoted_by_the_other_times(lab):
    study, is_hit = write_study(lab, routes=logic(**QUICK)), CASE.screen.is_hit[:, 0]
    samples = pl.DataFrame(
        [
            (f"s{number}", *each[:2])
            for number, each in enumerate(itertools.product(("none", "drug0"), range(6), "abc"))
        ],
        ["sample", "condition", "time_min"],
        orient="row",
    )
    is_responding = samples.select((pl.col("condition") == "drug0") & (pl.col("time_min") == 2)).to_numpy().T
    values = (
        np.random.default_rng(0).normal(20, 0.1, (len(is_hit), samples.height)) - 2 * is_hit[:, None] * is_responding
    )
    lab.write("m.csv", wide(values, [site for (site,) in CASE.screen.sites], samples["sample"].to_list()))
    lab.write("s.csv", samples)
    lab.write("drugs.csv", "condition,agent,targets\ndrug0,first,K0\n")
    files = {"measurements": {"path": "m.csv", "scale": "log2"}, "samples": "s.csv", "treatments": "drugs.csv"}
    study["datasets"]["screen"] = files | {"control": "none"}
    study["analyses"] |= {
        "changes": {"kind": "differential", "dataset": "screen"},
        "states": {"kind": "gmm", "contrasts": "changes", "method": "p_value"},
    }
    lab.run(study)
    sites = rows_of(lab, "logic_sites", "routes")
    assert set(sites["condition"]) == {"drug0"}
    assert sites["is_explained"].sum() > 0.85 * is_hit.sum()
