"""Additive batch effects, estimated for each feature beside the means of the groups.

Where groups link the batches, as a control in every batch does, this is limma's `removeBatchEffect` (Ritchie et al.
2015) with the groups as its design. Batches that nothing links are moved to their common mean.
"""

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.core.preprocessing import group_sums

CELLS_PER_BLOCK = 200_000


def linked_sets(groups: Ints, batches: Ints) -> Ints:
    """(samples,) a label that is the same for samples that a chain of shared groups and batches joins."""
    labels, before = batches, None
    while before is None or (labels != before).any():
        before = labels
        for factor in (groups, batches):
            lowest = np.full(factor.max() + 1, len(labels))
            np.minimum.at(lowest, factor, labels)
            labels = lowest[factor]
    return labels


def _effects(values: Floats, groups: Ints, batches: Ints) -> Floats:
    """(features, batches). Least squares by conjugate gradients from the batches' means.

    It stays at those means in what the data cannot tell.
    """
    seen = (~np.isnan(values)).astype(float)
    values = np.nan_to_num(values)
    in_group, in_batch = (np.maximum(group_sums(seen, factor), 1) for factor in (groups, batches))

    def within_groups(cells: Floats) -> Floats:
        cells = cells * seen
        return group_sums(cells - (group_sums(cells, groups) / in_group)[:, groups] * seen, batches)

    def product(first: Floats, second: Floats) -> Floats:
        return np.asarray((first * second).sum(axis=1, keepdims=True))

    effects = group_sums(values, batches) / in_batch
    residual = within_groups(values - effects[:, batches])
    direction, size = residual, product(residual, residual)
    negligible = 1e-26 * product(values, values)
    for _ in range(2 * effects.shape[1]):
        if not (is_open := size > negligible).any():
            break
        image = within_groups(direction[:, batches])
        curvature = product(direction, image)
        step = np.divide(size, curvature, out=np.zeros_like(size), where=is_open & (curvature > 0))
        effects, residual, before = effects + step * direction, residual - step * image, size
        size = product(residual, residual) * is_open
        direction = residual + np.divide(size, before, out=np.zeros_like(size), where=is_open) * direction
    return np.asarray(effects - product(effects[:, batches], seen) / np.maximum(seen.sum(axis=1, keepdims=True), 1))


def batch_effects(logs: Floats, groups: Ints, batches: Ints) -> Floats:
    """What to subtract from (features, samples) logs with NaN for missing. Each feature keeps its mean."""
    groups, batches = (np.unique(factor, return_inverse=True)[1] for factor in (groups, batches))
    blocks = slices(len(logs), max(1, CELLS_PER_BLOCK // logs.shape[1]))
    found = map_blocks(lambda rows: _effects(logs[rows], groups, batches), blocks, "Removing batch effects")
    return np.vstack(found).take(batches, axis=1)
