"""The default network method: evidence from the data, turned into probabilities, with a prior if there is one.

With P the probability that the source acts on the target, S their rank correlation and w the same-time weight,

    confidence = P^(1 - w) S^(4 w)  in a time course,    P  without one.

Where signalling outruns the sampling, few links can be proved direct, and moving together is the better guide to
what lies downstream of what.
"""

import numpy as np

from phosflow.models.core.arrays import Bools, Ints
from phosflow.models.networks.evidence import gather_evidence
from phosflow.models.networks.modules import moving_together
from phosflow.models.networks.observations import Findings, Observations, Scores
from phosflow.models.networks.probability import (
    BACKWARD,
    DIRECTED_SHARE,
    LIKELY,
    acting,
    at_false_discovery_rate,
    linked,
    pair_states,
    shipped_classifier,
)
from phosflow.models.networks.trust import KnownEdges, with_prior

# A prior of direct links says less about what moves with what. This share was chosen on two cell lines of HPN-DREAM.
PRIOR_ON_CORRELATION = 0.25


def _modules(experiment: Observations, sources: Ints, is_explained: Bools) -> Ints:
    """Each node's module from 1, or 0: the groups in which most members have no measured cause."""
    modules = np.zeros(len(experiment.values) + len(experiment.cues), np.int64)
    for members in moving_together(experiment.values, sources):
        if is_explained[members].mean() <= 0.5:
            modules[members] = modules.max() + 1
    return modules


def infer_blend(
    experiment: Observations,
    seed: int = 0,
    fdr: float = 0.2,
    known: KnownEdges | None = None,
) -> Scores:
    """Score each feature's candidate parents. Values are best given as square roots of intensities.

    A link with no likely direction is selected both ways round, unless it lies within a module.
    """
    evidence = gather_evidence(experiment, seed)
    sources, is_cue = evidence.sources, evidence.sources >= len(evidence.sources)
    states = pair_states(evidence, shipped_classifier(experiment.has_time))
    by_data = linked(states) >= LIKELY
    weight, together = evidence.weight * experiment.has_time, np.minimum(evidence.of_pair["rank_plain"], 1) ** 4
    confidence = acting(states) ** (1 - weight) * together**weight
    trust, is_known = with_prior(states, confidence, sources, known, seed) if known else None, np.zeros_like(is_cue)
    if trust:
        is_known = trust.is_known
    if trust and trust.weight:
        states = trust.states
        together = together / (together + (1 - together) / trust.factor**PRIOR_ON_CORRELATION)
        confidence = acting(states) ** (1 - weight) * together**weight

    probability = linked(states)
    can_direct = is_cue | experiment.has_time | (is_known & bool(trust and trust.weight))
    is_directed = can_direct & (acting(states) >= DIRECTED_SHARE * probability)
    is_open = is_directed | ~(can_direct & (acting(states, BACKWARD) >= DIRECTED_SHARE * probability))

    def select(is_open: Bools) -> Bools:
        between, from_cues = (at_false_discovery_rate(probability, is_open & kind, fdr) for kind in (~is_cue, is_cue))
        return between | from_cues

    modules = _modules(experiment, sources, np.asarray((select(is_open) & ~is_cue).any(axis=1)))
    is_within = (modules[sources] > 0) & (modules[sources] == modules[: len(sources), None])
    is_selected = select(is_open & (is_directed | ~is_within))

    sign = np.sign(evidence.correlation)
    if lagged := evidence.lagged:
        is_lagged = (lagged.probability > LIKELY) | (evidence.weight <= 0.5)
        sign = np.where(is_lagged & (lagged.coefficient != 0), np.sign(lagged.coefficient), sign)
    support = (by_data | (is_selected & ~is_known)) + 2 * is_known
    details = {"probability": probability, "is_directed": is_directed & (is_cue | (probability >= LIKELY))}
    findings = Findings(evidence.weight, modules[: len(sources)], *((trust.weight, trust.p) if trust else ()))
    return Scores(sources, confidence, sign, details | {"is_selected": is_selected, "support": support}, findings)
