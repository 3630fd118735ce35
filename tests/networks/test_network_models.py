from itertools import product

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from phosflow.models.core.scaling import unit_rows, z_scores
from phosflow.models.networks.accuracy import ranking_accuracy
from phosflow.models.networks.extensions import find_interactions
from phosflow.models.networks.inference import Method, infer_network, stability
from phosflow.models.networks.loading import without_loading
from phosflow.models.networks.selection import sample_inclusions
from support.public_networks import dream4, with_loading
from support.simulated_networks import REGIMES, cascade, signalling
from support.time_series import time_series

DEFAULT = Method(corrects_loading=True)


def roots(experiment):
    return experiment.with_values(np.sqrt(experiment.values))


def accuracy(network, truth):
    others = ~np.eye(len(truth), dtype=bool)
    return ranking_accuracy(network.matrix(len(truth))[others], truth[others] != 0)


def edge(network, source, target):
    return np.flatnonzero((network.source == source) & (network.target == target))[0]


def test_gibbs_probabilities_equal_a_sum_over_all_models():
    generator, n, m = np.random.default_rng(0), 40, 6
    x = generator.normal(size=(m, n)) + generator.normal(size=n)
    rows, prior = (
        unit_rows(np.vstack([x, 0.4 * x[0] - 0.4 * x[3] + generator.normal(size=n)])),
        np.linspace(0.1, 0.5, m),
    )
    models, weights = np.array(list(product([False, True], repeat=m))), []
    for chosen in models:
        left = 1 - rows[-1] @ rows[:m][chosen].T @ np.linalg.lstsq(rows[:m][chosen].T, rows[-1])[0]
        weights.append(
            np.where(chosen, prior, 1 - prior).prod() * (1 + n) ** (-chosen.sum() / 2) * (1 + n * left) ** (1 - n / 2)
        )
    found, coefficient = sample_inclusions(rows @ rows.T, prior, float(n), generator.random((20_000, m)))
    np.testing.assert_allclose(found, np.average(models, axis=0, weights=weights), atol=0.01)
    assert coefficient[0] > 0 > coefficient[3]


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1)])
def test_the_cascade_gets_its_signs_and_both_directions(signs):
    for seed in range(30):
        network = infer_network(cascade(seed, signs), Method(corrects_loading=True, is_log=True))
        for (source, target), sign in zip(((0, 1), (1, 2)), signs, strict=True):
            true = edge(network, source, target)
            assert (network.sign[true], network.is_selected[true], network.details["is_directed"][true]) == (
                sign,
                True,
                True,
            )
            assert network.confidence[true] > max(
                network.confidence[[edge(network, target, source), edge(network, 0, 2)]]
            )


@pytest.mark.parametrize("regime", ["slow, 100 nodes", "medium", "no time axis"])
def test_shuffled_data_select_almost_nothing(regime):
    experiment = roots(signalling(50, **REGIMES[regime])[0])
    network = infer_network(
        experiment.with_values(np.random.default_rng(0).permuted(experiment.values, axis=1)), DEFAULT
    )
    assert network.is_selected.mean() < 0.005


@pytest.mark.parametrize("regime", ["slow, uneven times", "medium", "no time axis"])
def test_the_default_beats_dionesus_and_spearman_on_new_networks(regime):
    cases = [signalling(seed, **REGIMES[regime]) for seed in range(200, 206)]
    ours, *others = (
        np.mean([accuracy(infer_network(roots(experiment), method), truth)[1] for experiment, truth in cases])
        for method in (DEFAULT, Method("dionesus"), Method("spearman"))
    )
    assert ours > 1.1 * max(others)


def test_direction_is_claimed_only_where_time_supports_it():
    experiment, truth = signalling(3, **REGIMES["slow, 100 nodes"])
    network = infer_network(roots(experiment), DEFAULT)
    claimed = network.details["is_directed"] & (network.source < 100)
    right, backwards = (
        truth[a[claimed], b[claimed]] != 0
        for a, b in ((network.source, network.target), (network.target, network.source))
    )
    assert network.findings.same_time_weight < 0.2
    assert right.sum() > 4 * (backwards & ~right).sum()
    assert (np.sign(truth[network.source[claimed], network.target[claimed]]) == network.sign[claimed])[
        right
    ].mean() > 0.95
    static = infer_network(roots(signalling(3, **REGIMES["no time axis"])[0]), DEFAULT)
    np.testing.assert_array_equal(static.details["is_directed"], static.source >= 30)


@pytest.mark.parametrize("regime", ["medium", "no time axis"])
def test_loading_error_is_measured_and_removed(regime):
    clean, loaded = (signalling(1, loading=sd, **REGIMES[regime])[0] for sd in (0, 0.2))
    corrected, sd = without_loading(loaded, is_log=False)
    assert sd == pytest.approx(0.2, rel=0.2)
    assert np.log(corrected.values / clean.values).std() < 0.09
    assert without_loading(clean, is_log=False)[1] < 0.04


def test_a_response_that_all_features_share_is_not_taken_for_loading():
    generator, times = np.random.default_rng(0), np.arange(10.0)
    is_stimulated = np.arange(12) % 2
    logs = generator.normal(0, 0.1, (30, 12, 10)) + is_stimulated[:, None] * (1 - np.exp(-times / 3))
    experiment = time_series(logs, times, np.broadcast_to(is_stimulated[None, :, None], (1, 12, 10)))
    assert np.abs(without_loading(experiment, is_log=True)[0].values - experiment.values).max() < 0.1


def test_a_large_panel_is_shortlisted_and_threads_change_nothing(monkeypatch):
    experiment, truth = signalling(4, n=300, pace=0.01, times=range(0, 1001, 50), n_series=10, wander=0.1)
    networks = []
    for threads in ("1", "2"):
        monkeypatch.setenv("PHOSFLOW_THREADS", threads)
        networks.append(infer_network(roots(experiment), DEFAULT))
    np.testing.assert_array_equal(networks[0].confidence, networks[1].confidence)
    assert networks[0].n_left_out == 300 * (303 - 120)
    assert accuracy(networks[0], truth)[1] > 0.3


def test_dream4_with_and_without_loading_error(shared):
    for sd, least in ((0, 0.40), (0.1, 0.33)):
        cases = [dream4(shared, number) for number in (1, 2, 3)]
        assert (
            np.mean([accuracy(infer_network(with_loading(each, sd, 0), DEFAULT), truth)[1] for each, truth in cases])
            >= least
        )


def test_spearman_equals_scipy():
    experiment = time_series(np.random.default_rng(0).integers(0, 9, (5, 4, 6)).astype(float), np.arange(6))
    network, expected = infer_network(experiment, Method("spearman")), spearmanr(experiment.values.T).statistic
    np.testing.assert_allclose(network.confidence * network.sign, expected[network.source, network.target], atol=1e-12)


@pytest.mark.parametrize("name", ["genie3", "tigress", "inferelator"])
def test_a_comparator_finds_planted_parents(name):
    values = np.random.default_rng(0).normal(size=(8, 80, 1))
    values[0] = values[3] - values[5] + 0.2 * values[0]
    network = infer_network(time_series(values, np.zeros(1)), Method(name, trees=30))
    best = np.flatnonzero(network.target == 0)[:2]
    assert sorted(zip(network.source[best], network.sign[best], strict=True)) == [(3, 1), (5, -1)]


def test_lagged_dionesus_is_pls_on_the_lagged_values():
    values = np.random.default_rng(0).normal(size=(6, 5, 7)).cumsum(axis=2)
    network = infer_network(time_series(values, np.arange(7)), Method("dionesus", lags=True, refit=False))
    earlier, later = values[:, :, :-1].reshape(6, -1), values[:, :, 1:].reshape(6, -1)
    fit = PLSRegression(3).fit(z_scores(0.75 * earlier + 0.25 * later)[1:].T, (later - 0.4 * earlier)[0])
    explained = (fit.x_scores_**2).sum(axis=0) * fit.y_loadings_[0] ** 2
    found = [network.confidence[edge(network, source, 0)] for source in range(1, 6)]
    np.testing.assert_allclose(found, np.sqrt(5 * fit.x_weights_**2 @ explained / explained.sum()))


def test_a_planted_interaction_is_found_and_noise_has_none():
    values = np.random.default_rng(0).normal(size=(10, 150, 1))
    assert find_interactions(time_series(values, np.zeros(1))) == []
    values[0] = values[2] + values[7] - values[2] * values[7] + 0.3 * values[0]
    [found] = [each for each in find_interactions(time_series(values, np.zeros(1))) if each.target == 0]
    assert (found.first, found.second, found.coefficient < 0, found.q2_gain > 0.2) == (2, 7, True, True)


def test_true_edges_are_the_stable_ones():
    experiment = cascade(0)
    network = infer_network(experiment, Method())
    shares = stability(experiment, Method(), network, 10)
    assert shares[[edge(network, 0, 1), edge(network, 1, 2), edge(network, 2, 0)]].tolist() == [1, 1, 0]


def test_accuracy_equals_scikit_learn_with_ties_and_unlisted_pairs():
    generator = np.random.default_rng(0)
    scores, truth = generator.integers(0, 6, 200) / 5, generator.random(200) < 0.3
    listed = scores > 0
    found = ranking_accuracy(scores[listed], truth[listed], ((truth & ~listed).sum(), (~truth & ~listed).sum()))
    assert found == pytest.approx((roc_auc_score(truth, scores), average_precision_score(truth, scores)))
