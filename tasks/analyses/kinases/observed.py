"""Measured sites as the observations that kinases and sets of sites are scored on."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from phosflow.models.core.arrays import Floats, Ints
from phosflow.tasks.core.arrays import codes, positions
from phosflow.tasks.prepare.fold_changes import FoldChanges


def weight_matrix(rows: Ints, columns: Ints, shape: tuple[int, int], values: Floats | None = None) -> sparse.csr_array:
    """Entries that repeat are added up. Without `values`, each is 1."""
    return sparse.csr_array((np.ones(len(rows)) if values is None else values, (rows, columns)), shape=shape)


@dataclass(frozen=True)
class Observed:
    """A site is the mean of its features. Sites that no feature tells apart are one observation."""

    sites: pl.DataFrame
    """Rows of `feature_sites`, one for each site, with its `observation`."""
    changes: Floats
    """(observations, contrasts)."""
    proteins: Ints
    """(observations,)."""

    @classmethod
    def of(cls, changes: FoldChanges) -> "Observed":
        rows = changes.sites.filter(pl.col("feature").is_in(changes.features.implode()))
        rows = rows.with_columns(column=positions(rows["feature"], changes.features))
        rows = rows.with_columns(features=pl.col("column").sort().cast(pl.String).str.join(",").over("site"))
        rows = rows.with_columns(observation=codes(rows, "features")).sort(
            "site", pl.col("window").is_null(), "feature"
        )
        pairs, firsts = (
            rows.unique(["observation", "column"]),
            rows.unique("observation", keep="first").sort("observation"),
        )
        members = weight_matrix(
            pairs["observation"].to_numpy(), pairs["column"].to_numpy(), (firsts.height, len(changes.features))
        )
        counts = members @ (~np.isnan(changes.log2_fc)).astype(float)
        means = members @ np.nan_to_num(changes.log2_fc) / np.where(counts > 0, counts, np.nan)
        return cls(rows.unique("site", keep="first", maintain_order=True), means, codes(firsts, "protein"))

    @property
    def classes(self) -> Ints:
        """(observations,): 1 for a tyrosine, and 0 for the others."""
        firsts = self.sites.unique("observation", keep="first").sort("observation")
        labels = np.zeros(len(self.proteins), np.int64)
        labels[firsts["observation"].to_numpy()] = firsts["residue"].eq_missing("Y").to_numpy()
        return labels

    def weights(self, links: pl.DataFrame, owners: pl.Series) -> sparse.csr_array:
        """(owners, observations), from rows with an `owner`, a `measured_site` and a `sign`. A tie of signs is 0."""
        cells = links.join(self.sites.select("observation", measured_site="site"), "measured_site")
        cells = cells.group_by("owner", "observation").agg(pl.col("sign").sum().sign().cast(pl.Float64))
        cells, shape = cells.filter(pl.col("sign") != 0), (len(owners), len(self.proteins))
        return weight_matrix(
            positions(cells["owner"], owners), cells["observation"].to_numpy(), shape, cells["sign"].to_numpy()
        )

    def of_observations(self, by_site: sparse.csr_array) -> sparse.csr_array:
        """From (rows, sites) weights to their means over each observation's sites."""
        observations = self.sites["observation"].to_numpy()
        shares, shape = 1 / np.bincount(observations)[observations], (len(observations), len(self.proteins))
        return sparse.csr_array(by_site @ weight_matrix(np.arange(len(observations)), observations, shape, shares))
