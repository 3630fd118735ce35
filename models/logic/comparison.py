"""Split a consensus network into core and periphery, so that networks from different data can be compared.

Two laboratories seldom measure the same sites, but may well see the same kinases at work (Terfve et al., 2015).
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

CORE_DEPTH = 2


@dataclass(frozen=True)
class Anatomy:
    """The `kinases` and perturbed `sites` of a network, those of its core, and the core's edges into sites."""

    kinases: frozenset[str]
    sites: frozenset[str]
    core_kinases: frozenset[str]
    core_edges: frozenset[tuple[str, str]]

    @property
    def core_sites(self) -> frozenset[str]:
        return frozenset(site for _, site in self.core_edges)

    def share_under(self, kinases: Collection[str]) -> float | None:
        """The share of the core's sites that one of `kinases` acts on there. None for an empty core."""
        under = {site for kinase, site in self.core_edges if kinase in kinases}
        return len(under) / len(self.core_sites) if self.core_sites else None


def dissect(
    edges: Iterable[tuple[str, str]], sites: Collection[str], targets: Iterable[str], perturbed: Collection[str]
) -> Anatomy:
    """The core is what lies within two kinases below a target, with a perturbed site at every step.

    A kinase joins it when a core kinase acts on it, and either the site in between or one of its own substrates
    is perturbed. The core's sites are the perturbed ones that its kinases act on. `sites` names the nodes that
    are sites.
    """
    outputs: dict[str, set[str]] = {}
    for source, target in edges:
        outputs.setdefault(source, set()).add(target)
    kinases = {node for node in outputs if node not in sites}
    core = kinases.intersection(targets)
    for _ in range(CORE_DEPTH):
        core |= {
            kinase
            for above in core
            for link in outputs[above]
            for kinase in kinases & (outputs.get(link, set()) if link in sites else {link})
            if link in perturbed or not outputs[kinase].isdisjoint(perturbed)
        }
    acts = {(kinase, site) for kinase in kinases for site in outputs[kinase] if site in perturbed}
    return Anatomy(
        frozenset(kinases),
        frozenset(site for _, site in acts),
        frozenset(core),
        frozenset(edge for edge in acts if edge[0] in core),
    )
