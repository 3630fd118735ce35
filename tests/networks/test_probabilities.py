"""Edge probabilities, modules, and a prior as input."""

import numpy as np
import polars as pl
import pytest
from sklearn.neural_network import MLPClassifier

import phosflow
from phosflow.models.networks.evidence import gather_evidence
from phosflow.models.networks.inference import Method, infer_network
from phosflow.models.networks.probability import Classifier, at_false_discovery_rate, shipped_classifier
from phosflow.models.networks.trust import KnownEdges
from support.public_networks import CELL_LINES, datasets, descendants_auroc, dream4, hpn_prior, with_loading
from support.selections import tally_of
from support.simulated_networks import REGIMES, signalling
from support.small_study import wide
from support.time_series import time_series
from support.training_networks import SIMULATORS, training_case

DEFAULT = Method(corrects_loading=True)


def simulated(seed, regime):
    experiment, truth = signalling(seed, **REGIMES[regime])
    return experiment.with_values(np.sqrt(experiment.values)), truth != 0


def assert_probabilities_hold(tallies):
    selected, true, expected, directed, right = np.sum(tallies, axis=0)
    assert true >= 0.7 * selected > 0
    assert right >= 0.6 * directed
    assert abs(expected - true) <= 0.15 * selected


@pytest.mark.parametrize("regime", ["slow, uneven times", "medium", "no time axis"])
def test_selected_edges_are_true_as_often_as_they_claim(regime):
    cases = [simulated(seed, regime) for seed in range(400, 408)]
    assert_probabilities_hold([tally_of(infer_network(each, DEFAULT), truth) for each, truth in cases])


def test_they_are_on_dream4_too(shared):
    cases = [dream4(shared, number) for number in (1, 2, 3)]
    tallies = [tally_of(infer_network(with_loading(each, 0, 0), DEFAULT), truth) for each, truth in cases]
    assert_probabilities_hold(tallies)
    assert np.mean(tallies, axis=0)[1] >= 45


@pytest.mark.parametrize("n_times", [1, 8])
@pytest.mark.parametrize("batch_sd", [0, 0.3])
def test_noise_has_no_edge_and_no_module(lab, n_times, batch_sd):
    generator, batches = np.random.default_rng(n_times), np.arange(48) // 16
    values = 20 + generator.normal(0, 0.3, (200, 48)) + generator.normal(0, batch_sd, (200, 3))[:, batches]
    samples = [f"s{index}" for index in range(48)]
    sheet = {
        "sample": samples,
        "condition": np.arange(48) // n_times,
        "time_min": np.arange(48) % n_times,
        "batch": batches,
    }
    entry = {
        "measurements": {"frame": wide(values, [f"P{index}_S1" for index in range(200)], samples), "scale": "log2"}
    }
    lab.run_frames(
        {
            "name": "s",
            "datasets": {"d": entry | {"samples": pl.DataFrame(sheet)}},
            "analyses": {"n": {"kind": "network", "dataset": "d"}},
        }
    )
    assert lab.count("latest.edge_confidences WHERE is_selected") <= 3
    assert lab.count("latest.network_modules") == 0


def test_the_selection_is_the_largest_that_keeps_the_rate():
    probability, every = np.array([0.6, 1, 0.9, 0.7, 0.7, 0.4]), np.ones(6, dtype=bool)
    chosen = {fdr: probability[at_false_discovery_rate(probability, every, fdr)].tolist() for fdr in (0.15, 0.2, 0.45)}
    assert chosen == {0.15: [1, 0.9], 0.2: [1, 0.9, 0.7, 0.7], 0.45: [0.6, 1, 0.9, 0.7, 0.7]}
    assert not at_false_discovery_rate(probability / 2, every, 0.2).any()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_classifier_equals_scikit_learn():
    rows = np.random.default_rng(0).normal(size=(80, 5))
    fit = MLPClassifier((6, 3), max_iter=5, random_state=0).fit(rows, np.arange(80) % 4)
    layers = tuple(np.vstack(each) for each in zip(fit.coefs_, fit.intercepts_, strict=True))
    ours = Classifier(tuple("abcde"), np.outer([-9, 9, 0, 1], np.ones(5)), layers)
    np.testing.assert_allclose(ours.states(rows), fit.predict_proba(rows))


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_the_fitted_numbers_are_for_the_measures_of_today(simulator):
    experiment, links = training_case(simulator, 0)
    assert links.shape == (len(experiment.variables), len(experiment.values))
    assert tuple(gather_evidence(experiment, 0).measures()) == shipped_classifier(experiment.has_time).names


def test_a_pair_has_one_probability_whichever_way_round():
    network = infer_network(simulated(1, "medium")[0], DEFAULT)
    between = network.source < 30
    linked = np.zeros((30, 30))
    linked[network.source[between], network.target[between]] = network.details["probability"][between]
    np.testing.assert_allclose(linked, linked.T)
    assert 0 <= linked.min() < 0.9 < linked.max() <= 1


def test_a_true_prior_helps_and_a_shuffled_one_does_nothing():
    gains, n_unchanged = [], 0
    for seed in range(6):
        experiment, truth = simulated(seed, "fast")
        generator = np.random.default_rng(seed)
        source, target = np.nonzero((truth | (generator.random(truth.shape) < 0.02)) & ~np.eye(30, dtype=bool))
        order = generator.permutation(30)
        plain, helped, shuffled = (
            infer_network(experiment, Method(known=KnownEdges(*ends, np.ones(len(source))) if ends else None))
            for ends in ((), (source, target), (order[source], order[target]))
        )
        gains.append([tally_of(each, truth) for each in (plain, helped)])
        n_unchanged += np.array_equal(plain.confidence, shuffled.confidence)
    plain, helped = np.sum(gains, axis=0)
    assert helped[1] > max(3 * plain[1], 0.75 * helped[0])
    assert n_unchanged >= 5


@pytest.mark.parametrize("n_times", [1, 8])
def test_sites_of_a_hidden_kinase_are_a_module_and_no_clique(lab, n_times):
    generator = np.random.default_rng(0)
    kinases = generator.normal(size=(3, 64 // n_times, n_times)).cumsum(axis=2).reshape(3, 64)
    values = 20 + generator.normal(0, 0.3, (100, 64))
    values[:36] += np.repeat(0.7 * kinases / kinases.std(axis=1, keepdims=True), [14, 12, 10], axis=0)
    names, samples = [f"P{index:02}_S1" for index in range(100)], [f"s{index}" for index in range(64)]
    lab.write("m.csv", wide(values, names, samples))
    lab.write(
        "s.csv",
        pl.DataFrame({"sample": samples, "condition": np.arange(64) // n_times, "time_min": np.arange(64) % n_times}),
    )
    records = {"KA": [0, 1, 2, 3, 4, 5, 70], "KB": [14, 15, 16, 17, 18, 0], "IDLE": [7, 27, 50, 60, 61, 62]}
    lab.write("p.csv", "enzyme,site\n" + "".join(f"{key},{names[i]}\n" for key, each in records.items() for i in each))
    entry = {"measurements": {"path": "m.csv", "scale": "log2"}, "samples": "s.csv", "normalize": "none"}
    analyses = {"n": {"kind": "network", "dataset": "d", "prior": "p"}}
    lab.run({"name": "s", "datasets": {"d": entry}, "priors": {"p": "p.csv"}, "analyses": analyses})
    found = lab.sql("SELECT features, kinase FROM latest.network_modules ORDER BY module").rows()
    assert found == [(names[:14], "KA"), (names[14:26], "KB"), (names[26:36], None)]
    assert lab.count("latest.network_nodes WHERE module IS NOT NULL") == 36
    assert lab.count("latest.edge_confidences WHERE is_selected") <= 3


def test_two_hidden_kinases_that_resemble_each_other_are_two_modules():
    generator = np.random.default_rng(0)
    kinases = generator.normal(size=(2, 60)) + 2 * generator.normal(size=60)
    values = np.repeat(kinases, 15, axis=0) + generator.normal(0, 0.7, (30, 60))
    modules = infer_network(time_series(values[:, :, None], np.zeros(1)), Method()).findings.modules
    assert modules.tolist() == [1] * 15 + [2] * 15


def test_a_prior_from_a_study_is_weighed_shown_and_not_passed_off_as_a_test(lab):
    experiment, truth = signalling(2, **REGIMES["no time axis"])
    names = [f"K{index}_S1" for index in range(30)]
    lab.write("m.csv", wide(experiment.values, names))
    rows = [(f"K{source}", names[target], 900) for source, target in np.argwhere(truth)[5:]] + [("K0", "K29", 0)]
    for name in ("p.csv", "copy.csv"):
        lab.write(name, pl.DataFrame(rows, ["source", "target", "confidence"], orient="row"))
    network = {"kind": "network", "dataset": "d"}
    analyses = {
        "plain": network,
        "n": network | {"prior": "p"},
        "c": {"kind": "compare", "networks": ["plain", "n"], "prior": "q"},
    }
    study = {
        "name": "s",
        "datasets": {"d": {"measurements": "m.csv"}},
        "priors": {"p": "p.csv", "q": "copy.csv"},
        "analyses": analyses,
    }
    assert "was given as its prior" in " ".join(lab.run(study)["c"].notes)
    given = lab.sql("SELECT source, target, confidence FROM latest.network_prior_edges").rows()
    assert sorted(given) == sorted((f"{source}_S1", target, 1) for source, target, _ in rows[:-1])
    assert dict(lab.sql("SELECT network, n_given FROM latest.network_accuracy").rows()) == {"plain": 0, "n": len(given)}
    selected = lab.sql(
        "SELECT source, target, support FROM latest.edge_confidences WHERE analysis = 'n' AND is_selected"
    )
    known = {frozenset(row[:2]) for row in given}
    assert all((frozenset(row[:2]) in known) == (row[2] != "data") for row in selected.rows())
    assert {"both", "prior"} <= set(selected["support"])
    phosflow.report(lab.folder / "study.yaml", warehouse=lab.warehouse, output=lab.folder / "r.html")
    assert "not a fair test of n" in (lab.folder / "r.html").read_text()

    lab.write("p.csv", "source,target\nX,Y\n")
    assert "names no measured feature" in lab.fail(study)
    assert "prior belongs to `method: blend`" in lab.fail(
        study | {"analyses": {"n": analyses["n"] | {"method": "spearman"}}}
    )


def test_hpn_dream_with_its_prior_and_without(lab, shared):
    scores, sets = [], datasets(shared)
    for line in CELL_LINES:
        priors = {"true": hpn_prior(shared, line), "shuffled": hpn_prior(shared, line, 0)}
        analyses = {f"with_{name}": {"kind": "network", "dataset": "d", "prior": name} for name in (None, *priors)}
        lab.run_frames({"name": "s", "datasets": {"d": sets[line][0]}, "priors": priors, "analyses": analyses})
        query = "SELECT source, target, confidence FROM latest.edge_confidences WHERE analysis = ?"
        scores.append([descendants_auroc(lab.sql(query, [name]), shared, line) for name in analyses])
        given = lab.sql("SELECT source, target FROM latest.network_prior_edges WHERE analysis = 'with_true'").rows()
        assert set(given) >= set(
            priors["true"]
            .filter(pl.col("confidence") > 0, pl.col("source") != pl.col("target"))["source", "target"]
            .rows()
        )
    plain, true, shuffled = np.mean(scores, axis=0)
    assert (plain >= 0.72, true >= 0.76, shuffled > plain - 0.02) == (True,) * 3, scores
