"""The design matrix of an experiment, and the check that it can answer what is asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, csc_array, csr_array, hstack

from phosflow.models.changes.comparisons import Comparison, Group
from phosflow.models.changes.linear_model import fit_linear_models, indicators
from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.batches import linked_sets
from phosflow.models.core.errors import ModelError


@dataclass(frozen=True)
class Design:
    """One mean for each group, and additive covariates.

    Attributes:
        matrix: (samples, columns); the groups come first. As in PHONEMeS, every level of a covariate has a
            column, so the rank is lower.
        contrasts: (columns, comparisons).
        groups, blocks, batches, lines: (samples,) labels from zero.
    """

    matrix: csr_array
    contrasts: csc_array
    groups: Ints
    blocks: Ints
    batches: Ints
    lines: Ints

    def without_changes(self, chosen: Ints) -> csr_array:
        """The matrix of the model in which the chosen comparisons are 0."""
        weights = self.contrasts[:, chosen]
        # Groups that are compared in pairs become one, which leaves little to do for the other comparisons.
        pairs = weights[:, (np.diff(weights.indptr) == 2) & (weights.sum(axis=0) == 0)]
        merged = indicators(_linked_rows(pairs))
        rest = csr_array(merged.T @ (weights / np.sqrt(weights.power(2).sum(axis=0))))
        rest.data[np.abs(rest.data) < 1e-9] = 0
        rest.eliminate_zeros()
        sets, is_used = _linked_rows(rest), np.diff(rest.indptr) > 0
        members = [np.flatnonzero(sets == each) for each in np.unique(sets[is_used])]
        matrix = csc_array(self.matrix @ merged)
        parts = [matrix[:, ~is_used], csc_array((len(self.groups), 1))]
        if members:
            parts.append(matrix[:, np.concatenate(members)] @ block_diag([_free(rest[rows]) for rows in members]))
        return hstack(parts, format="csr")

    def inflation(self) -> Floats:
        """(comparisons,) the factor by which adjusting for the other terms raises each one's standard error."""
        adjusted = fit_linear_models(np.zeros((1, len(self.groups))), self.matrix, self.contrasts).unscaled_errors[0]
        sizes = self.matrix.power(2).sum(axis=0)
        return np.asarray(adjusted / np.sqrt((1 / np.maximum(sizes, 1e-12)) @ self.contrasts.power(2)))


def _linked_rows(weights: csr_array | csc_array) -> Ints:
    """A label that is the same for the rows that a chain of shared columns joins."""
    (rows, columns), own = weights.nonzero(), np.arange(weights.shape[0])
    return linked_sets(np.append(own, rows), np.append(own, len(own) + columns))[: len(own)]


def _free(weights: csr_array) -> csr_array:
    """A basis of the directions that are orthogonal to all columns of `weights`."""
    sizes, directions = np.linalg.eigh((weights @ weights.T).toarray())
    return csr_array(directions[:, sizes < 1e-9 * sizes.max()])


def build_design(
    groups: Sequence[Group],
    comparisons: Sequence[Comparison],
    covariates: Mapping[str, NDArray[Any]] | None = None,
    blocks: NDArray[Any] | None = None,
) -> Design:
    """Code the experiment, and refuse it where a covariate is confounded with a comparison.

    Args:
        groups: each sample's group.
        covariates: (samples,) arrays. One of floats gets a slope, and any other an effect for each level.
            The one called `batch` also tells which samples were measured together.
        blocks: (samples,) labels of biological samples; by default each sample is one.
    """
    covariates = covariates or {}
    index = {group: column for column, group in enumerate(dict.fromkeys(groups))}
    members = np.array([index[group] for group in groups])
    terms = {name: _columns(values) for name, values in covariates.items()}
    if any(len(each.weights) == 1 for each in comparisons):
        # A group's mean is itself tested, so it must be the mean over the covariates' levels.
        terms = {name: csr_array(columns.toarray() - columns.mean(axis=0)) for name, columns in terms.items()}
    matrix = hstack([indicators(members), *terms.values()], format="csr")
    owners = np.repeat(["", *terms], [len(index), *(each.shape[1] for each in terms.values())])
    cells = [
        (index[group], place, weight)
        for place, each in enumerate(comparisons)
        for group, weight in each.weights.items()
    ]
    cells += [
        (int((owners == each.slope).argmax()), place, 1 / covariates[each.slope].std())
        for place, each in enumerate(comparisons)
        if each.slope
    ]
    rows, columns, sizes = np.reshape(cells, (-1, 3)).T
    weights = csc_array((sizes, (rows.astype(int), columns.astype(int))), (matrix.shape[1], len(comparisons)))

    labels = np.arange(len(groups)) if blocks is None else _levels(blocks)
    _refuse_confounding(matrix, owners, weights, [comparison.name for comparison in comparisons])
    batches = _levels(covariates.get("batch", np.zeros(len(groups))))
    lines = _levels(np.array([group.cell_line or "" for group in groups]))
    return Design(matrix, weights, members, labels, batches, lines)


def _levels(values: NDArray[Any]) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _columns(values: NDArray[Any]) -> csr_array:
    if values.dtype.kind == "f":
        standardized: Floats = (values - values.mean()) / values.std() if np.ptp(values) else values * 0
        return csr_array(standardized[:, None])
    return indicators(values)


def _refuse_confounding(matrix: csr_array, owners: NDArray[Any], weights: csc_array, names: list[str]) -> None:
    """`owners` names the covariate of each column."""

    def lost_with(covariates: Sequence[str]) -> Bools:
        kept = np.isin(owners, covariates) | (owners == "") | (weights.count_nonzero(axis=1) > 0)
        return np.isnan(fit_linear_models(np.zeros((1, matrix.shape[0])), matrix[:, kept], weights[kept]).estimates[0])

    terms = culprits = [str(name) for name in dict.fromkeys(owners) if name]
    if not lost_with(culprits).any():
        return
    for name in reversed(terms):
        others = [other for other in culprits if other != name]
        if lost_with(others).any():
            culprits = others
    lost = [name for name, is_lost in zip(names, lost_with(culprits), strict=True) if is_lost]
    listed = ", ".join(lost[:6]) + (f" and {len(lost) - 6} more" if len(lost) > 6 else "")
    if not culprits:
        raise ModelError(
            f"The samples cannot tell the effect of {listed} from that of the conditions or other effects."
        )
    blamed = " and ".join(culprits)
    raise ModelError(
        f"Condition is confounded with {blamed}: the samples cannot tell the effect of {listed} from that of "
        f"{blamed}. Measure each condition beside its control, or, if {blamed} has no effect of its own, "
        "take it out of `covariates` or list it in the sample sheet's `ignore_columns`."
    )
