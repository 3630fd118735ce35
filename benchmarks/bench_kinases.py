"""Kinase activities beside The Kinase Library's enrichment, and gene sets beside GSEApy and blitzGSEA.

The peers need an older NumPy. Install `kinase-library gseapy blitzgsea pyarrow` in an environment of their own, and
name its interpreter in PEER_PYTHON. They take many seconds for each contrast, so they get the first few, and the
time of their loop is scaled up to all.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import SHARED, one_core, show, time_command, time_study

import phosflow

N_SITES, N_CONTRASTS, N_SET_CONTRASTS, N_GENES = 20_000, 100, 10, 8000
PEER_CONTRASTS = 2
MOTIFS, REACTOME = SHARED / "data/kinase_motifs", SHARED / "projects/knowledge/c2.cp.reactome.v7.0.symbols.gmt"

# The sites are scored once for all contrasts, which is the package's fastest use.
KINASE_LIBRARY = """
import os, sys, pandas as pd, kinase_library as kl
cells = pd.read_parquet(sys.argv[1] + "/sites.parquet")
sites = cells.drop_duplicates("feature")[["window"]].reset_index(drop=True)
scored = kl.PhosphoProteomics(sites, seq_col="window", suppress_warnings=True)
ranks = {kind: scored.percentile(kin_type=kind, values_only=True) for kind in ("ser_thr", "tyrosine")}
start = sum(os.times()[:4])
for _, own in list(cells.groupby("condition"))[: int(sys.argv[-1])]:
    data = kl.DiffPhosData(own.reset_index(drop=True), "log2_fc", 1, seq_col="window", suppress_warnings=True)
    for kind, table in ranks.items():
        data.submit_percentiles(kind, table[~table.index.duplicated()], suppress_messages=True)
        data.kinase_enrichment(kind, "percentile_rank", 15 if kind == "ser_thr" else 8)
print("\\n", sum(os.times()[:4]) - start)
"""
GENE_SETS = """
import os, sys, pandas as pd
folder, gmt, peer, n = sys.argv[1:]
library = __import__(peer.lower())
sets = {cells[0]: cells[2:] for cells in (line.rstrip().split("\\t") for line in open(gmt))}
found, start = [], sum(os.times()[:4])
for name, own in list(pd.read_parquet(folder + "/genes.parquet").groupby("condition"))[: int(n)]:
    ranked = own[["feature", "log2_fc"]].set_axis([0, 1], axis=1)
    if peer == "GSEApy":
        table = library.prerank(ranked, sets, min_size=5, max_size=500, threads=1, outdir=None).res2d
        scores = table.set_index("Term")["NES"].astype(float)
    else:
        # With one process, version 1.3.54 fails. The CPU time of both is counted.
        scores = library.gsea(ranked, sets, min_size=5, max_size=500, processes=2)["nes"]
    found.append(pd.DataFrame({"gene_set": scores.index, "contrast": name, "theirs": scores.to_numpy()}))
pd.concat(found).to_parquet(f"{folder}/{peer}.parquet")
print("\\n", sum(os.times()[:4]) - start)
"""


def long(features, changes):
    names = pl.Series("condition", [f"c{index}" for index in range(changes.shape[1])]).to_frame()
    return features.join(names, how="cross", maintain_order="left_right").with_columns(log2_fc=changes.ravel())


def compare(label, ours, n_contrasts, script, *arguments):
    if python := os.environ.get("PEER_PYTHON"):
        cost, printed = time_command(python, "-c", script, *arguments, PEER_CONTRASTS)
        whole = cost.cpu + float(printed.split()[-1]) * (n_contrasts / PEER_CONTRASTS - 1)
        show(f"  {label}, scaled up from {cost.cpu:.1f} s", f"{whole:.0f} s CPU, {whole / ours.cpu:.1f} times ours")
    return python


def kinases(folder, rng):
    sites = pl.read_parquet(MOTIFS / "experiments/windows.parquet").drop_nulls().unique("window", keep="first")
    sites = sites.sort("site").sample(N_SITES, seed=0).rename({"site": "feature"})
    long(sites, rng.standard_t(5, (N_SITES, N_CONTRASTS)) / 2).write_parquet(folder / "sites.parquet")
    (folder / "kinases.yaml").write_text(
        f"name: kinases\ndatasets: {{data: {{contrasts: sites.parquet}}}}\n"
        f"priors: {{known: '{MOTIFS / 'priors/curated.parquet'}'}}\n"
        "analyses: {activity: {kind: kinase_activity, contrasts: data, prior: known}}"
    )
    ours = time_study(folder / "kinases.yaml", folder / "kinases.duckdb")
    show(f"kinase_activity, {N_CONTRASTS} contrasts x {N_SITES:,} sites, whole first command", ours)
    compare("kinase-library", ours, N_CONTRASTS, KINASE_LIBRARY, folder)


def gene_sets(folder, rng):
    sets = [line.split("\t")[2:] for line in REACTOME.read_text().splitlines()]
    genes = np.sort(rng.choice(sorted({gene for members in sets for gene in members}), N_GENES, replace=False))
    changes = rng.normal(size=(N_GENES, N_SET_CONTRASTS))
    for column in changes.T:
        for index in rng.choice(len(sets), 20):
            column += np.isin(genes, sets[index]) * rng.normal()
    long(pl.DataFrame({"feature": genes}), changes).write_parquet(folder / "genes.parquet")
    (folder / "sets.yaml").write_text(
        f"name: sets\ndatasets: {{data: {{contrasts: genes.parquet}}}}\ngene_sets: {{reactome: '{REACTOME}'}}\n"
        "analyses: {pathways: {kind: enrichment, contrasts: data, gene_sets: reactome}}"
    )
    ours = time_study(folder / "sets.yaml", folder / "sets.duckdb")
    show(f"enrichment, {N_SET_CONTRASTS} contrasts x {len(sets):,} sets, whole first command", ours)
    scores = phosflow.sql("FROM latest.enrichments", warehouse=folder / "sets.duckdb")
    for peer in ("GSEApy", "blitzGSEA"):
        if compare(peer, ours, N_SET_CONTRASTS, GENE_SETS, folder, REACTOME, peer):
            both = scores.join(pl.read_parquet(folder / f"{peer}.parquet"), ["gene_set", "contrast"])
            rho = both.select(pl.corr("score", "theirs", method="spearman")).item()
            show(f"  rank correlation of {both.height:,} scores", f"{rho:.2f}")


if __name__ == "__main__":
    if not MOTIFS.is_dir():
        sys.exit(print("needs the reference data in ../shared"))
    with tempfile.TemporaryDirectory() as scratch, one_core():
        for part in (kinases, gene_sets):
            part(Path(scratch), np.random.default_rng(0))
