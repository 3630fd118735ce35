"""What was measured under each drug, and which proteins the drugs inhibit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from phosflow.models.core.arrays import Bools, Floats
from phosflow.models.core.errors import ModelError


@dataclass(frozen=True)
class Inhibition:
    """Drugs that inhibit the same targets, and so share one simulation. The paper calls this a condition.

    A perturbed site is contested if its features, taken together, score better off than on.
    """

    targets: tuple[str, ...]
    drugs: tuple[int, ...]
    perturbed_sites: frozenset[str]
    contested_sites: frozenset[str]


@dataclass(frozen=True)
class Screen:
    """Scaled evidence for the features (peptides) that have a site in the prior.

    `sites` lists each feature's sites and `targets` each drug's targets. `score`, `is_hit` and `change` are
    (features, drugs). `score` is the scaled S, negative for a perturbed feature and 0 where it is missing; a
    hit is a feature that is perturbed and significant; `change` is its log fold change, NaN if unknown.
    """

    sites: Sequence[Sequence[str]]
    drugs: Sequence[str]
    targets: Sequence[Sequence[str]]
    score: Floats
    is_hit: Bools
    change: Floats

    def __post_init__(self) -> None:
        shape = (len(self.sites), len(self.drugs))
        if {self.score.shape, self.is_hit.shape, self.change.shape} != {shape} or len(self.targets) != shape[1]:
            raise ModelError(f"A screen needs arrays of {shape} (features, drugs), and targets by drug.")
        if not np.isfinite(self.score).all():
            raise ModelError("The scores must be finite. Clip and scale them, and give 0 for a missing one.")

    @cached_property
    def experiments(self) -> tuple[Inhibition, ...]:
        """The drugs, grouped by their targets. Every site of a hit counts as perturbed, not just the first."""
        groups: dict[tuple[str, ...], list[int]] = {}
        for drug, targets in enumerate(self.targets):
            groups.setdefault(tuple(sorted(set(targets))), []).append(drug)
        return tuple(self._experiment(targets, drugs) for targets, drugs in groups.items())

    def _experiment(self, targets: tuple[str, ...], drugs: list[int]) -> Inhibition:
        perturbed = frozenset(site for sites in self.hits(drugs) for site in sites)
        net = dict.fromkeys(perturbed, 0.0)
        for sites, gain in zip(self.sites, self.gain(drugs).tolist(), strict=True):
            for site in perturbed.intersection(sites):
                net[site] += gain
        return Inhibition(targets, tuple(drugs), perturbed, frozenset(site for site in net if net[site] > 0))

    def hits(self, drugs: Sequence[int]) -> list[Sequence[str]]:
        """The sites of each feature that is a hit under any of `drugs`."""
        return list(compress(self.sites, np.count_nonzero(self.is_hit[:, drugs], axis=1)))

    def gain(self, drugs: Sequence[int]) -> Floats:
        """(features,) the change in score when a feature comes on. A hit also stops costing its S."""
        gain: Floats = (self.score[:, drugs] * (1 + self.is_hit[:, drugs])).sum(axis=1)
        return gain

    def site_changes(self, drugs: Sequence[int]) -> dict[str, float]:
        """The mean log fold change of each perturbed site over its hits, where any is known."""
        changes: dict[str, list[float]] = {}
        values = self.change[:, drugs]
        for feature, drug in np.argwhere(self.is_hit[:, drugs] & np.isfinite(values)):
            for site in self.sites[feature]:
                changes.setdefault(site, []).append(values[feature, drug])
        return {site: float(np.mean(found)) for site, found in changes.items()}

    def supposing(self, drugs: Sequence[int], targets: Sequence[str]) -> "Screen":
        """The evidence of `drugs` alone, as if all of them inhibited `targets`."""
        return replace(
            self,
            drugs=[self.drugs[drug] for drug in drugs],
            targets=[targets] * len(drugs),
            score=self.score[:, drugs],
            is_hit=self.is_hit[:, drugs],
            change=self.change[:, drugs],
        )

    def label(self, drugs: Sequence[int]) -> str:
        """The names of `drugs`, joined by `+`."""
        return "+".join(self.drugs[drug] for drug in drugs)

    @property
    def empty_score(self) -> float:
        """The score of a model that turns nothing on: every hit is missed."""
        return float(-self.score[self.is_hit].sum())
