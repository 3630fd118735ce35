import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from phosflow.models.changes import block_correlation
from phosflow.models.changes.block_correlation import estimate_block_correlation
from phosflow.models.changes.linear_model import fit_linear_models
from phosflow.models.changes.moderation import moderate_variances
from phosflow.models.core.errors import ModelError
from phosflow.models.core.multiple_testing import benjamini_hochberg


def blocked_values(rng, features, blocks, correlation, missing):
    values = np.sqrt(correlation) * rng.normal(size=(features, blocks.max() + 1))[:, blocks]
    values += 20 + np.sqrt(1 - correlation) * rng.normal(size=values.shape)
    return np.where(rng.random(values.shape) < missing, np.nan, values)


def covariance(blocks, correlation):
    return (1 - correlation) * np.eye(len(blocks)) + correlation * (blocks[:, None] == blocks)


@pytest.mark.parametrize("correlation", [0.0, 0.6])
def test_estimates_errors_and_estimability_equal_dense_least_squares(correlation):
    rng = np.random.default_rng(0)
    blocks = rng.permutation(np.repeat(np.arange(9), 2))
    design = np.column_stack([np.eye(3)[blocks % 3], np.eye(3)[blocks // 3], rng.normal(size=18)])
    contrasts = np.pad([[-1, -1, 0.5], [1, 0, 0.5], [0, 1, -1]], ((0, 4), (0, 0)))
    values = blocked_values(rng, 300, blocks, 0.6, 0.55)
    values[0] = np.nan
    fit = fit_linear_models(values, design, contrasts, blocks, correlation)

    assert np.isnan(fit.estimates[0]).all()
    assert 50 < np.isnan(fit.estimates).sum() < 600
    for feature, row in enumerate(values[1:], 1):
        seen = ~np.isnan(row)
        whiten = np.linalg.inv(np.linalg.cholesky(covariance(blocks[seen], correlation)))
        x, y = whiten @ design[seen], whiten @ row[seen]
        inverse = np.linalg.pinv(x, rtol=1e-10)
        mask = np.where(np.abs(inverse @ x @ contrasts - contrasts).max(axis=0) < 1e-8, 1, np.nan)
        df = seen.sum() - np.linalg.matrix_rank(x, rtol=1e-10)
        assert_allclose(fit.estimates[feature], mask * (contrasts.T @ inverse @ y), rtol=1e-6, atol=1e-7)
        assert_allclose(fit.unscaled_errors[feature], mask * np.linalg.norm(contrasts.T @ inverse, axis=1), 1e-6)
        assert fit.residual_df[feature] == df
        expected = ((y - x @ inverse @ y) ** 2).sum() / df if df else np.nan
        assert_allclose(fit.variances[feature], expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", ["insulin", "astrocyte", "simulated"])
def test_correlation_coefficients_and_variances_equal_limma(shared, name):
    folder = shared / "data/mcf7_inhibitors/limma"
    values = pl.read_parquet(folder / f"{name}_normalized.parquet")[:, 1:].to_numpy()
    sheet = pl.read_csv(folder / f"{name}_design.tsv", separator="\t")
    limma = pl.read_parquet(folder / f"{name}_fit.parquet")
    scalars = pl.read_csv(folder / "scalars.tsv", separator="\t").row(by_predicate=pl.col("dataset") == name)
    design, blocks = sheet[:, 2:].to_numpy().astype(float), sheet["block"].to_numpy()

    correlation = estimate_block_correlation(values, design, blocks)
    fit = fit_linear_models(values, design, design.T, blocks, correlation.consensus)
    moderation = moderate_variances(fit.variances, fit.residual_df)

    assert_allclose(correlation.by_feature, np.tanh(limma["atanh_rho"].to_numpy()), atol=1e-8)
    assert_allclose([correlation.consensus, moderation.prior_df, moderation.prior_variance], scalars[1:], 1e-8)
    assert_array_equal(fit.residual_df, limma["df_residual"])
    assert_allclose(np.sqrt(fit.variances), limma["sigma"].to_numpy(), atol=1e-7)
    assert_allclose(moderation.variances, limma["s2_post"].to_numpy(), rtol=1e-7)
    # Coefficients of a deficient design are defined only through the fitted values that they give.
    fitted = np.nan_to_num(limma.select("^coef:.*$").to_numpy()) @ design.T
    assert_allclose(fit.estimates[~np.isnan(values)], fitted[~np.isnan(values)], atol=1e-9)


def test_each_correlation_maximises_the_restricted_likelihood():
    blocks = np.repeat(np.arange(10), 3)
    design = np.eye(2)[blocks % 2]
    values = blocked_values(np.random.default_rng(1), 20, blocks, 0.4, 0.2)

    def loss(correlation, row):
        seen = ~np.isnan(row)
        basis = np.linalg.svd(design[seen])[0][:, 2:]
        spread, y = basis.T @ covariance(blocks[seen], correlation) @ basis, basis.T @ row[seen]
        return np.linalg.slogdet(spread)[1] + len(y) * np.log(y @ np.linalg.solve(spread, y))

    expected = [optimize.minimize_scalar(loss, bounds=(-0.49, 0.99), args=(row,)).x for row in values]
    assert_allclose(estimate_block_correlation(values, design, blocks).by_feature, expected, atol=2e-3)


def test_the_unbiased_correlation_withstands_few_blocks_and_features_that_say_nothing():
    blocks = np.repeat(np.arange(4), 3)
    design = np.eye(2)[blocks % 2]
    values = blocked_values(np.random.default_rng(2), 5000, blocks, 0.5, 0)
    few_blocks = estimate_block_correlation(values, design, blocks)
    values[:1500, 6:] = np.nan
    absorbed = estimate_block_correlation(values, design, blocks)
    assert_allclose([few_blocks.unbiased, absorbed.unbiased], 0.5, atol=0.02)
    assert few_blocks.consensus < 0.42 and absorbed.consensus > 0.6


def test_a_costly_design_takes_its_consensus_from_fewer_features(monkeypatch):
    monkeypatch.setattr(block_correlation, "BUDGET", 1)
    blocks = np.repeat(np.arange(20), 2)
    values = blocked_values(np.random.default_rng(3), 1800, blocks, 0.5, 0.1)
    result = estimate_block_correlation(values, np.ones((40, 1)), blocks)
    assert (~np.isnan(result.by_feature)).sum() == 450
    assert result.consensus == pytest.approx(0.5, abs=0.04)


def test_moderation_recovers_the_prior_that_drew_the_variances():
    rng = np.random.default_rng(4)
    df = rng.integers(0, 8, 20_000)
    variances = 0.3 * 6 / rng.chisquare(6, len(df)) * rng.chisquare(np.maximum(df, 1)) / np.where(df, df, np.nan)
    result = moderate_variances(variances, df)
    assert_allclose([result.prior_variance, result.prior_df], [0.3, 6], rtol=0.1)
    assert_allclose(result.variances[df == 0], result.prior_variance)


def test_moderation_of_degenerate_variances():
    equal = moderate_variances(np.full(5, 2.0), np.full(5, 3))
    assert (equal.prior_df, set(equal.variances), set(equal.df)) == (np.inf, {2.0}, {15})
    assert (moderate_variances(np.array([0, 0, 0, 1.0]), np.full(4, 2)).variances > 0).all()
    assert_array_equal(moderate_variances(np.array([2, np.nan]), np.array([3, 0])).df, [3, np.nan])
    with pytest.raises(ModelError, match="identical"):
        moderate_variances(np.zeros(4), np.full(4, 2))


def test_benjamini_hochberg_counts_only_the_tests_made():
    p = np.random.default_rng(5).random((200, 2)) ** 3
    p[::3, 1] = np.nan
    adjusted, made = benjamini_hochberg(p), ~np.isnan(p[:, 1])
    assert_allclose(adjusted[:, 0], stats.false_discovery_control(p[:, 0]))
    assert_allclose(adjusted[made, 1], stats.false_discovery_control(p[made, 1]))
    assert np.isnan(adjusted[~made, 1]).all()
