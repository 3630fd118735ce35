"""A simulated drug screen on a small, planted signalling network."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from phosflow.models.arrays import Floats

# Source, target and weight. A source comes before its targets.
EDGES = (
    ("EGF", "EGFR_Y1068", 2.0),
    ("IGF1", "IGF1R_Y1135", 2.0),
    ("EGFR_Y1068", "RAF1_S338", 0.8),
    ("EGFR_Y1068", "STAT3_Y705", 0.7),
    ("RAFi", "MAP2K1_S218", -1.8),
    ("RAF1_S338", "MAP2K1_S218", 0.8),
    ("MEKi", "MAPK1_T185", -2.2),
    ("MAP2K1_S218", "MAPK1_T185", 0.8),
    ("MAPK1_T185", "RPS6KA1_S380", 0.7),
    ("PI3Ki", "AKT1_S473", -2.0),
    ("IGF1R_Y1135", "AKT1_S473", 0.8),
    ("AKT1_S473", "GSK3B_S9", 0.8),
    ("GSK3B_S9", "GYS1_S641", -0.8),
    ("mTORi", "RPS6KB1_T389", -2.0),
    ("AKT1_S473", "RPS6KB1_T389", 0.6),
    ("RPS6KB1_T389", "RPS6_S235", 0.8),
)
BYSTANDERS = ("LMNA_S22", "VIM_S56", "CFL1_S3", "STMN1_S16")


@dataclass(frozen=True)
class Screen:
    features: list[str]
    conditions: list[tuple[str, ...]]
    """The agents of each condition."""
    log2_values: Floats
    """(features, conditions, replicates), with some NaN."""
    log2_viability: Floats
    """(conditions,)"""


def simulate_screen(seed: int = 0, replicates: int = 3) -> Screen:
    """Every combination of up to four agents, through linear responses with biological and technical noise."""
    generator = np.random.default_rng(seed)
    features = [*dict.fromkeys(target for _, target, _ in EDGES), *BYSTANDERS]
    agents = list(dict.fromkeys(source for source, _, _ in EDGES if source not in features))
    conditions = [given for size in range(5) for given in combinations(agents, size)]
    level = {agent: np.array([agent in given for given in conditions], dtype=float) for agent in agents}
    for feature in features:
        level[feature] = generator.normal(0, 0.5, len(conditions))
        for source, target, weight in EDGES:
            if target == feature:
                level[feature] += weight * level[source]
    shape = (len(features), len(conditions), replicates)
    values = np.array([level[feature] for feature in features])[:, :, None] + generator.normal(0, 0.15, shape)
    values += generator.uniform(18, 26, (len(features), 1, 1))
    values[generator.random(shape) < 0.02] = np.nan
    viability = 0.3 * level["MAPK1_T185"] + 0.2 * level["AKT1_S473"] + generator.normal(0, 0.1, len(conditions))
    return Screen(features, conditions, values, viability)
