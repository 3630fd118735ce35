"""Which rows are left out together, and which may change places, when a response model is judged."""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Structure:
    """Labels from 0 for each row."""

    strata: Ints
    """Rows that share an offset of no interest, such as a cell line's or a batch's."""
    clusters: Ints
    """Rows that are too alike to predict each other, such as the doses of one drug."""

    @classmethod
    def plain(cls, n_rows: int) -> "Structure":
        return cls(np.zeros(n_rows, np.int64), np.arange(n_rows))

    def only(self, is_kept: Bools) -> "Structure":
        return Structure(self.strata[is_kept], np.unique(self.clusters[is_kept], return_inverse=True)[1])

    def folds(self, n_folds: int, seed: int) -> Ints:
        """A fold for each row. Clusters stay whole, and each stratum is spread over the folds."""
        strata = self.strata[np.unique(self.clusters, return_index=True)[1]]
        order = np.lexsort((np.random.default_rng(seed).permutation(len(strata)), strata))
        return np.asarray(np.argsort(order)[self.clusters] % n_folds)

    def permutations(self, count: int, generator: np.random.Generator) -> Ints:
        """(count, rows) orders of the rows, each within the strata. Clusters of one shape change places whole."""
        by_shape: dict[bytes, list[Ints]] = {}
        for cluster in range(self.clusters.max() + 1):
            rows = np.flatnonzero(self.clusters == cluster)
            by_shape.setdefault(np.sort(self.strata[rows]).tobytes(), []).append(rows)
        shapes = [np.array(each) for each in by_shape.values() if len(each) > 1]
        if unmatched := [each[0] for each in by_shape.values() if len(each) == 1]:
            shapes.append(np.concatenate(unmatched)[None])
        orders = np.empty((count, len(self.strata)), np.int64)
        for order in orders:
            for rows in shapes:
                drawn = generator.permuted(generator.permutation(rows), axis=1)
                order[self._by_stratum(rows)] = self._by_stratum(drawn)
        return orders

    def _by_stratum(self, rows: Ints) -> Ints:
        return np.take_along_axis(rows, np.argsort(self.strata[rows], axis=1, kind="stable"), axis=1)

    def behind_offsets(self, is_training: Bools) -> Bools:
        return is_training | (np.bincount(self.strata, is_training) == 0)[self.strata]

    def offsets(self, values: Floats, is_training: Bools) -> Floats:
        """For (variables, rows), the mean of each row's stratum over the training rows.

        The left-out rows must have no part in it, or they could be worked out from the rest. A stratum that is left
        out whole has only its own mean.
        """
        members = (self.strata == np.arange(self.strata.max() + 1)[:, None]) & self.behind_offsets(is_training)
        is_seen = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            means = np.where(is_seen, values, 0) @ members.T / (is_seen @ members.T.astype(float))
        return np.asarray(means[:, self.strata])
