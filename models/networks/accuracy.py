"""How well a ranking of pairs recovers known edges."""

import numpy as np

from phosflow.models.core.arrays import Bools, Floats


def ranking_accuracy(scores: Floats, is_true: Bools, unscored: tuple[int, int] = (0, 0)) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision. Ties are grouped.

    `unscored` counts the further true and false pairs that have the score 0, which large networks do not list.
    """
    _, group = np.unique(np.append(-scores, 0.0), return_inverse=True)
    hits = np.bincount(group, np.append(is_true, unscored[0]).astype(float))
    misses = np.bincount(group, np.append(~is_true, unscored[1]).astype(float))
    if not (hits.any() and misses.any()):
        return float("nan"), float("nan")
    found, called = hits.cumsum(), (hits + misses).cumsum()
    auroc = (misses * (found - hits / 2)).sum() / (hits.sum() * misses.sum())
    return float(auroc), float((hits * found / np.maximum(called, 1)).sum() / hits.sum())
