"""Inhibitors alone and in pairs, in the wild type and in mutants.

A drug's effect is E = 1 - feature / untreated feature, in the same mutant. A pair's excess over Bliss (1939)
independence is E_ab - (E_a + E_b - E_a E_b).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.features import feature_index, simulate_features
from phosflow.models.dynamics.knockouts import SILENT, require_baseline
from phosflow.models.dynamics.runs import Binding, Runs
from phosflow.models.dynamics.simulation import Experiment, Report

WILD_TYPE = "wild_type"
MAX_RUNS = 250_000


@dataclass(frozen=True)
class Inhibitor:
    """Multiplies each target, a reaction's rate or a parameter, by 1 / (1 + (dose / ic50)^hill)."""

    targets: tuple[str, ...]
    ic50: float = 1
    hill: float = 1


@dataclass(frozen=True)
class Binder:
    """Binds each target species into an inert complex, which falls apart at the rate k_on * kd."""

    targets: tuple[str, ...]
    kd: float
    k_on: float


Drug = Inhibitor | Binder
Treatment = tuple[tuple[str, float], ...]
"""No drug, one or two, each with its dose."""


@dataclass(frozen=True)
class Screen:
    mutants: list[str]
    treatments: list[Treatment]
    """The first is no drug."""
    features: Floats
    """(mutants, treatments, features); NaN where the run failed. The runs of `report` are in this order."""
    values: Floats
    """(mutants, treatments): the chosen feature."""
    inhibition: Floats
    """NaN for a mutant that has no signal to inhibit."""
    bliss_excess: Floats
    """NaN unless the treatment is a pair."""
    report: Report


def treated(
    drugs: Mapping[str, Drug], doses: Mapping[str, Floats], mutations: Mapping[str, Floats] | None = None
) -> Runs:
    """The runs in which each drug has these doses, on top of factors on constants or initial amounts."""
    factors, bindings = dict(mutations or {}), []
    for name, drug in drugs.items():
        dose = np.asarray(doses[name], float)
        for target in drug.targets:
            if isinstance(drug, Binder):
                bindings.append(Binding(target, drug.k_on, drug.k_on * drug.kd, dose))
            else:
                with np.errstate(over="ignore"):
                    factors[target] = factors.get(target, 1) / (1 + (dose / drug.ic50) ** drug.hill)
    return Runs(factors=factors, bindings=bindings)


def screen_drugs(
    experiment: Experiment,
    outputs: Sequence[str],
    drugs: Mapping[str, Drug],
    doses: Mapping[str, Sequence[float]],
    *,
    pairs: Sequence[tuple[str, str]] = (),
    mutants: Mapping[str, Mapping[str, float]] = {},
    feature: str = "maxrate_either",
) -> Screen:
    column, names = feature_index(outputs, feature), [WILD_TYPE, *mutants]
    n_treatments = 1 + sum(map(len, doses.values())) + sum(len(doses[a]) * len(doses[b]) for a, b in pairs)
    if n_treatments * len(names) > MAX_RUNS:
        raise ModelError(f"The screen has over {MAX_RUNS:,} runs. Give fewer doses, pairs or mutants.")
    for name, drug in drugs.items():
        if isinstance(drug, Inhibitor) and (species := set(drug.targets) & set(experiment.model.species)):
            raise ModelError(f"{name!r} inhibits {min(species)!r}, which is a species. Name a reaction, or bind it.")
    treatments: list[Treatment] = [(), *(((name, dose),) for name in drugs for dose in doses[name])]
    treatments += [((a, first), (b, second)) for a, b in pairs for first in doses[a] for second in doses[b]]
    given = {name: np.tile([dict(each).get(name, 0.0) for each in treatments], len(names)) for name in drugs}
    mutations = {
        target: np.repeat([1.0, *(each.get(target, 1) for each in mutants.values())], len(treatments))
        for factors in mutants.values()
        for target in factors
    }
    simulated = simulate_features(experiment, outputs, treated(drugs, given, mutations))
    features = simulated.values.reshape(len(names), len(treatments), -1)
    values = features[:, :, column]
    baseline = require_baseline(values[0, 0], feature, simulated.report.failures.get(0), "of the untreated wild type")
    inhibition = 1 - values / np.where(values[:, :1] > SILENT * baseline, values[:, :1], np.nan)
    excess, place = np.full(values.shape, np.nan), {each: index for index, each in enumerate(treatments)}
    for index, treatment in enumerate(treatments):
        if len(treatment) == 2:
            first, second = (inhibition[:, place[(each,)]] for each in treatment)
            excess[:, index] = inhibition[:, index] - (first + second - first * second)
    return Screen(names, treatments, features, values, inhibition, excess, simulated.report)
