"""Remove species, alone or in pairs, and score what becomes of a feature of the outputs (after Kosmidis et al.)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.features import feature_index, simulate_features
from phosflow.models.dynamics.model import Model
from phosflow.models.dynamics.runs import Runs
from phosflow.models.dynamics.simulation import Experiment, Report

Mode = Literal["clamp", "initial_only", "block_reactions"]
MAX_KNOCKOUTS = 250_000
# Shares of the baseline. The first is below what double precision could add to it.
SILENT = 1e-16
NEARLY_SILENT = 1e-4


@dataclass(frozen=True)
class Knockouts:
    removed: list[tuple[str, ...]]
    values: Floats
    """The feature after each removal; NaN where the run failed."""
    baseline: float
    report: Report
    """Run 0 is the baseline, and run i + 1 the removal i."""

    @property
    def percent_change(self) -> Floats:
        return 100 * (self.values / self.baseline - 1)

    @property
    def is_silenced(self) -> Bools:
        return self.values <= SILENT * self.baseline

    @property
    def is_nearly_silenced(self) -> Bools:
        return (self.values <= NEARLY_SILENT * self.baseline) & ~self.is_silenced


def require_baseline(value: float, feature: str, failure: str | None, which: str) -> float:
    """The value that others are compared with."""
    if failure:
        raise ModelError(f"The run {which} failed to integrate: {failure}. Check the settings.")
    if not value > 0:
        raise ModelError(f"The run {which} has {feature} = {value:g}, which is no baseline. Choose another feature.")
    return float(value)


def removing(model: Model, is_removed: Mapping[str, ArrayLike], mode: Mode) -> Runs:
    """The runs that lack each species where its flag is true."""
    if mode != "initial_only":
        return Runs(clamped=is_removed) if mode == "clamp" else Runs(blocked=is_removed)
    model.require(is_removed)
    return Runs(factors={name: np.logical_not(flags) for name, flags in is_removed.items()})


def knock_out(
    experiment: Experiment,
    outputs: Sequence[str],
    species: Sequence[str],
    *,
    feature: str = "maxrate_either",
    mode: Mode = "clamp",
    pairwise: bool = False,
) -> Knockouts:
    """Each species alone, and with `pairwise` also each pair."""
    column = feature_index(outputs, feature)
    if not 0 < (len(species) * (len(species) + 1) // 2 if pairwise else len(species)) <= MAX_KNOCKOUTS:
        raise ModelError(f"There must be 1 to {MAX_KNOCKOUTS:,} knock-outs. List the `species` to remove.")
    removed: list[tuple[str, ...]] = [*combinations(species, 1), *(combinations(species, 2) if pairwise else ())]
    is_removed = {name: np.zeros(1 + len(removed), bool) for name in species}
    for run, names in enumerate(removed, 1):
        for name in names:
            is_removed[name][run] = True
    simulated = simulate_features(experiment, outputs, removing(experiment.model, is_removed, mode))
    values, report = simulated.values[:, column], simulated.report
    baseline = require_baseline(values[0], feature, report.failures.get(0), "with nothing removed")
    return Knockouts(removed, values[1:], baseline, report)
