"""Known edges as a prior, trusted as far as the data bear them out.

The odds of a link between two covered nodes are multiplied by exp(a + b x), where x is the log of the prior's
confidence in it. a and the trust b are fitted by maximum likelihood, with the mean of a pair's probability and
confidence as the evidence. b is 0 unless the prior agrees with the data better than copies with shuffled names do.
"""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.networks.probability import BACKWARD, BOTH, FORWARD, linked

# What a pair that the prior does not list counts for, beside a confidence of 1.
UNLISTED = 0.02
SHUFFLES, ALPHA = 199, 0.05
MOST_TRUST = 1.5


@dataclass(frozen=True)
class KnownEdges:
    """Between features, with one entry for each ordered pair."""

    source: Ints
    target: Ints
    confidence: Floats
    """Above 0, and up to 1."""

    def __len__(self) -> int:
        return len(self.source)

    def among(self, is_kept: Bools) -> "KnownEdges":
        stays, index = is_kept[self.source] & is_kept[self.target], np.cumsum(is_kept) - 1
        return KnownEdges(index[self.source[stays]], index[self.target[stays]], self.confidence[stays])


@dataclass(frozen=True)
class Trust:
    states: Floats
    factor: Floats
    """What the prior multiplies the odds of each pair by, in its own direction."""
    is_known: Bools
    """Whether the prior favours the pair, either way round, over an average one."""
    weight: float
    p: float


class _Sparse:
    """Values of some pairs of nodes. All others have 0."""

    def __init__(self, first: Ints, second: Ints, values: Floats) -> None:
        keys = first << 32 | second
        order = np.argsort(keys, kind="stable")
        self.keys, self.values = np.append(keys[order], np.iinfo(np.int64).max), np.append(values[order], 0)

    def at(self, first: Ints, second: Ints) -> Floats:
        wanted = first << 32 | second
        place = self.keys.searchsorted(wanted)
        return np.where(self.keys[place] == wanted, self.values[place], 0)


def _fitted(probability: Floats, strength: Floats, every: Floats, counts: Floats) -> tuple[float, float]:
    """a and b, from the listed pairs' probability and x. `counts` of all pairs have the x of `every`."""
    from scipy.optimize import minimize

    share = probability.sum() / counts.sum()

    def cost(guess: Floats) -> float:
        found = np.log1p(probability * np.expm1(guess[0] + guess[1] * strength)).sum()
        expected = counts @ np.log1p(share * np.expm1(guess[0] + guess[1] * every))
        # Each pair is there both ways round. The penalty settles what weak data leave open.
        return float((expected - found) / 2 + guess @ guess / 2)

    offset, weight = minimize(cost, np.zeros(2), bounds=[(-8, 0), (0, MOST_TRUST)]).x
    return float(offset), float(weight)


def with_prior(states: Floats, confidence: Floats, sources: Ints, known: KnownEdges, seed: int) -> Trust:
    """`states` is (features, candidates, 4), and `sources` names the candidates."""
    targets, probability = np.broadcast_to(np.arange(len(sources))[:, None], sources.shape), linked(states)
    evidence = (probability + confidence) / 2
    covered = np.union1d(known.source, known.target)
    is_covered = np.isin(sources, covered) & np.isin(targets, covered)
    stated = _Sparse(known.source, known.target, np.log1p(known.confidence / UNLISTED))
    forward, backward = stated.at(sources, targets), stated.at(targets, sources)
    strength = np.maximum(forward, backward)

    first, second = np.unique(np.hstack([[known.source, known.target], [known.target, known.source]]), axis=1)
    listed, n_pairs = np.maximum(stated.at(first, second), stated.at(second, first)), len(covered) * (len(covered) - 1)
    found, generator = (
        _Sparse(sources[is_covered], targets[is_covered], evidence[is_covered]),
        np.random.default_rng(seed),
    )
    ends = covered.searchsorted([first, second])
    orders = (generator.permutation(covered) if shuffle else covered for shuffle in range(SHUFFLES + 1))
    agreement = np.array([found.at(*order[ends]) @ listed for order in orders])
    p = float((agreement >= agreement[0] * (1 - 1e-9)).mean())
    is_known = (strength > 0) & (strength >= listed.sum() / max(n_pairs, 1) - 1e-9)
    if p > ALPHA:
        return Trust(states, np.ones_like(confidence), is_known, 0.0, p)

    counts = np.append(np.ones(len(listed)), n_pairs - len(listed))
    offset, weight = _fitted(evidence[is_covered], strength[is_covered], np.append(listed, 0), counts)
    ways = np.exp(weight * np.array([forward, backward, (forward + backward) / 2]))
    updated = states.copy()
    updated[..., [FORWARD, BACKWARD, BOTH]] *= np.moveaxis(ways, 0, -1)
    # The prior's direction moves probability between the three kinds of link, and adds none.
    odds = probability * np.exp(offset + weight * strength)
    updated[..., FORWARD:] *= (odds / np.maximum(updated[..., FORWARD:].sum(axis=-1), 1e-300))[..., None]
    updated /= updated.sum(axis=-1, keepdims=True)
    factor = np.exp(is_covered * (offset + weight * forward))
    return Trust(np.where(is_covered[..., None], updated, states), factor, is_known, weight, p)
