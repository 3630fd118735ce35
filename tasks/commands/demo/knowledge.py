"""Invented sequences and pathways for the demo's invented proteins."""

import numpy as np

from phosflow.models.dynamics.simulated_screen import BYSTANDERS, SUBSTRATES, true_records
from phosflow.tasks.core.sequences import FLANK, PAST_END

# The residues that each kinase is made to prefer, by their distance from the site.
MOTIFS = {
    "EGFR": {-1: "E", -2: "E"},
    "RAF1": {-3: "R", 1: "M"},
    "MAP2K1": {-2: "F", 2: "Y"},
    "MAPK1": {1: "P", -2: "P"},
}


def sequence(generator: np.random.Generator, position: int, motif: dict[int, str]) -> str:
    """A random protein that ends just after `position`, and has the motif's residues around it."""
    letters = generator.choice(list("ACDEFGHIKLMNPQRSTVWY"), position + FLANK)
    for offset, letter in motif.items():
        letters[offset - FLANK - 1] = letter
    return "".join(letters)


def sequences(sites: list[str]) -> dict[str, str]:
    """For each site, a protein that ends just after it."""
    generator, kinases, found = np.random.default_rng(0), {site: kinase for kinase, site in true_records()}, {}
    for site in sites:
        place = site.partition("_")[2]
        found[site] = sequence(generator, int(place[1:]), {0: place[0]} | MOTIFS.get(kinases.get(site, ""), {}))
    return found


def window(sequence: str) -> str:
    return sequence[-2 * FLANK - 1 :].rjust(2 * FLANK + 1, PAST_END)


def as_fasta(proteins: dict[str, str]) -> str:
    genes = {site.partition("_")[0]: sequence for site, sequence in proteins.items()}
    return "".join(f">{gene} Invented protein GN={gene}\n{sequence}\n" for gene, sequence in genes.items())


def as_gmt(sets: dict[str, list[str]]) -> str:
    return "".join("\t".join([name, "invented", *genes]) + "\n" for name, genes in sets.items())


def pathways() -> str:
    """A GMT file: each kinase's substrates, and sets of unconnected proteins."""
    sets = {f"{name} substrates": [site for site, own in SUBSTRATES.items() if own == name] for name in MOTIFS}
    sets |= {f"Unconnected {number + 1}": list(BYSTANDERS[number::6]) for number in range(6)}
    return as_gmt({name: [site.partition("_")[0] for site in sites] for name, sites in sets.items()})
