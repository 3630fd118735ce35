"""The two rules by which the sampler learns from a generation of models."""

import numpy as np

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.logic.network import INTEGRATOR, INTERMEDIATE, SINK, LogicNetwork
from phosflow.models.logic.simulation import Generation, pack, share


class PaperUpdate:
    """The cumulative weight correction of Terfve et al. (2015).

    Models within `tolerance` x |best| of the best score are kept, and each node shares `cap` units of weight
    among the choices that they made. An input of an intermediate is drawn with probability 1 - (1 - q/Q)^w,
    where w is its weight, q is 1 if any of its records is predicted and else 2, and Q is the node's sum of
    q w. That tends to 63% for an input that every good model needs, so the population cannot converge.

    Unlike the authors' code, an integrator is never credited with the input of the one before it.
    """

    def __init__(self, network: LogicNetwork, cap: float, tolerance: float, is_tolerance_relative: bool) -> None:
        self.network, self.cap = network, cap
        self.tolerance, self.is_tolerance_relative = tolerance, is_tolerance_relative
        self.quality = np.where(network.predicted > 0, 1.0, 2.0)
        self.weight = (network.curated + network.predicted).astype(np.float64)
        self.and_weight = np.ones(len(network.nodes))
        self.none_weight = np.ones(len(network.nodes))
        self.and_chance = np.full(len(network.nodes), 0.5)

    def probabilities(self) -> tuple[Floats, Floats]:
        """The chance of each edge (edges,), and of an AND at each node (nodes,)."""
        network = self.network
        unit = self.quality / network.sum_inputs(self.quality * self.weight)[network.target]
        options = network.sum_inputs(self.weight) + self.and_weight + self.none_weight
        by_role = [unit * self.weight, 1 - (1 - unit) ** self.weight, self.weight / options[network.target]]
        gates = [np.zeros_like(options), self.and_chance, self.and_weight / options]
        return np.choose(network.role[network.target], by_role), np.choose(network.role, gates)

    def learn(self, generation: Generation) -> int:
        """Correct the weights, and return the number of models kept."""
        network, head, models = self.network, self.network.target, generation.held
        best = generation.score.min()
        margin = self.tolerance * (abs(best) if self.is_tolerance_relative else 1)
        is_kept = (generation.score < best + margin) | (generation.score == best)
        kept = pack(is_kept)
        held, gated = share(models.edges, kept), share(models.is_and, kept)

        # A forced input of a sink is in every model, and would otherwise starve the rest.
        is_constant = (held == 1) & (network.role[head] == SINK)
        runner_up = network.max_inputs(np.where(is_constant, 0, held))[head]
        is_lowered = is_constant & (network.sum_inputs(is_constant)[head] == 1) & (runner_up > 0)
        credit = np.where(is_lowered, runner_up, held)
        credit /= np.maximum(network.sum_inputs(credit), 1e-300)[head]

        several = np.where(np.diff(network.first_input) > 1, gated, 0)
        sole = np.where(network.role[head] == INTEGRATOR, held - several[head], 0)
        any_sole = network.sum_inputs(sole)
        self.weight += np.round(self._units(np.where(network.role[head] == INTEGRATOR, sole, credit)))
        self.none_weight += np.ceil(self._units(1 - any_sole - several))
        self.and_weight += np.where(any_sole > 0, np.ceil(self._units(several)), 1)
        self.and_chance = (self.and_chance + gated) / 2
        return int(is_kept.sum())

    def _units(self, fraction: Floats) -> Floats:
        """Round away floating-point error, which could tip a whole number or an exact half the wrong way."""
        return np.round(self.cap * fraction, 9)


class EliteUpdate:
    """A cross-entropy update (Rubinstein, 1999) of the same choices, which converges.

    Models are ranked by score, and equal scores by size. Each probability then moves towards its frequency
    among the best `fraction`: p <- (1 - rate) p + rate * frequency. The past fades, so an input that every
    good model needs tends to 1, and one that none needs to 0. To keep the search alive, about `MUTATIONS`
    nodes in each model are drawn as at the start.
    """

    MUTATIONS = 0.5

    def __init__(self, network: LogicNetwork, fraction: float, rate: float) -> None:
        self.network, self.fraction, self.rate = network, fraction, rate
        inputs = np.diff(network.first_input)
        head_role = network.role[network.target]
        self.is_exclusive: Bools = head_role != INTERMEDIATE
        relative = network.support / network.sum_inputs(network.support)[network.target]
        self.edge_start = relative * np.where(head_role == INTEGRATOR, 0.7, np.where(head_role == SINK, 1, 0.8))
        self.and_start = np.where(inputs > 1, np.choose(network.role, [0.0, 0.2, 0.05]), 0.0)
        self.edge_chance, self.and_chance = self.edge_start, self.and_start

    def probabilities(self) -> tuple[Floats, Floats]:
        """The chance of each edge (edges,), and of an AND at each node (nodes,)."""
        floor = min(self.MUTATIONS / len(self.network.nodes), 0.01)
        return (
            (1 - floor) * self.edge_chance + floor * self.edge_start,
            (1 - floor) * self.and_chance + floor * self.and_start,
        )

    def learn(self, generation: Generation) -> int:
        """Move the probabilities, and return the number of models in the elite."""
        network, models = self.network, generation.drawn
        # The size term is too small to do more than break ties.
        rank = generation.score + 1e-9 * generation.held.total(network.cost)
        place = int(self.fraction * (models.size - 1))
        is_elite = rank <= np.partition(rank, place)[place] + 1e-10
        elite = pack(is_elite)
        gated = share(models.is_and, elite)
        chosen = share(models.edges, elite) - np.where(self.is_exclusive, gated[network.target], 0)
        self.edge_chance = self.edge_chance + self.rate * (chosen - self.edge_chance)
        self.and_chance = self.and_chance + self.rate * (gated - self.and_chance)
        return int(is_elite.sum())
