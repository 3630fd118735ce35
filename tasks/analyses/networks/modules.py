"""A network's modules, each with the kinase whose known substrates it is richest in."""

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Ints
from phosflow.models.core.multiple_testing import benjamini_hochberg
from phosflow.models.core.scaling import unit_rows
from phosflow.models.networks.modules import mean_correlations
from phosflow.models.networks.overlap import overlap_p
from phosflow.schemas.analyses.networks.network import NETWORK_MODULES
from phosflow.tasks.analyses.networks.inputs import Prepared
from phosflow.tasks.core.results import Results

ALPHA, FEWEST_SUBSTRATES = 0.05, 2


def _likely_kinases(members: pl.DataFrame, enzymes: pl.DataFrame) -> pl.DataFrame:
    """Chance draws a module's members among all the features. Every pair of module and enzyme counts as a test."""
    pairs = (
        members.with_columns(size=pl.len().over("module"))
        .filter(pl.col("module") > 0)
        .join(enzymes.with_columns(known=pl.len().over("enzyme")), "feature")
        .group_by("module", "size", "known", kinase="enzyme")
        .len("n_substrates")
    )
    p = [overlap_p(n, size, known, members.height) for n, size, known in pairs["n_substrates", "size", "known"].rows()]
    n_untested = members["module"].to_numpy().max() * enzymes["enzyme"].n_unique() - len(p)
    adjusted = benjamini_hochberg(np.append(p, np.ones(n_untested))[:, None])[: len(p), 0]
    pairs = pairs.with_columns(p=np.array(p), adj_p=adjusted)
    likely = pairs.filter(pl.col("adj_p") <= ALPHA, pl.col("n_substrates") >= FEWEST_SUBSTRATES)
    return likely.sort("p", "kinase").unique("module", keep="first").drop("size", "known")


def add_modules(modules: Ints, prepared: Prepared, enzymes: pl.DataFrame | None, results: Results) -> None:
    if not modules.any():
        return
    features, unit = np.array(prepared.panel.features), unit_rows(prepared.experiment.values)
    groups = [np.flatnonzero(modules == module) for module in range(1, modules.max() + 1)]
    rows = pl.DataFrame(
        {
            "module": range(1, len(groups) + 1),
            "n_features": [len(each) for each in groups],
            "mean_r": [mean_correlations(unit[each], np.arange(len(each))).mean() for each in groups],
            "features": [features[each].tolist() for each in groups],
        }
    )
    if enzymes is not None:
        members = pl.DataFrame({"feature": features, "module": modules})
        kinases = _likely_kinases(members, enzymes.join(members, "feature", how="semi"))
        rows = rows.join(kinases, "module", how="left", maintain_order="left")
    results.add(NETWORK_MODULES, rows.with_columns(cell_line=pl.lit(prepared.cell_line, pl.String)))
