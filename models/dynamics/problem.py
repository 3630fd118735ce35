"""What a solver is asked, and what it answers."""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats

# Values this far below a run's smallest initial value are held to an absolute error only.
NEGLIGIBLE = 1e-4
# An initial value this far below the median is in another unit, and does not set the scale of the others.
OUTLIER = 1e-7
MAX_STEPS = 500_000


def scales_of(initial: Floats) -> Floats:
    """The smallest value that matters in each run, from the (runs, species) values at its start."""
    sizes = np.sort(np.column_stack([np.abs(initial), np.zeros(len(initial))]), axis=1)
    runs, first = np.arange(len(sizes)), np.minimum((sizes == 0).sum(axis=1), sizes.shape[1] - 1)
    smallest, median = sizes[runs, first], sizes[runs, (first + sizes.shape[1] - 1) // 2]
    # A run that starts from nothing tells no scale, so one is taken that suits even molar units.
    return np.where(smallest > 0, np.maximum(smallest, OUTLIER * median), 1e-9)


@dataclass(frozen=True)
class Problem:
    sbml: str
    controls: tuple[str, ...]
    """The parameters that take a value for each run."""
    outputs: tuple[str, ...]
    duration: float
    points: int
    tolerance: float
    absolute_tolerance: float | None
    at: tuple[float, ...] | None = None
    """The output times, from 0 to the duration, where they are not evenly spaced."""

    @property
    def times(self) -> Floats:
        return np.array(self.at) if self.at else np.linspace(0, self.duration, self.points)

    def absolute_errors(self, initial: Floats) -> Floats:
        """The absolute tolerance of each run, from the (runs, species) values at its start."""
        if self.absolute_tolerance is not None:
            return np.full(len(initial), self.absolute_tolerance)
        return self.tolerance * NEGLIGIBLE * scales_of(initial)


@dataclass(frozen=True)
class Solution:
    values: Floats
    """(runs, points, outputs). A failed run is NaN throughout."""
    failures: dict[int, str]
    """The cause, for each run that failed."""
    absolute_errors: Floats
    """(runs,)"""
