import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from phosflow.models.core.normalization import normalize_median_ratios, normalize_medians, normalize_quantiles

METHODS = [normalize_quantiles, normalize_medians, normalize_median_ratios]


def test_quantiles_stretch_short_samples_and_average_ties():
    values = np.array([[1, 10, 4], [2, np.nan, 4], [3, 30, 10]])
    # The reference is (5, 26/3, 43/3); the tied pair has rank 1.5.
    expected = [[5, 5, 41 / 6], [26 / 3, np.nan, 41 / 6], [43 / 3, 43 / 3, 43 / 3]]
    assert_allclose(normalize_quantiles(values), expected)


@pytest.mark.parametrize("name", ["insulin", "astrocyte", "simulated"])
def test_quantiles_equal_limma(shared, name):
    folder = shared / "data/mcf7_inhibitors/limma"
    values = pl.read_parquet(folder / f"{name}_input.parquet")[:, 1:].to_numpy()
    expected = pl.read_parquet(folder / f"{name}_normalized.parquet")[:, 1:].to_numpy()
    assert_allclose(normalize_quantiles(values if name == "insulin" else np.log10(values)), expected, atol=1e-11)


@pytest.mark.parametrize("normalize", METHODS)
def test_loading_is_removed_and_an_empty_sample_stays_empty(normalize):
    levels = np.random.default_rng(0).normal(20, 2, (50, 1))
    values = levels + np.array([0, 1, -3, np.nan])
    before = values.copy()
    result = normalize(values)
    assert_allclose(result[:, :3], np.tile(levels - 2 / 3, 3))
    assert np.isnan(result[:, 3]).all()
    assert_allclose(values, before)


def test_median_ratios_do_not_take_a_shallow_run_for_a_loaded_one():
    rng = np.random.default_rng(1)
    values = rng.normal(20, 2, (3000, 1)) + rng.normal(0, 0.2, (3000, 4))
    values[values[:, 3] < 19, 3] = np.nan
    assert abs(np.nanmean(np.diff(normalize_medians(values)[:, 2:]))) > 0.5
    assert abs(np.nanmean(np.diff(normalize_median_ratios(values)[:, 2:]))) < 0.03
