"""The linear model and the mixtures against values that R gave. `r_reference/make.R` wrote the inputs and the values."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from phosflow.models.changes.mixture import fit_mixtures

FOLDER = Path(__file__).parent / "r_reference"


@pytest.mark.parametrize(("model", "columns"), [("plain", []), ("batch", ["batch"]), ("blocks", ["batch", "block"])])
def test_changes_and_moderated_tests_equal_limma(lab, model, columns):
    lab.write("samples.csv", pl.read_csv(FOLDER / "samples.csv").select("sample", "condition", *columns))
    dataset = {"measurements": {"path": str(FOLDER / "sites.csv"), "scale": "log2"}, "samples": "samples.csv"}
    analysis = {"kind": "differential", "dataset": "data", "normalize": "none", "variance": "limma"}
    lab.run({"name": model, "datasets": {"data": dataset | {"control": "ctrl"}}, "analyses": {"changes": analysis}})

    ours = lab.sql("FROM latest.differential_sites ORDER BY condition, feature")
    limma = pl.read_csv(FOLDER / "limma_changes.csv").filter(model=model)
    assert ours.select("feature", "condition").rows() == limma.select("feature", "condition").rows()
    assert ours["n_observed"].min() < ours["n_observed"].max()
    for column in ("log2_fc", "t", "p", "adj_p"):
        assert_allclose(ours[column], limma[column], rtol=1e-7, atol=1e-8 * (column in ("log2_fc", "t")))
    fit = pl.read_csv(FOLDER / "limma_fits.csv").filter(model=model).drop("model")
    assert_allclose(lab.sql("FROM latest.differential_fits").select(fit.columns).row(0), fit.row(0), rtol=1e-7)


def test_mixtures_equal_mclust():
    fit = fit_mixtures(pl.read_csv(FOLDER / "responses.csv").to_numpy())
    components = pl.read_csv(FOLDER / "mclust_components.csv")
    mclust = components.group_by("row", "model", "bic", maintain_order=True).len()
    assert set(mclust["model"]) == {"X", "E", "V"} and {1, 2, 3} <= set(mclust["len"])
    assert_array_equal(fit.n_components, mclust["len"])
    assert_array_equal(fit.has_equal_variances, mclust["model"] != "V")
    assert_allclose(fit.bic, mclust["bic"], rtol=0, atol=1e-6)
    is_used = ~np.isnan(fit.means)
    assert_allclose(fit.means[is_used], components["mean"], rtol=0, atol=1e-8)
    assert_allclose(fit.variances[is_used], components["variance"], rtol=1e-6)
    assert_allclose(fit.weights[is_used], components["weight"], rtol=1e-6)
