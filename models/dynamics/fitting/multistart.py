"""Descend from many points at a loose tolerance, then polish and score the best at a tight one."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import map_blocks
from phosflow.models.dynamics.batched.lanes import EXHAUSTED
from phosflow.models.dynamics.batched.solver import CAUSES
from phosflow.models.dynamics.fitting.engines import IntegrationError
from phosflow.models.dynamics.fitting.objective import POLISH, SCORE, SEARCH, Objective
from phosflow.models.dynamics.fitting.optimizer import Effort, descend
from phosflow.models.dynamics.fitting.priors import starting_values

CONVERGED = 0.1
"""A start that ends this near the best objective has found it."""
THRESHOLD = 1.920729410347062
"""Half the 95% quantile of chi-square with one degree of freedom. The data cannot tell fits this close apart."""
NEARBY_EVERY = 4
"""Every fourth start lies about a decade from the nominal values."""
# In each round, this share of the starts, the best so far, hops. A hop moves most parameters a little and a few far.
HOPPING_SHARES = (0.1, 0.06, 0.04, 0.03, 0.02, 0.02)
HOPS_IN_ROUND, NEAR_JUMP, FAR_JUMP, FAR_SHARE = 4, 0.3, 3.0, 0.25
MOST_TIED = 3
"""At most this many starts jump away from the same optimum."""
LEADERS = 6
SEARCHING, POLISHING = Effort(SEARCH, 400, 1e-2), Effort(POLISH, 400, 1e-4)
# A search gives up early on values that need many steps, unless the experiment itself is that long.
PATIENT = replace(SEARCHING, accuracy=replace(SEARCH, max_steps=50_000))


@dataclass(frozen=True)
class Descent:
    x: Floats
    objective: float
    """Infinite if it failed."""
    n_evaluations: int
    failure: str | None = None
    is_polished: bool = False


def starting_points(objective: Objective, n_starts: int, seed: int) -> Floats:
    """(starts, parameters): a Latin hypercube, but the nominal values come first, and some lie around them."""
    generator, points = np.random.default_rng(seed), np.zeros((n_starts, len(objective.parameters)))
    for index, parameter in enumerate(objective.parameters):
        shares = (generator.permutation(n_starts) + generator.random(n_starts)) / n_starts
        if not objective.direct.is_direct[index]:
            points[:, index] = starting_values(parameter, shares)
    nominal, nearby = objective.nominal(), points[NEARBY_EVERY::NEARBY_EVERY]
    points[0] = np.where(np.isfinite(nominal), nominal, points[0])
    is_open = np.isfinite(nominal) & np.array([each.start_prior is None for each in objective.parameters])
    np.copyto(nearby, nominal + generator.normal(0, objective.units, nearby.shape), where=is_open)
    return points


def _search(objective: Objective, effort: Effort, start: Floats) -> Descent:
    bounds = objective.low, objective.high
    try:
        point, n_evaluations = descend(objective, start, effort, bounds)
    except IntegrationError as error:
        return Descent(start, math.inf, 1, str(error))
    return Descent(point.x, point.objective, n_evaluations)


def _hop(objective: Objective, effort: Effort, turn: tuple[Descent, list[int]]) -> Descent:
    """Jump away from an optimum and descend again, a few times. Only what is better is kept."""
    found, generator = turn[0], np.random.default_rng(turn[1])
    for _ in range(HOPS_IN_ROUND):
        sizes = np.where(generator.random(len(found.x)) < FAR_SHARE, FAR_JUMP, NEAR_JUMP) * objective.units
        tried = _search(objective, effort, found.x + generator.normal(0, sizes))
        better = tried if tried.objective < found.objective else found
        found = replace(better, n_evaluations=found.n_evaluations + tried.n_evaluations)
    return found


def polish(objective: Objective, found: Descent, enough: float = -math.inf) -> Descent:
    """A free scale can magnify the solver's error into a good fit, so the score is taken more tightly still.

    What already lies below `enough` is only scored.
    """
    bounds = objective.low, objective.high
    try:
        x, n_evaluations = found.x, 0
        if found.objective >= enough:
            point, n_evaluations = descend(objective, x, POLISHING, bounds)
            x = point.x
        point = objective.at(x, SCORE, bounds)
    except IntegrationError as error:
        return replace(found, objective=math.inf, failure=str(error), is_polished=True)
    return Descent(point.x, point.objective, found.n_evaluations + n_evaluations + 1, None, True)


def search(objective: Objective, starts: Floats, seed: int) -> list[Descent]:
    """The result of each start, in their order."""
    for effort in (SEARCHING, PATIENT):
        found = map_blocks(partial(_search, objective, effort), list(starts), "Fitting")
        is_cut_short = [CAUSES[EXHAUSTED] in (each.failure or "") for each in found]
        if not is_cut_short[0] and 2 * sum(is_cut_short) <= len(found):
            break
    # Each start hops on its own, so two that end at the same value have still found it independently.
    for number, share in enumerate(HOPPING_SHARES):
        ranked = sorted((each.objective, index) for index, each in enumerate(found) if not each.failure)
        chosen = [
            index
            for rank, (value, index) in enumerate(ranked[: round(share * len(found))])
            if rank < MOST_TIED or value > ranked[rank - MOST_TIED][0] + CONVERGED / 10
        ]
        turns = [(found[index], [seed, number, index]) for index in chosen]
        for index, each in zip(chosen, map_blocks(partial(_hop, objective, effort), turns, "Refining"), strict=True):
            found[index] = each
    while math.isfinite(best := min(each.objective for each in found)):
        near = [index for index, each in enumerate(found) if each.objective < best + THRESHOLD and not each.is_polished]
        if not near:
            return found
        # Once the leaders are polished, the many starts that ended beside them have nothing more to find.
        if any(each.is_polished and each.objective == best for each in found):
            work = partial(polish, objective, enough=best + CONVERGED / 2)
        else:
            work, near = partial(polish, objective), sorted(near, key=lambda index: found[index].objective)[:LEADERS]
        polished = map_blocks(work, [found[index] for index in near], "Polishing")
        for index, each in zip(near, polished, strict=True):
            found[index] = each
    raise ModelError(f"No start could be simulated. In the first, {found[0].failure}. Check the model and the bounds.")
