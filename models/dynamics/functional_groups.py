"""Groups at each level of an input, their consensus, and how well one species of each group predicts the rest.

Profiles are not kept. Distances to a group's mean and the regression both follow from sums of their products.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.dynamics.dominant_sets import (
    Grouping,
    Setting,
    chance_level,
    dominant_sets,
    scaled_profiles,
    shuffled_cohesiveness,
    similarity,
)
from phosflow.models.dynamics.partitions import co_membership

RANDOM_PANELS = 200
SHUFFLE_BLOCK = 50


@dataclass(frozen=True)
class Course:
    """The grouping of one time course."""

    index: int
    grouping: Grouping
    chance: float
    """NaN without shuffles."""
    is_flat: Bools


@dataclass(frozen=True)
class Grouped:
    courses: list[Course]
    products: Floats
    """(2, 1 + items, 1 + items): X'X of the scaled profiles after a column of ones, for even and for odd courses."""


@dataclass(frozen=True)
class Consensus:
    courses: list[Course]
    grouping: Grouping
    chance: float
    distance_to_mean: Floats
    """(items,): the RMS distance to the group's mean scaled profile, over all times and courses."""
    ranks: Ints
    """(items,): 1 for the best representative of its group."""
    panel_r2: float
    """Fitted on even courses and scored on odd ones. NaN if either kind is absent, or nothing is left to predict."""
    random_r2: Floats


def group_courses(
    courses: Iterable[tuple[int, Floats, float]], setting: Setting, *, tolerance: float, shuffles: int, seed: int
) -> Grouped:
    """Each course is its index, its (times, items) values, and their absolute error."""
    found, products = [], np.zeros((2, 1, 1))
    for index, values, absolute_error in courses:
        profiles, is_flat = scaled_profiles(values, tolerance, absolute_error)
        matrix, chance = similarity(profiles, setting.power), np.nan
        if shuffles:
            chance = chance_level(
                shuffled_cohesiveness(matrix, setting, shuffles, np.random.default_rng([seed, index]))
            )
        found.append(Course(index, dominant_sets(matrix, setting), chance, is_flat))
        design = np.column_stack([np.ones(len(profiles)), profiles])
        products = products + (np.arange(2) == index % 2)[:, None, None] * (design.T @ design)
    return Grouped(found, products)


def panel_r2(products: Floats, panel: Sequence[int] | Ints) -> float:
    """The pooled R2 of predicting every other item from the panel, by linear regression with an intercept."""
    fitted, scored = products
    known = np.array([0, *(item + 1 for item in panel)])
    others = np.setdiff1d(np.arange(len(fitted)), known)
    if not (fitted[0, 0] and scored[0, 0]):
        return np.nan
    slopes = np.linalg.lstsq(fitted[np.ix_(known, known)], fitted[np.ix_(known, others)])[0]
    squares = np.diag(scored)[others].sum()
    residual = squares + (slopes * (scored[np.ix_(known, known)] @ slopes - 2 * scored[np.ix_(known, others)])).sum()
    total = squares - (scored[0, others] ** 2).sum() / scored[0, 0]
    return float(1 - residual / total) if total > 0 else np.nan


def find_consensus(
    parts: Iterable[Grouped], setting: Setting, *, shuffles: int, seed: int, by_membership: bool = False
) -> Consensus:
    """Group the shares of courses in which two items are together. Representatives are nearest their group's mean."""
    courses, products = [], np.zeros((2, 1, 1))
    for part in parts:
        courses += part.courses
        products = products + part.products
    if all(course.is_flat.all() for course in courses):
        raise ModelError("Every profile is flat, so there is nothing to group. Check the input and the duration.")
    matrix = co_membership(np.array([course.grouping.labels for course in courses]))
    grouping = dominant_sets(matrix, setting)

    def shuffled(block: slice) -> Floats:
        random = np.random.default_rng([seed, block.start, 1])
        return shuffled_cohesiveness(matrix, setting, block.stop - block.start, random)

    pooled = map_blocks(shuffled, slices(shuffles, SHUFFLE_BLOCK), "Shuffling")
    labels, total = grouping.labels, products.sum(axis=0)
    is_together = labels[:, None] == labels
    deviation = np.eye(len(labels)) - is_together / is_together.sum(axis=1, keepdims=True)
    distance = np.sqrt(np.maximum((deviation @ total[1:, 1:] * deviation).sum(axis=1), 0) / total[0, 0])
    place = np.argsort(np.argsort((-grouping.membership if by_membership else distance).round(9), kind="stable"))
    ranks = (is_together & (place <= place[:, None])).sum(axis=1)
    panel, random = np.flatnonzero((ranks == 1) & (labels > 0)), np.random.default_rng(seed)
    random_r2 = [panel_r2(products, random.permutation(len(labels))[: len(panel)]) for _ in range(RANDOM_PANELS)]
    chance = chance_level(np.concatenate(pooled)) if pooled else np.nan
    return Consensus(courses, grouping, chance, distance, ranks, panel_r2(products, panel), np.array(random_r2))
