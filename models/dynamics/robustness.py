"""How far a grouping moves when every rate constant is multiplied by 1 + s z, with z standard normal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.dominant_sets import Grouping, Setting, dominant_sets, scaled_profiles, similarity
from phosflow.models.dynamics.partitions import variation_from
from phosflow.models.dynamics.runs import Runs
from phosflow.models.dynamics.simulation import Batch, Experiment, Report, simulate

MAX_FACTORS = 50_000_000


@dataclass(frozen=True)
class Robustness:
    grouping: Grouping
    """Without noise."""
    variation: Floats
    """(noise levels, draws): the VI to `grouping`; NaN where the run failed."""
    ceiling: Floats
    """The same for the labels of `grouping` in random order."""
    report: Report


def noisy_factors(spreads: Floats, n_constants: int, random: np.random.Generator) -> Floats:
    """(runs,) to (runs, constants). A factor that is not positive is drawn again."""
    spread = np.repeat(spreads[:, None], n_constants, axis=1)
    factors = np.zeros(spread.shape)
    while (is_due := factors <= 0).any():
        factors[is_due] = random.normal(1, spread[is_due])
    return factors


def noise_robustness(
    experiment: Experiment,
    species: Sequence[str],
    constants: Sequence[str],
    setting: Setting,
    *,
    noise: Sequence[float],
    draws: int,
    seed: int,
) -> Robustness:
    if not 0 < len(noise) * draws * len(constants) <= MAX_FACTORS:
        raise ModelError(f"Noise needs 1 to {MAX_FACTORS:,} factors. Change `constants`, `noise` or `draws`.")
    tolerance = experiment.tolerance

    def grouped(values: Floats, absolute_error: float) -> Grouping:
        profiles, _ = scaled_profiles(values, tolerance, absolute_error)
        return dominant_sets(similarity(profiles, setting.power), setting)

    def unperturbed(batch: Batch) -> Floats:
        return scaled_profiles(batch.values[0], tolerance, batch.absolute_errors[0])[0][None]

    profiles = simulate(experiment, species, reduce=unperturbed).values[0]
    if not profiles.any():
        raise ModelError("Every profile is flat, so there is nothing to group. Check `set` and the duration.")
    grouping = grouped(profiles, 0)

    def compared(batch: Batch) -> Floats:
        labels = np.array([grouped(*run).labels for run in zip(batch.values, batch.absolute_errors, strict=True)])
        mixed = np.array([np.random.default_rng([seed, run, 1]).permutation(grouping.labels) for run in batch.runs])
        return np.column_stack([variation_from(grouping.labels, each) for each in (labels, mixed)])

    factors = noisy_factors(np.repeat(noise, draws), len(constants), np.random.default_rng(seed))
    simulated = simulate(experiment, species, Runs(factors=dict(zip(constants, factors.T, strict=True))), compared)
    variation, ceiling = simulated.values.T.reshape(2, len(noise), draws)
    return Robustness(grouping, variation, ceiling, simulated.report)
