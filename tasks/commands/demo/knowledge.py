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


def sequences(sites: list[str]) -> dict[str, str]:
    """For each site, a protein that ends just after it."""
    generator, kinases, found = np.random.default_rng(0), {site: kinase for kinase, site in true_records()}, {}
    for site in sites:
        place = site.partition("_")[2]
        letters = generator.choice(list("ACDEFGHIKLMNPQRSTVWY"), int(place[1:]) + FLANK)
        for offset, letter in ({0: place[0]} | MOTIFS.get(kinases.get(site, ""), {})).items():
            letters[offset - FLANK - 1] = letter
        found[site] = "".join(letters)
    return found


def window(sequence: str) -> str:
    return sequence[-2 * FLANK - 1 :].rjust(2 * FLANK + 1, PAST_END)


def as_fasta(proteins: dict[str, str]) -> str:
    genes = {site.partition("_")[0]: sequence for site, sequence in proteins.items()}
    return "".join(f">{gene} Invented protein GN={gene}\n{sequence}\n" for gene, sequence in genes.items())


def pathways() -> str:
    """A GMT file: each kinase's substrates, and sets of unconnected proteins."""
    sets = {f"{name} substrates": [site for site, own in SUBSTRATES.items() if own == name] for name in MOTIFS}
    sets |= {f"Unconnected {number + 1}": list(BYSTANDERS[number::6]) for number in range(6)}
    lines = ([name, "invented", *(site.partition("_")[0] for site in sites)] for name, sites in sets.items())
    return "".join("\t".join(line) + "\n" for line in lines)
