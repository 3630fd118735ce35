"""The default variance holds its error rate where limma's does not, and keeps limma's power where that does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from phosflow.models.changes.comparisons import Group, label_groups, plan_comparisons
from phosflow.models.changes.design import build_design
from phosflow.models.changes.differential import assess_significance, estimate_changes

N = 6000


def design_of(groups, blocks=None, named=None, **covariates):
    groups = [Group(each) if isinstance(each, str) else Group(*each) for each in groups]
    return build_design(groups, plan_comparisons(label_groups(groups), "c", named), covariates, blocks)


def spread(rng, df=6, size=N):
    return 0.25 * np.sqrt(df / rng.chisquare(df, (size, 1)))


def faint_sites(rng):
    level = np.sort(rng.normal(22, 2.5, (N, 1)), axis=0)
    return level + spread(rng, 20) * (1 + 4 / (1 + np.exp(level - 20))) * rng.normal(size=(N, 6)), design_of("cccttt")


def noisy_group(rng, sizes=(3, 3, 3, 3, 3)):
    groups = np.repeat(list("cnabd"), sizes)
    return 20 + spread(rng) * np.where(groups == "n", 2.5, 1) * rng.normal(size=(N, len(groups))), design_of(
        groups.tolist()
    )


def noisy_cell_line(rng):
    groups = [(condition, None, line) for line in "AB" for condition in "ccttu"]
    return 20 + spread(rng) * np.repeat([1, 2], 5) * rng.normal(size=(N, 10)), design_of(groups)


def injections(rng):
    blocks = np.repeat(np.arange(6), 3)
    biology = rng.normal(size=(N, 6)) * rng.lognormal(-1.3, 0.7, (N, 1))
    return 20 + 0.15 * rng.normal(size=(N, 18)) + biology[:, blocks], design_of("c" * 9 + "t" * 9, blocks)


def noisy_biology_in_one_group(rng):
    blocks = np.repeat(np.arange(12), 2)
    biology = spread(rng) * rng.normal(size=(N, 12)) * np.repeat([1, 3, 1, 1], 3)
    return 20 + 0.15 * rng.normal(size=(N, 24)) + biology[:, blocks], design_of(
        np.repeat(list("cnab"), 6).tolist(), blocks
    )


def patients_in_two_arms(rng):
    patients = np.repeat(np.arange(10), 2)
    groups = [("ct"[patient // 5], 60 * (place % 2)) for place, patient in enumerate(patients)]
    own = rng.normal(size=(N, 10)) * rng.lognormal(-1, 0.8, (N, 1))
    named = {"interaction": {"t 60 min": 1, "t 0 min": -1, "c 60 min": -1, "c 0 min": 1}}
    return 20 + spread(rng) * rng.normal(size=(N, 20)) + own[:, patients], design_of(groups, patients, named)


def batches(rng):
    batch = np.tile(np.arange(4), 3)
    values = 20 + spread(rng) * rng.normal(size=(N, 12)) + rng.normal(size=(N, 4))[:, batch]
    return values, design_of("ccccttttuuuu", batch=batch)


NULLS = [faint_sites, noisy_group, lambda rng: noisy_group(rng, (8, 2, 3, 3, 5)), noisy_cell_line, injections]


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("null", [*NULLS, noisy_biology_in_one_group, patients_in_two_arms, batches])
def test_where_nothing_changes_a_twentieth_is_significant(null, missing):
    rng = np.random.default_rng(0)
    values, design = null(rng)
    changes = estimate_changes(np.where(rng.random(values.shape) < missing, np.nan, values), design)
    p = np.ma.masked_invalid(np.column_stack([assess_significance(changes).p, changes.overall_p]))
    rates = (p < 0.05).mean(axis=0)
    assert 0.033 < rates.min() <= rates.max() < 0.067, rates
    assert 0.025 < (p[: N // 5] < 0.05).mean() < 0.075


@pytest.mark.parametrize(
    ("groups", "n_injections", "size"), [("cccttt", 1, N), ("ccttaabb", 1, N), ("cccttt", 3, N), ("cccttt", 1, 300)]
)
def test_on_well_behaved_data_it_finds_what_limma_finds(groups, n_injections, size):
    found = np.zeros(2)
    for seed in range(N // size):
        rng, blocks = np.random.default_rng(seed), np.repeat(np.arange(len(groups)), n_injections)
        conditions = np.array(list(groups))[blocks]
        noise = rng.normal(size=(size, len(groups)))[:, blocks] + rng.normal(size=(size, len(blocks))) * (
            n_injections > 1
        )
        values = rng.normal(22, 2, (size, 1)) + spread(rng, size=size) * noise
        values[: size // 5, conditions == "t"] += 1.2
        design = design_of(conditions.tolist(), blocks)
        # limma's own correlation is too low here, and would buy its extra findings with false ones.
        for place, variance in enumerate(("auto", "limma")):
            called = assess_significance(estimate_changes(values, design, variance, "unbiased")).adjusted_p < 0.05
            found[place] += called[: size // 5, 0].sum()
    assert found[0] >= 0.95 * found[1] > 400, found


def test_the_overall_test_is_the_analysis_of_variance_with_the_moderated_variance():
    rng = np.random.default_rng(0)
    values = 20 + spread(rng, size=200) * rng.normal(size=(200, 9))
    values[0, 0] = np.nan
    changes = estimate_changes(values, design_of("ccctttuuu"), "limma")
    parts = np.split(values, 3, axis=1)
    residual = sum(np.nanvar(part, axis=1) * np.isfinite(part).sum(axis=1) for part in parts) / (
        np.isfinite(values).sum(axis=1) - 3
    )
    expected = stats.f_oneway(*parts, axis=1, nan_policy="omit").statistic * residual / changes.moderation.variances
    assert_allclose(changes.f[:, 0], expected, rtol=1e-6)
