"""Donors, blocks and cell lines are absorbed. The results are those of the model with a column for each."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from phosflow.models.changes import block_correlation, elimination
from phosflow.models.changes.block_correlation import estimate_block_correlation
from phosflow.models.changes.comparisons import Group, label_groups, plan_comparisons
from phosflow.models.changes.design import build_design
from phosflow.models.changes.differential import estimate_changes
from phosflow.models.core.errors import ModelError


def design_of(groups, control="c", named=None, blocks=None, are_ratios=False, **covariates):
    comparisons = plan_comparisons(label_groups(groups), control, named, are_ratios=are_ratios)
    return build_design(groups, comparisons, covariates, blocks)


def pairs(n):
    age = np.random.default_rng(0).normal(size=2 * n)
    return design_of([Group(each) for each in "ct" * n], donor=np.arange(2 * n) // 2, age=age)


def blocks(n):
    return design_of([Group(each) for each in "cctt" * (n // 2)], blocks=np.arange(2 * n) // 2)


def lines(n, **options):
    groups = [Group(each, None, f"L{line}") for line in range(n) for each in "cabcab"]
    return design_of(groups, batch=np.arange(6 * n) // 3 % 5, **options)


def noise(design, features, missing=0.2):
    rng = np.random.default_rng(1)
    values = 20 + rng.normal(size=(features, len(design.groups)))
    values += rng.normal(size=(features, design.blocks.max() + 1))[:, design.blocks]
    return np.where(rng.random(values.shape) < missing, np.nan, values)


@pytest.mark.parametrize(
    "design",
    [
        pairs(12),
        blocks(12),
        lines(5),
        lines(5, blocks=np.arange(30) // 3),
        lines(5, control=None, named={"bend": {"a": 1, "b": 1, "c": -2}}),
        lines(5, named={"bend": {"a": 1, "b": 1, "c": -2}, "between": {"L0 a": 1, "L1 a": 1, "L2 b": -2}}),
        lines(5, control=None, are_ratios=True),
    ],
)
def test_changes_errors_and_the_overall_test_equal_the_expanded_model(design):
    values, matrix, contrasts = noise(design, 40), design.matrix.toarray(), design.contrasts.toarray()
    changes = estimate_changes(values, design, "limma", 0.4)
    covariance = 0.6 * np.eye(len(matrix)) + 0.4 * (design.blocks[:, None] == design.blocks)
    for feature, row in enumerate(values):
        seen, variance = ~np.isnan(row), changes.moderation.variances[feature]
        whiten = np.linalg.inv(np.linalg.cholesky(covariance[seen][:, seen]))
        x, y = whiten @ matrix[seen], whiten @ row[seen]
        inverse, null = np.linalg.pinv(x, rtol=1e-10), x @ linalg.null_space(contrasts.T)
        mask = np.where(np.abs(inverse @ x @ contrasts - contrasts).max(axis=0) < 1e-8, 1, np.nan)
        assert_allclose(changes.estimates[feature], mask * (contrasts.T @ inverse @ y), atol=1e-8)
        errors = mask * np.linalg.norm(contrasts.T @ inverse, axis=1) * np.sqrt(variance)
        assert_allclose(changes.errors[feature], errors, rtol=1e-8)
        gain = ((x @ inverse @ y - null @ np.linalg.pinv(null, rtol=1e-10) @ y) ** 2).sum()
        n_tested = np.linalg.matrix_rank(x, rtol=1e-10) - np.linalg.matrix_rank(null, rtol=1e-10)
        assert changes.f[feature, 0] == pytest.approx(gain / n_tested / variance, rel=1e-6)


def test_two_thousand_pairs_give_the_mean_of_their_differences():
    design = design_of([Group(each) for each in "ct" * 2000], donor=np.arange(4000) // 2)
    changes = estimate_changes(values := noise(design, 1), design, "limma")
    paired = stats.ttest_rel(values[0, 1::2], values[0, ::2], nan_policy="omit")
    assert_allclose([changes.estimates / changes.errors, changes.df], [[[paired.statistic]], [[paired.df]]], 1e-7)


@pytest.mark.parametrize(("shape", "size", "features"), [(blocks, 1600, 200), (lines, 600, 40)])
def test_designs_with_thousands_of_levels_hold_their_error_rate(shape, size, features):
    design = shape(size)
    changes = estimate_changes(noise(design, features, 0.2 * (shape is blocks)), design)
    assert stats.kstest(changes.overall_p[:, 0], "uniform").pvalue > 0.01
    assert changes.correlation == pytest.approx(0.5 * (shape is blocks), abs=0.02)


@pytest.mark.parametrize("shared", [0.0, 1.0, 3.0])
def test_the_correlation_of_many_blocks_is_limmas(monkeypatch, shared):
    rng, labels = np.random.default_rng(2), np.arange(120) // 3
    values = rng.normal(size=(60, 120)) + shared * rng.normal(size=(60, 40))[:, labels]
    values[rng.random(values.shape) < 0.2] = np.nan
    limma = estimate_block_correlation(values, np.eye(4)[labels % 4], labels)
    monkeypatch.setattr(block_correlation, "MOST_FOR_SPECTRA", 0)
    found = estimate_block_correlation(values, np.eye(4)[labels % 4], labels)
    assert_allclose(found.by_feature, limma.by_feature, atol=5e-3)
    assert found.consensus == pytest.approx(limma.consensus, abs=5e-4)


def test_only_levels_that_cross_each_other_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(elimination, "MAX_ENTANGLED", 8)
    assert pairs(50).matrix.shape == (100, 53)
    with pytest.raises(ModelError, match=r"More than 8 .* overlap in the design"):
        design_of([Group(each) for each in "cabdefghij" * 10], batch=np.arange(100) // 10)
