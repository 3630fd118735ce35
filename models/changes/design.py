"""The design matrix of an experiment, and the check that it can answer what is asked of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phosflow.models.changes.comparisons import Comparison, Group
from phosflow.models.changes.linear_model import factorize, fit_linear_models
from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError

MAX_COLUMNS = 1500


@dataclass(frozen=True)
class Design:
    """One mean for each group, and additive covariates.

    Attributes:
        matrix: (samples, columns); the groups come first. As in PHONEMeS, every level of a covariate has a
            column, so the rank is lower.
        contrasts: (columns, comparisons).
        groups, blocks, batches, lines: (samples,) labels from zero.
    """

    matrix: Floats
    contrasts: Floats
    groups: Ints
    blocks: Ints
    batches: Ints
    lines: Ints

    def without_changes(self, chosen: Ints | slice = slice(None)) -> Floats:
        """The matrix of the model in which the chosen comparisons are 0."""
        weights = self.contrasts[:, chosen] / np.linalg.norm(self.contrasts[:, chosen], axis=0)
        is_used = weights.any(axis=1)
        sizes, directions = np.linalg.eigh(weights[is_used] @ weights[is_used].T)
        free = self.matrix[:, is_used] @ directions[:, sizes < 1e-9 * sizes.max()]
        return np.hstack([free, self.matrix[:, ~is_used], np.zeros((len(free), 1))])

    def inflation(self) -> Floats:
        """(comparisons,) the factor by which adjusting for the other terms raises each one's standard error."""
        adjusted = fit_linear_models(np.zeros((1, len(self.matrix))), self.matrix, self.contrasts).unscaled_errors[0]
        sizes = (self.matrix**2).sum(axis=0)
        return np.asarray(adjusted / np.sqrt((self.contrasts**2 / np.maximum(sizes, 1e-12)[:, None]).sum(axis=0)))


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
    means = np.eye(len(index))[members]
    terms = {name: _columns(values) for name, values in covariates.items()}
    if any(len(each.weights) == 1 for each in comparisons):
        # A group's mean is itself tested, so it must be the mean over the covariates' levels.
        terms = {name: columns - columns.mean(axis=0) for name, columns in terms.items()}
    matrix = np.hstack([means, *terms.values()])
    owners = np.repeat(["", *terms], [len(index), *(each.shape[1] for each in terms.values())])
    weights = np.zeros((matrix.shape[1], len(comparisons)))
    for column, comparison in enumerate(comparisons):
        for group, weight in comparison.weights.items():
            weights[index[group], column] = weight
        if comparison.slope:
            weights[owners == comparison.slope, column] = 1 / covariates[comparison.slope].std()

    labels = np.arange(len(groups)) if blocks is None else _levels(blocks)
    columns = matrix.shape[1] + (labels.max() + 1 if labels.max() + 1 < len(groups) else 0)
    if columns > MAX_COLUMNS:
        raise ModelError(
            f"The design has {columns:,} groups, covariate levels and blocks; the limit is {MAX_COLUMNS:,}. "
            "Split the dataset, or use fewer `covariates`."
        )
    _refuse_confounding(matrix, owners, weights, [comparison.name for comparison in comparisons])
    batches = _levels(covariates.get("batch", np.zeros(len(groups))))
    lines = _levels(np.array([group.cell_line or "" for group in groups]))
    return Design(matrix, weights, members, labels, batches, lines)


def _levels(values: NDArray[Any]) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _columns(values: NDArray[Any]) -> Floats:
    if values.dtype.kind == "f":
        standardized: Floats = (values - values.mean()) / values.std() if np.ptp(values) else values * 0
        return standardized[:, None]
    levels = _levels(values)
    return np.eye(levels.max() + 1)[levels]


def _refuse_confounding(matrix: Floats, owners: NDArray[Any], weights: Floats, names: list[str]) -> None:
    """`owners` names the covariate of each column."""

    def lost_with(covariates: Sequence[str]) -> Bools:
        kept = np.isin(owners, covariates) | (owners == "") | weights.any(axis=1)
        lost: Bools = ~factorize(np.zeros((1, len(matrix))), matrix[:, kept], weights[kept]).is_estimable[0]
        return lost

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
