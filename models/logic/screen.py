"""What was measured under each drug, and which proteins the drugs inhibit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phosflow.models.arrays import Bools, Floats
from phosflow.models.errors import ModelError


@dataclass(frozen=True)
class Experiment:
    """Drugs that inhibit the same targets, and so share one simulation. The paper calls this a condition."""

    targets: tuple[str, ...]
    drugs: tuple[int, ...]
    perturbed_sites: frozenset[str]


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
    def experiments(self) -> tuple[Experiment, ...]:
        """The drugs, grouped by their targets. Every site of a hit counts as perturbed, not just the first."""
        groups: dict[tuple[str, ...], list[int]] = {}
        for drug, targets in enumerate(self.targets):
            groups.setdefault(tuple(sorted(set(targets))), []).append(drug)
        return tuple(
            Experiment(targets, tuple(drugs), self.perturbed_sites(drugs)) for targets, drugs in groups.items()
        )

    def perturbed_sites(self, drugs: Sequence[int]) -> frozenset[str]:
        """The sites of the features that are hits under any of `drugs`."""
        hits = np.flatnonzero(self.is_hit[:, drugs].any(axis=1))
        return frozenset(site for feature in hits for site in self.sites[feature])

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

    def label(self, experiment: Experiment) -> str:
        """The names of an experiment's drugs, joined by `+`."""
        return "+".join(self.drugs[drug] for drug in experiment.drugs)

    @property
    def empty_score(self) -> float:
        """The score of a model that turns nothing on: every hit is missed."""
        return float(-self.score[self.is_hit].sum())
