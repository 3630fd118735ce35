"""What a network method is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import map_blocks, slices

# With fewer steps than this, a regression across time has nothing to choose by.
FEWEST_STEPS = 6


@dataclass(frozen=True)
class TimeSteps:
    """Pairs of consecutive observations of one series, ordered by series and time."""

    before: Ints
    after: Ints
    minutes: Floats
    cues: Floats
    """(cues, steps): what acts between the two."""


@dataclass(frozen=True)
class Observations:
    values: Floats
    """(features, observations), with no gap."""
    cues: Floats
    """(cues, observations)"""
    conditions: Ints
    """(observations,): a label that the observations of one series share."""
    steps: TimeSteps

    def __post_init__(self) -> None:
        if len(self.values) + len(self.cues) < 2 or self.values.shape[1] < 3:
            raise ModelError("A network needs at least 2 variables and 3 observations.")

    @property
    def has_time(self) -> bool:
        return len(self.steps.after) >= FEWEST_STEPS

    @property
    def variables(self) -> Floats:
        """The nodes: features, then cues."""
        return np.vstack([self.values, self.cues])

    def only(self, is_kept: Bools) -> "Observations":
        """The experiment with some of its observations, and the steps between those."""
        steps, index = self.steps, np.cumsum(is_kept) - 1
        stays = is_kept[steps.before] & is_kept[steps.after]
        kept = TimeSteps(
            index[steps.before[stays]], index[steps.after[stays]], steps.minutes[stays], steps.cues[:, stays]
        )
        return Observations(self.values[:, is_kept], self.cues[:, is_kept], self.conditions[is_kept], kept)

    def with_values(self, values: Floats) -> "Observations":
        return replace(self, values=values)


@dataclass(frozen=True)
class Findings:
    """What the default method says of the network as a whole."""

    same_time_weight: float | None = None
    modules: Ints | None = None
    """(features,): each one's module from 1, or 0."""
    prior_weight: float | None = None
    prior_p: float | None = None


@dataclass(frozen=True)
class Scores:
    """For each feature, its candidate parents. The arrays are (features, candidates), and a pair left out has 0."""

    sources: Ints
    confidence: Floats
    sign: Floats
    details: dict[str, NDArray[Any]] = field(default_factory=dict)
    """What else the method says of each pair. `is_selected` is there if it can tell an edge from chance."""
    findings: Findings = field(default_factory=Findings)


def score_each_target(
    experiment: Observations, score: Callable[[int, Ints], tuple[Floats, Floats]], most: int | None, label: str
) -> Scores:
    """`score(target, others)` gives confidence and sign for each other node. The `most` best are kept."""
    n_features, nodes = len(experiment.values), np.arange(len(experiment.values) + len(experiment.cues))

    def score_block(block: slice) -> Floats:
        rows = []
        for target in range(block.start, block.stop):
            others = np.delete(nodes, target)
            found = np.array([others, *score(target, others)])
            rows.append(found[:, best_columns(found[1:2], most or len(others))[0]])
        return np.array(rows)

    found = np.vstack(map_blocks(score_block, slices(n_features, max(1, n_features // 64)), label))
    return Scores(found[:, 0].astype(np.int64), found[:, 1], found[:, 2])


def best_columns(scores: Floats, most: int) -> Ints:
    """For each row, the columns of its `most` highest scores, in rising order of column."""
    if most >= scores.shape[1]:
        return np.tile(np.arange(scores.shape[1]), (len(scores), 1))
    return np.sort(np.argpartition(scores, -most, axis=1)[:, -most:], axis=1)
