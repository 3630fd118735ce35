import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSRegression

from phosflow.models.core.errors import ModelError
from phosflow.models.core.scaling import z_scores
from phosflow.models.response import stepwise
from phosflow.models.response.cross_validation import fit_response, unnested_q2
from phosflow.models.response.folds import Structure
from phosflow.models.response.regressions import BestSingle, LeastSquares, Penalised, single_predictors
from phosflow.models.response.stepwise import Stepwise

METHODS = [Stepwise(), Penalised(1), Penalised(0.5), Penalised(0.01), LeastSquares(), BestSingle()]


def planted(seed=0, p=25, n=30):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(p, n))
    return x, 2 * x[3] - x[7] + generator.normal(0, 0.3, n)


@pytest.fixture(scope="module")
def melanoma(shared):
    folder = shared / "data/skmel133"
    values = np.loadtxt(folder / "expr.csv", delimiter=",")
    tables = (
        pl.read_csv(folder / f"reference/viability_{name}.tsv", separator="\t") for name in ("coefficients", "pls_q2")
    )
    return values[:, :82].T, values[:, 86], *tables


def test_pls_equals_r(melanoma):
    x, y, coefficients, by_components = melanoma
    for components, r2, q2 in by_components.rows():
        fit = fit_response(x, y, Stepwise((components,), n_kept=82), n_folds=89)
        assert (fit.r2, fit.q2) == pytest.approx((r2, q2), abs=1e-10)
        if components == 3:
            np.testing.assert_allclose(fit.vip, coefficients["pls3_vip"], atol=1e-10)
            np.testing.assert_allclose(fit.coefficients, coefficients["pls3_beta"], atol=1e-10)


@pytest.mark.parametrize(
    ("name", "l1_ratio", "penalty"), [("lasso", 1, 0.046), ("enet", 0.5, 0.46), ("ridge", 0.01, 0.651)]
)
def test_penalised_fits_equal_glmnet(melanoma, name, l1_ratio, penalty):
    x, y, reference, _ = melanoma
    found = fit_response(x, y, Penalised(l1_ratio, (penalty,))).coefficients
    np.testing.assert_allclose(found, reference[name], atol=1e-5)
    assert (found != 0).tolist() == (reference[name] != 0).to_list()


def test_elimination_equals_a_loop_over_scikit_learn():
    x, y = planted(p=12)
    z, response = z_scores(x), z_scores(y[None])[0]
    path, rows = Stepwise((3,)).path(z, response), list(range(12))
    for coefficients in path[::-1]:
        model = PLSRegression(min(3, len(rows))).fit(z[rows].T, response)
        np.testing.assert_allclose(coefficients[rows], model.coef_[0], atol=1e-10)
        assert np.count_nonzero(coefficients) == len(rows)
        explained = model.y_loadings_[0] ** 2 * (model.x_scores_**2).sum(axis=0)
        del rows[(model.x_weights_**2 @ explained).argmin()]


def test_noise_fools_the_unnested_q2_only():
    generator = np.random.default_rng(0)
    draws = [(generator.normal(size=(180, 30)), generator.normal(size=30)) for _ in range(20)]
    assert np.median([fit_response(x, y, Stepwise()).q2 for x, y in draws]) < 0.1
    assert np.median([unnested_q2(x, y, Stepwise((3,), n_kept=7), n_folds=30) for x, y in draws]) > 0.3


@pytest.mark.parametrize("signal", [0, 0.6, 0.9, 3])
def test_dropping_hopeless_permutations_early_gives_the_p_of_running_them_all(signal):
    x, noise = np.split(np.random.default_rng(2).normal(size=(5, 20)), [4])
    y, method = signal * x[0] + noise[0], Stepwise((1, 2))
    fit = fit_response(x, y, method, permutations=60)
    orders = Structure.plain(20).permutations(60, np.random.default_rng([0, 1]))
    assert fit.p == (1 + sum(fit_response(x, y[order], method).q2 >= fit.q2 for order in orders)) / 61


def test_permutation_p_is_small_for_signal_and_spread_for_noise():
    assert fit_response(*planted(), Stepwise((1, 2)), permutations=59).p == 1 / 60
    noise = np.random.default_rng(1).normal(size=(30, 7, 15))
    p = [fit_response(each[1:], each[0], Stepwise((1,)), n_folds=3, permutations=19).p for each in noise]
    assert 0.35 < np.mean(p) < 0.7


@pytest.mark.parametrize("method", METHODS)
def test_a_left_out_row_shapes_nothing_that_predicts_its_fold(method):
    x, y = planted()
    x[np.random.default_rng(1).random(x.shape) < 0.15] = np.nan
    in_fold = np.flatnonzero(Structure.plain(30).folds(5, 0) == 0)
    changed_x, changed_y = x.copy(), y.copy()
    changed_x[:, in_fold[0]], changed_y[in_fold] = 50, -30
    before, after = (
        fit_response(*data, method, n_folds=5, max_predictors=10) for data in ((x, y), (changed_x, changed_y))
    )
    np.testing.assert_allclose(after.predicted[in_fold[1:]], before.predicted[in_fold[1:]], atol=1e-9)
    assert after.q2 != before.q2


@pytest.mark.parametrize("method", [Stepwise(), Penalised(1)])
def test_planted_predictors_are_found_among_thousands(method):
    x, y = planted(p=3000, n=60)
    fit = fit_response(x, y - x[7], method, n_folds=4)
    assert set(np.argsort(-np.abs(fit.coefficients))[:2]) == {3, 7}
    assert fit.coefficients[7] < 0 < fit.coefficients[3]
    assert fit.q2 > 0.7


def test_least_squares_has_the_smallest_norm():
    x, y = planted(p=50)
    fit = fit_response(x, y, LeastSquares())
    np.testing.assert_allclose(
        fit.coefficients, np.linalg.pinv(z_scores(x).T, 1e-10) @ z_scores(y[None])[0], atol=1e-10
    )
    assert fit.r2 == pytest.approx(1)


def test_single_predictors_equal_a_loop_that_skips_gaps():
    x, y = planted(p=8)
    x[0, :4], x[1] = np.nan, 0.1
    found = single_predictors(x, y)
    assert np.isnan([found.r[1], found.p[1], found.q2[1]]).all()
    a, b = x[0, 4:], y[4:]
    predicted = [np.polyval(np.polyfit(np.delete(a, i), np.delete(b, i), 1), a[i]) for i in range(26)]
    assert (found.r[0], found.p[0]) == pytest.approx(tuple(stats.pearsonr(a, b)))
    assert found.q2[0] == pytest.approx(1 - np.mean((b - predicted) ** 2) / b.var())


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_folds_give_numbers(method):
    x = np.array([[0, 0, 0, 0, 0, 1], [1, 2, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6], [np.nan] * 3 + [1, 2, 2]], float)
    fit = fit_response(x, np.array([0, 0, 0, 0, 0, 1.0]), method)
    assert np.isfinite([fit.r2, fit.q2, *fit.predicted, *fit.coefficients, *fit.tuning_q2]).all()


def test_the_number_of_threads_changes_nothing(monkeypatch):
    fits = []
    for threads in "13":
        monkeypatch.setenv("PHOSFLOW_THREADS", threads)
        fits.append(fit_response(*planted(), Stepwise(), permutations=5))
    assert fits[0].predicted.tolist() == fits[1].predicted.tolist()


@pytest.mark.parametrize(("y", "message"), [(np.ones(8), "same in every"), (np.arange(5.0), "at least 6")])
def test_a_response_that_cannot_be_modelled_is_refused(y, message):
    with pytest.raises(ModelError, match=message):
        fit_response(planted(n=len(y))[0], y, Stepwise())


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.01])
@pytest.mark.parametrize("noise", [0.3, 1e-3, 0])
def test_penalised_paths_are_optimal_on_predictors_that_are_nearly_the_same(l1_ratio, noise):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(500, 3)) @ generator.normal(size=(3, 60)) + generator.normal(0, noise, (500, 60))
    z, y, method = z_scores(x), z_scores(x[:1] + generator.normal(size=60))[0], Penalised(l1_ratio)
    path, penalty = method.path(z, y), method.settings(500)["penalty"][:, None]
    force, threshold = (y - path @ z) @ z.T / 59 - penalty * (1 - l1_ratio) * path, penalty * l1_ratio
    assert np.where(path != 0, np.abs(force - threshold * np.sign(path)), np.abs(force) - threshold).max() < 1e-6


@pytest.mark.parametrize("method", [Stepwise(), Stepwise((2, 7), n_kept=9)])
def test_inner_products_give_the_fits_that_the_rows_give(monkeypatch, method):
    x, y = planted(p=60, n=40)
    x[1], x[2] = x[0], 0
    by_rows = fit_response(x, y, method, permutations=9, max_predictors=35)
    monkeypatch.setattr(stepwise, "GRAM_FROM_OBSERVATIONS", 0)
    by_products = fit_response(x, y, method, permutations=9, max_predictors=35)
    for name in ("predicted", "fitted", "tuning_q2", "p"):
        np.testing.assert_allclose(getattr(by_products, name), getattr(by_rows, name), atol=1e-8)


@pytest.mark.parametrize("method", [Stepwise(), Stepwise((1, 3), n_kept=5), Penalised(0.5)])
def test_a_chosen_candidate_predicts_as_its_coefficients_on_the_whole_path_do(method):
    generator = np.random.default_rng(0)
    z, responses = (z_scores(generator.normal(size=(rows, 21))) for rows in (260, 4))
    test, kept = generator.normal(size=(260, 3)), np.sort(generator.random((4, 260)).argsort()[:, :230])
    expected = np.array([method.path(z[rows], y) @ test[rows] for y, rows in zip(responses, kept, strict=True)])
    chosen = generator.integers(expected.shape[1], size=4)
    np.testing.assert_allclose(list(method.predictions(z, responses, kept, test)), expected, atol=1e-10)
    alone = np.vstack(list(method.predictions(z, responses, kept, test, chosen)))
    np.testing.assert_allclose(alone, expected[range(4), chosen], atol=1e-10)
