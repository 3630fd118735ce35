import doctest

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from phosflow.models import dionesus
from phosflow.models.core.errors import ModelError
from phosflow.models.dionesus import condition_folds, cross_validated_q2, infer_edges
from phosflow.models.networks.threshold import elbow


def correlated(n_variables, n_observations, seed=0):
    generator = np.random.default_rng(seed)
    shared = generator.normal(size=(n_variables, 3)) @ generator.normal(size=(3, n_observations))
    return 5 + 2 * shared + generator.normal(size=(n_variables, n_observations))


def sklearn_vip(x, y, components):
    fit = PLSRegression(min(components, x.shape[1]), scale=False).fit(x, y)
    explained = (fit.x_scores_**2).sum(axis=0) * fit.y_loadings_[0] ** 2
    return np.sqrt(x.shape[1] * (fit.x_weights_**2 @ explained) / explained.sum()), fit.coef_[0]


@pytest.mark.parametrize(("p", "n", "components"), [(30, 12, 3), (150, 20, 2), (8, 200, 3), (3, 10, 3), (20, 30, 6)])
def test_edges_equal_a_loop_over_scikit_learn(p, n, components):
    variables = correlated(p, n)
    z = ((variables.T - variables.mean(axis=1)) / variables.std(axis=1, ddof=1)).T
    edges = infer_edges(variables, p - 1, components=components)
    assert set(edges.target) == set(range(p - 1))
    for target in range(p - 1):
        others = np.delete(np.arange(p), target)
        first, _ = sklearn_vip(z[others].T, z[target], components)
        expected = np.zeros((2, p - 1))
        expected[:, first >= 1] = sklearn_vip(z[others[first >= 1]].T, z[target], components)
        mine = edges.target == target
        np.testing.assert_array_equal(edges.source[mine], others)
        np.testing.assert_allclose(edges.vip_first[mine], first, atol=1e-9)
        np.testing.assert_allclose([edges.confidence[mine], edges.coefficient[mine]], expected, atol=1e-9)


def test_tiles_and_a_cap_keep_the_best_of_all_edges(monkeypatch):
    variables = correlated(150, 20)
    variables[1:9] = variables[0]
    whole = infer_edges(variables)
    monkeypatch.setattr(dionesus, "TILE_BYTES", 0)
    capped = infer_edges(variables, max_parents=4)
    best = np.sort(whole.confidence.reshape(150, -1))[:, -4:]
    np.testing.assert_allclose(np.sort(capped.confidence.reshape(150, 4)), best)
    places = capped.target * 149 + capped.source - (capped.source > capped.target)
    np.testing.assert_allclose(
        [capped.coefficient, capped.vip_first], [whole.coefficient[places], whole.vip_first[places]]
    )
    assert capped.n_past_cap == np.count_nonzero(whole.confidence) - 600


def test_single_precision_never_decides_which_predictors_survive(monkeypatch):
    variables = correlated(40, 20)
    first = infer_edges(variables).vip_first
    for cut in np.outer(first[:5], [1 - 1e-12, 1 + 1e-12]).ravel():
        monkeypatch.setattr(dionesus, "KEEP_FROM_VIP", cut)
        np.testing.assert_array_equal(infer_edges(variables).confidence > 0, first >= cut)


def test_without_the_refit_confidence_is_the_first_vip_with_mean_square_one():
    edges = infer_edges(correlated(25, 15), refit=False)
    np.testing.assert_allclose(edges.confidence, edges.vip_first, atol=1e-10)
    np.testing.assert_allclose((edges.confidence.reshape(25, 24) ** 2).mean(axis=1), 1)


def test_the_cap_keeps_the_best_parents_and_counts_the_rest():
    variables = correlated(90, 20)
    whole, capped = infer_edges(variables), infer_edges(variables, max_parents=4)
    best = np.sort(whole.confidence.reshape(90, 89), axis=1)[:, -4:]
    np.testing.assert_array_equal(np.sort(capped.confidence.reshape(90, 4), axis=1), best)
    assert capped.n_past_cap == (whole.confidence > 0).sum() - 360


def test_threads_do_not_change_a_bit(monkeypatch):
    variables, results = correlated(300, 25), []
    for threads in ("1", "3"):
        monkeypatch.setenv("PHOSFLOW_THREADS", threads)
        q2 = cross_validated_q2(variables, np.arange(25) % 5, np.ones((300, 25), bool))
        results.append((infer_edges(variables).confidence.tobytes(), q2.tobytes()))
    assert results[0] == results[1]


@pytest.mark.parametrize(("p", "n"), [(40, 20), (6, 60)])
def test_q2_equals_refitting_scikit_learn_in_each_fold(p, n):
    variables = correlated(p, n, seed=1)
    is_observed = np.random.default_rng(2).random((p - 2, n)) > 0.1
    folds = condition_folds(np.arange(n) // 2, seed=3)
    expected = []
    for target, is_scored in enumerate(is_observed):
        x, y, predicted = np.delete(variables, target, axis=0).T, variables[target], np.empty(n)
        for fold in range(5):
            predicted[folds == fold] = (
                PLSRegression(3).fit(x[folds != fold], y[folds != fold]).predict(x[folds == fold])
            )
        expected.append(1 - ((y - predicted)[is_scored] ** 2).mean() / y[is_scored].var())
    np.testing.assert_allclose(cross_validated_q2(variables, folds, is_observed), expected, atol=1e-9)
    assert (folds[::2] == folds[1::2]).all()


def test_q2_tells_noise_from_signal_where_vip_cannot():
    variables = np.vstack([correlated(30, 60), np.random.default_rng(5).normal(size=(10, 60))])
    q2 = cross_validated_q2(variables, np.arange(60) % 5, np.ones((40, 60), bool))
    assert np.median(q2[:30]) > 0.8
    assert np.median(q2[30:]) < 0
    assert (infer_edges(variables).vip_first.reshape(40, 39)[30:].max(axis=1) > 1).all()


def test_duplicates_and_too_many_components_give_finite_edges():
    row = np.array([1.0, 2, 4, 3])
    edges = infer_edges(np.array([row, row, -row]), components=10)
    np.testing.assert_allclose(edges.confidence, 1)
    np.testing.assert_allclose(edges.coefficient, [0.5, -0.5, 0.5, -0.5, -0.5, -0.5])


@pytest.mark.parametrize(
    ("variables", "cause"),
    [([[1, 2, 3]], "at least 2"), ([[1, 2, 3], [2, 2, 2]], "constant"), ([[1, 2, 3], [1, np.nan, 2]], "missing")],
)
def test_unusable_arrays_are_refused(variables, cause):
    with pytest.raises(ModelError, match=cause):
        infer_edges(np.array(variables, dtype=float))


def test_the_elbow_is_where_the_curve_flattens():
    assert elbow(np.array([1.0, 9, 2, 1.2, 6, 1.4, 1.6, 1.8])) == 2
    assert elbow(np.array([3.0, 2.9, 2.8, 1])) == 1
    assert elbow(np.array([1.0])) == 1


def test_the_docstring_example_runs():
    assert doctest.testmod(dionesus) == (0, 4)
