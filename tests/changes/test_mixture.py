import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from phosflow.models.changes.mixture import fit_mixtures


def plain_em(x, components, is_pooled):
    """The BIC of one candidate, by the textbook iteration."""
    cuts = np.quantile(x, np.arange(1, components) / components)
    shares, previous = np.eye(components)[np.searchsorted(cuts, x, side="right")], np.inf
    while True:
        totals = shares.sum(axis=0)
        means = x @ shares / totals
        squares = (shares * (x[:, None] - means) ** 2).sum(axis=0)
        variances = squares.sum() / len(x) if is_pooled else squares / totals
        if np.min(variances) <= 2.0**-52:
            return -np.inf
        density = totals / len(x) * stats.norm.pdf(x[:, None], means, np.sqrt(variances))
        shares, likelihood = density / density.sum(axis=1, keepdims=True), np.log(density.sum(axis=1)).sum()
        if abs(likelihood - previous) <= 1e-5 * (1 + abs(likelihood)):
            return 2 * likelihood - (2 * components if is_pooled else 3 * components - 1) * np.log(len(x))
        previous = likelihood


def test_the_choice_equals_a_plain_em_on_features_of_different_lengths():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.1, (40, 20)) + rng.integers(0, 3, (40, 20)) * rng.random((40, 1))
    values[::2, 14:] = np.nan
    fit = fit_mixtures(values, max_components=3)
    for feature, row in enumerate(values):
        bics = [max(plain_em(row[~np.isnan(row)], g, pooled) for pooled in (True, False)) for g in (1, 2, 3)]
        assert fit.n_components[feature] == np.argmax(bics) + 1
        assert fit.bic[feature] == pytest.approx(max(bics), abs=1e-8)
    assert set(fit.n_components) == {1, 2, 3}


def test_a_features_fit_does_not_depend_on_its_neighbours():
    values = np.random.default_rng(1).normal(size=(100, 21))
    assert_array_equal(fit_mixtures(values).bic[::-3], fit_mixtures(values[::-3]).bic)


def test_constant_short_and_tied_features():
    values = np.array([[1.0] * 12, [1, 2, 3] + [np.nan] * 9, [0] * 11 + [1], [0] * 7 + [0.1, 0.1, 5, 5, 5.1]])
    fit = fit_mixtures(values, min_values=11)
    assert list(fit.n_components[:3]) == [0, 0, 1]
    assert np.isnan(fit.bic[:2]).all()
    assert fit.n_components[3] >= 2 and np.nanmax(fit.means[3]) > 5


@pytest.mark.parametrize("suffix", ["", "_validation"])
def test_fits_equal_mclust(shared, suffix):
    folder = shared / "data/mcf7_inhibitors"
    mclust = pl.read_parquet(folder / f"oracle_mclust{suffix}.parquet")
    if suffix:
        key, changes = "row", pl.read_parquet(folder / "validation_log_fc.parquet").drop("peptide", "^PP2A.$")
    else:
        key = "peptide"
        changes = pl.read_parquet(folder / "responses.parquet").pivot("condition", index=key, values="log_fc")
    changes = mclust.select(key).join(changes, on=key, maintain_order="left").drop(key).to_numpy()
    fit = fit_mixtures(np.column_stack([np.zeros(len(changes)), changes]))
    assert_array_equal(fit.n_components, mclust["G"])
    assert_allclose(fit.bic, mclust["bic"], atol=1e-6)
    assert_allclose(fit.means[:, 0], mclust["means"].list.first(), atol=1e-8)
    assert_allclose(fit.variances[:, 0], mclust["variances"].list.first(), rtol=1e-6)


def test_an_outlier_among_thousands_of_conditions_has_its_true_likelihood():
    values = np.random.default_rng(0).normal(0, 0.01, (2, 3000))
    values[0, 0], values[1, 2500:] = 50, np.nan
    rows = [row[~np.isnan(row)] for row in values]
    expected = [stats.norm.logpdf(row, row.mean(), row.std()).sum() for row in rows]
    assert_allclose(fit_mixtures(values, max_components=1).log_likelihood, expected, rtol=1e-9)
    values[1, :900] += 0.1
    assert fit_mixtures(values[1:], max_components=2).bic == pytest.approx(plain_em(values[1, :2500], 2, True))
