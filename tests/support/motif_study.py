"""A proteome in which three kinases each prefer a motif, and a prior that knows a few of their substrates."""

import numpy as np
import polars as pl

LETTERS = list("ACDEFGHIKLMNPQRVW")
MOTIFS = {"BASO": {-3: "R", -5: "R", 1: "F"}, "PRO": {1: "P", -2: "P", 2: "K"}, "ACID": {1: "D", 2: "E", 3: "E"}}
POSITIONS = (20, 50, 80)


def proteome(n_proteins=600, seed=0):
    """A row for each site: `gene`, `accession`, `position`, `site`, `window`, `kinase` and the protein's `sequence`."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(n_proteins):
        letters = rng.choice(LETTERS, 100)
        kinases = rng.choice([*MOTIFS, None], len(POSITIONS), p=[0.06, 0.06, 0.06, 0.82])
        for position, kinase in zip(POSITIONS, kinases, strict=True):
            letters[position - 1] = "S"
            for offset, letter in MOTIFS.get(kinase, {}).items():
                letters[position - 1 + offset] = letter
        text = "".join(letters)
        rows += [
            (f"G{number}", f"P{10000 + number}", at, f"G{number}_S{at}", text[at - 8 : at + 7], kinase, text)
            for at, kinase in zip(POSITIONS, kinases, strict=True)
        ]
    names = ["gene", "accession", "position", "site", "window", "kinase", "sequence"]
    return pl.DataFrame(rows, names, orient="row", infer_schema_length=None)


def unmeasured_prior(per_kinase=30):
    """Substrates on proteins that no study here measures, so that only their motif can help."""
    known = proteome(seed=99).drop_nulls("kinase").group_by("kinase", maintain_order=True).head(per_kinase)
    return known.select("window", enzyme="kinase", site="OTHER" + pl.col("site"))


def fasta(sites):
    entries = sites.select("accession", "gene", "sequence").unique(maintain_order=True).rows()
    return "".join(
        f">sp|{accession}|{gene}_HUMAN Protein {gene} OS=Homo sapiens OX=9606 GN={gene} PE=1 SV=1\n"
        f"{sequence[:60]}\n{sequence[60:]}\n"
        for accession, gene, sequence in entries
    )


def changes(sites, effects, seed=0, condition="drug"):
    """Long contrasts, in which each kinase of `effects` moves its substrates."""
    noise = np.random.default_rng(seed).normal(0, 0.5, sites.height)
    moved = sites["kinase"].replace_strict(effects, default=0.0, return_dtype=pl.Float64) + noise
    return sites.select("window", feature="site", condition=pl.lit(condition), log2_fc=moved)
