"""Remove species, alone or in pairs, and score the effect on a feature of the outputs (after Kosmidis et al. 2014)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.features import feature_index, output_features
from phosflow.models.dynamics.model import Model
from phosflow.models.dynamics.runs import Runs
from phosflow.models.dynamics.simulation import Batch, Experiment, Report, simulate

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
    remaining: Floats
    """The outputs' last level after each removal, as a share of their peak with nothing removed."""
    report: Report
    """Run 0 is the baseline, and run i + 1 the removal i."""

    @property
    def percent_change(self) -> Floats:
        return 100 * (self.values / self.baseline - 1)

    @property
    def is_silenced(self) -> Bools:
        return (self.values <= SILENT * self.baseline) & ~self.is_unresponsive

    @property
    def is_nearly_silenced(self) -> Bools:
        return (self.values <= NEARLY_SILENT * self.baseline) & ~self.is_silenced & ~self.is_unresponsive

    @property
    def is_unresponsive(self) -> Bools:
        """The feature is gone, but an output is still there, as one is that stays at its basal level."""
        return (self.values <= NEARLY_SILENT * self.baseline) & (self.remaining > NEARLY_SILENT)


def require_baseline(value: float, feature: str, failure: str | None, which: str) -> float:
    """The value that others are compared with."""
    if failure:
        raise ModelError(f"The run {which} failed to integrate: {failure}. Check the settings.")
    if not value > 0:
        raise ModelError(
            f"The run {which} has {feature} = {value:g}, which cannot serve as a baseline. Choose another feature."
        )
    return float(value)


def _inputs(model: Model) -> list[str]:
    """The species that reactions use but do not change, such as a ligand. A rule may give their course."""
    used = {name for each in model.reactions.values() for name in (*each.reactants, *each.modifiers)}
    return [
        each.id
        for each in model.quantities.values()
        if each.kind == "species" and (each.id in used if each.role == "rule" else each.role == "constant")
    ]


def removable(model: Model) -> list[str]:
    """The species that change, and the inputs."""
    return [*model.dynamic_species, *_inputs(model)]


def removing(model: Model, is_removed: Mapping[str, ArrayLike], mode: Mode) -> Runs:
    """The runs that lack each species where its flag is true."""
    model.require(is_removed)
    ruled = {name for name in _inputs(model) if model.quantities[name].role == "rule"}
    held = {name: flags for name, flags in is_removed.items() if mode != "initial_only" and name not in ruled}
    factors = {name: np.logical_not(flags) for name, flags in is_removed.items() if name not in held}
    return Runs(factors=factors, clamped=held) if mode == "clamp" else Runs(factors=factors, blocked=held)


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
    scored = [index for index, name in enumerate(outputs) if feature.partition(":")[2] in ("", name)]

    def reduce(batch: Batch) -> Floats:
        levels = np.column_stack([np.abs(batch.values[:, -1, index]) for index in scored])
        peaks = np.column_stack([np.abs(batch.values[:, :, index]).max(axis=1) for index in scored])
        return np.column_stack([output_features(batch.values, experiment.duration)[:, column], levels, peaks])

    simulated = simulate(experiment, outputs, removing(experiment.model, is_removed, mode), reduce)
    values, report = simulated.values[:, 0], simulated.report
    levels, peaks = np.hsplit(simulated.values[:, 1:], 2)
    baseline = require_baseline(values[0], feature, report.failures.get(0), "with nothing removed")
    remaining = (levels[1:] / np.where(peaks[0] > 0, peaks[0], np.inf)).max(axis=1)
    return Knockouts(removed, values[1:], baseline, remaining, report)
