"""An invented phosphoproteome for the guides: real kinases' names, with invented substrates that follow them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from phosflow.models.core.arrays import Floats
from phosflow.tasks.commands.demo import knowledge
from phosflow.tasks.core.text import as_csv

# The residue that each kinase phosphorylates, and those that it prefers at these distances from it.
KINASES = {
    "AKT1": {0: "S", -3: "R", -5: "R"},
    "RPS6KB1": {0: "S", -3: "K", 1: "L"},
    "MAPK1": {0: "S", 1: "P", -2: "P"},
    "CDK1": {0: "T", 1: "P", 3: "K"},
    "PRKACA": {0: "S", -2: "R", 1: "V"},
    "CSNK2A1": {0: "S", 1: "D", 3: "E"},
    "ATM": {0: "S", 1: "Q", -1: "L"},
    "SRC": {0: "Y", -1: "I", -3: "E"},
    "ABL1": {0: "Y", 1: "A", 3: "P"},
    "INSR": {0: "Y", 1: "M", 3: "M"},
}
N_SUBSTRATES, N_KNOWN, N_SITES = 20, 8, 600


@dataclass(frozen=True)
class Site:
    gene: str
    position: int
    window: str
    kinase: str | None
    is_known: bool
    """Whether the prior lists it under its kinase."""

    @property
    def residue(self) -> str:
        return self.window[len(self.window) // 2]

    @property
    def place(self) -> str:
        return f"{self.residue}{self.position}"


def _sites() -> list[Site]:
    generator, sites = np.random.default_rng(0), []
    kinases: list[str | None] = [name for name in KINASES for _ in range(N_SUBSTRATES)]
    kinases += [None] * (N_SITES - len(kinases))
    for index, (number, kinase) in enumerate(zip(generator.permutation(N_SITES), kinases, strict=True)):
        motif = KINASES[kinase] if kinase else {0: str(generator.choice(list("SSSSTY")))}
        window = knowledge.window(knowledge.sequence(generator, 20, motif))
        is_known = kinase is not None and index % N_SUBSTRATES < N_KNOWN
        sites.append(Site(f"PROT{number + 1}", int(generator.integers(20, 900)), window, kinase, is_known))
    return sorted(sites, key=lambda site: int(site.gene.removeprefix("PROT")))


SITES = _sites()


def measure(
    generator: np.random.Generator, activities: Mapping[str, ArrayLike], n_samples: int, noise: float = 0.25
) -> Floats:
    """log2 intensities, (sites, samples). `activities` gives a kinase's log2 change in each sample."""
    changes = np.array([np.broadcast_to(activities.get(site.kinase or "", 0), n_samples) for site in SITES])
    levels, gains = generator.normal(23, 1.5, (N_SITES, 1)), generator.uniform(0.5, 1.3, (N_SITES, 1))
    errors = generator.normal(0, noise, changes.shape) * generator.lognormal(0, 0.25, (N_SITES, 1))
    loading = generator.normal(0, 0.15, n_samples)
    return np.asarray(levels + gains * changes + errors + loading, dtype=float)


def intensities(logs: Floats) -> list[int | None]:
    """Four digits keep a file the same on every machine. The faintest signals are not detected."""
    return [int(float(f"{2**value:.4g}")) if value > 19.5 else None for value in logs]


def site_table(samples: Sequence[str], logs: Floats) -> str:
    """A row for each site that was detected in some sample."""
    rows = [[site.gene, site.place, site.window, *intensities(row)] for site, row in zip(SITES, logs, strict=True)]
    return as_csv(["Gene", "Site", "Sequence window", *samples], [row for row in rows if any(row[3:])])


def prior_and_pathways() -> dict[str, str]:
    known = [(site.kinase, f"{site.gene}_{site.place}", site.window) for site in SITES if site.is_known]
    pathways = {
        "PI3K-AKT-mTOR signalling": ("AKT1", "RPS6KB1"),
        "MAPK signalling": ("MAPK1",),
        "Cell cycle": ("CDK1",),
        "cAMP signalling": ("PRKACA",),
        "DNA damage response": ("ATM",),
        "Receptor signalling": ("INSR", "SRC"),
    }
    sets = {name: [site.gene for site in SITES if site.kinase in kinases] for name, kinases in pathways.items()}
    idle = [site.gene for site in SITES if not site.kinase]
    sets |= {name: idle[start::20] for start, name in enumerate(("Splicing", "Glycolysis", "Endocytosis"))}
    return {"kinases.csv": as_csv(["enzyme", "site", "window"], known), "pathways.gmt": knowledge.as_gmt(sets)}
