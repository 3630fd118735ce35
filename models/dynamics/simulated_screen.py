"""A simulated inhibitor screen on the built-in EGF/MAPK model, with everything about it known.

Four inhibitors each slow one kinase's catalysis. The cascade's four sites are the model's own totals. The substrates
are invented: each relaxes towards its kinase's activity, at a pace and gain of its own, and one sets viability.
"""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.dynamics.model import builtin_model
from phosflow.models.dynamics.runs import Runs
from phosflow.models.dynamics.simulation import Experiment, simulate


@dataclass(frozen=True)
class Kinase:
    site: str
    total: str
    """The model's id for the active form."""
    inhibitor: str
    constants: tuple[str, ...]
    """The model's constants of catalysis, which the inhibitor lowers."""


KINASES = {
    "EGFR": Kinase("EGFR_Y1092", "total_pDimer", "EGFRi", ("k3",)),
    "RAF1": Kinase("RAF1_S338", "total_Raf_act", "RAFi", ("k45", "k47")),
    "MAP2K1": Kinase("MAP2K1_S218", "total_MEK_PP", "MEKi", ("k53", "k55")),
    "MAPK1": Kinase("MAPK1_T185", "total_ERK_PP", "ERKi", ()),
}
# The prior shortens the route from EGFR through Shc, Sos and Ras to one step.
CASCADE = (("EGFR", "EGFR_Y1092"), ("EGFR", "RAF1_S338"), ("RAF1", "MAP2K1_S218"), ("MAP2K1", "MAPK1_T185"))
SUBSTRATES = {
    f"{prefix}SUB{number}_S{10 * number}": kinase
    for prefix, kinase in zip("ERMK", KINASES, strict=True)
    for number in range(1, 6)
}
MEDIATOR = "KSUB1_S10"
IDLE_KINASES = ("IDLE1", "IDLE2", "IDLE3")
BYSTANDERS = tuple(f"OTHER{number}_S{number + 5}" for number in range(1, 61))
TIMES = (0, 2, 4, 7, 10, 14, 20)
DOSES = (0.2, 1.0)
IC50 = 0.1
EGF = 10.0
REPLICATES = 3

Condition = dict[str, float]


@dataclass(frozen=True)
class Screen:
    features: list[str]
    conditions: list[Condition]
    """The dose of each inhibitor. The first has none."""
    intensities: Floats
    """(features, conditions, times, replicates), with gaps. Each replicate is a batch."""
    viability: Floats
    """(conditions, replicates)"""
    prior: list[tuple[str, str]]
    """Enzyme and site: the true records, then as many decoys."""


def true_records() -> list[tuple[str, str]]:
    return [*CASCADE, *((kinase, site) for site, kinase in SUBSTRATES.items())]


def _levels(conditions: list[Condition], generator: np.random.Generator) -> dict[str, Floats]:
    """Each site's level, (conditions, times), about 1 at its height without an inhibitor."""
    left = {
        name: np.array([1 / (1 + each.get(kinase.inhibitor, 0) / IC50) for each in conditions])
        for name, kinase in KINASES.items()
    }
    factors = {constant: left[name] for name, kinase in KINASES.items() for constant in kinase.constants}
    minutes = Experiment(builtin_model("egf_mapk"), TIMES[-1], TIMES[-1] + 1, {"EGF": EGF}, solver="roadrunner")
    courses = simulate(minutes, [kinase.total for kinase in KINASES.values()], Runs(factors=factors)).values
    totals = dict(zip(KINASES, np.maximum(courses / courses[0].max(axis=0), 0).transpose(2, 0, 1), strict=True))
    # ERK's inhibitor also keeps it from being phosphorylated, so with EGFR's it shows at the kinase's own site.
    totals["MAPK1"] = totals["MAPK1"] * left["MAPK1"][:, None]
    levels = {kinase.site: totals[name] for name, kinase in KINASES.items()}
    for site, name in SUBSTRATES.items():
        drive = totals[name] * (left[name][:, None] if name in ("RAF1", "MAP2K1") else 1)
        drive = drive * generator.lognormal(0, 0.4, (len(conditions), 1))
        pace, level = generator.uniform(0.15, 0.4), np.zeros_like(drive)
        for minute in range(TIMES[-1]):
            level[:, minute + 1] = level[:, minute] + pace * (drive[:, minute] - level[:, minute])
        levels[site] = level
    return {site: level[:, TIMES] for site, level in levels.items()}


def simulate_screen(seed: int = 0) -> Screen:
    """Each inhibitor and each pair, at two doses, under EGF."""
    generator, inhibitors = np.random.default_rng(seed), [kinase.inhibitor for kinase in KINASES.values()]
    chosen = (each for size in range(3) for each in combinations(inhibitors, size))
    conditions = [dict(zip(each, doses, strict=True)) for each in chosen for doses in product(DOSES, repeat=len(each))]
    levels = _levels(conditions, generator)
    signal = np.array(
        [*(0.1 + level for level in levels.values()), *[np.full_like(levels[MEDIATOR], 0.5)] * len(BYSTANDERS)]
    )
    shape = (*signal.shape, REPLICATES)
    logs = np.log(signal)[..., None] + generator.normal(15, 1, (shape[0], 1, 1, 1)) + generator.normal(0, 0.12, shape)
    logs += generator.normal(0, 0.15, (shape[0], 1, 1, REPLICATES)) + generator.normal(0, 0.1, shape[1:])
    # Weak signals are the ones that go missing.
    logs[generator.random(shape) < 0.02 + 0.3 / (1 + np.exp(3 * (logs - 11.5)))] = np.nan
    growth = levels[MEDIATOR].mean(axis=1) / levels[MEDIATOR][0].mean()
    viability = (0.25 + 0.75 * growth)[:, None] * generator.lognormal(0, 0.03, (len(conditions), REPLICATES))
    truth = true_records()
    wrong = [pair for pair in product((*KINASES, *IDLE_KINASES), (*levels, *BYSTANDERS[:10])) if pair not in truth]
    decoys = [wrong[index] for index in sorted(generator.choice(len(wrong), len(truth), replace=False))]
    return Screen([*levels, *BYSTANDERS], conditions, np.exp(logs), viability, truth + decoys)
