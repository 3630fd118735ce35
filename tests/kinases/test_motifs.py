"""Motifs, predicted kinases and matching by sequence, from a study to its tables."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from phosflow.tasks.core.sequences import marked_peptides
from support.motif_study import MOTIFS, changes, fasta, proteome, unmeasured_prior

SITES = proteome()


def study(contrasts, prior=None, dataset=(), **parameters):
    return {
        "name": "motifs",
        "datasets": {"data": {"contrasts": contrasts, **dict(dataset)}},
        "priors": {"known": unmeasured_prior() if prior is None else prior},
        "analyses": {"activity": {"kind": "kinase_activity", "contrasts": "data", "prior": "known", **parameters}},
    }


def test_a_kinase_with_no_measured_substrate_is_found_by_its_motif_and_so_are_its_sites(lab):
    lab.run_frames(study(changes(SITES, {"PRO": -1})))
    acid, baso, pro = lab.result("kinase_activities").rows(named=True)
    assert (pro["support"], pro["n_substrates"], pro["adj_p"] < 1e-6, pro["score"] < 0) == ("motif", 0, True, True)
    assert min(acid["adj_p"], baso["adj_p"]) > 0.05
    first = lab.result("site_kinases").filter(rank=1).join(SITES.drop_nulls("kinase"), "site", how="right")
    assert (first["kinase"] == first["kinase_right"]).fill_null(False).mean() > 0.95


def test_given_matrices_score_a_kinase_that_the_prior_lacks(lab):
    cells = [("NEW", "ST", at, letter, 3.0) for at, letter in MOTIFS["ACID"].items()]
    given = study(changes(SITES, {"ACID": 1}), unmeasured_prior().filter(enzyme="PRO"), matrices="library")
    names = ["kinase", "acceptor", "position", "residue", "log2_weight"]
    given["priors"]["library"] = pl.DataFrame(cells, names, orient="row")
    lab.run_frames(given)
    new = lab.result("kinase_activities").row(0, named=True)
    assert (new["kinase"], new["library_score"] > 5, new["motif_score"]) == ("NEW", True, None)


@pytest.mark.parametrize("is_real", [True, False])
def test_correlation_is_used_only_where_it_helps_to_place_held_out_substrates(lab, is_real):
    """Two kinases share one motif, so only their activities tell their substrates apart."""
    rng, is_odd = np.random.default_rng(0), pl.int_range(pl.len()) % 2 == 1
    sites = SITES.with_columns(kinase=pl.when(is_odd, kinase="PRO").then(pl.lit("TWIN")).otherwise("kinase"))
    effects = [{name: is_real * rng.normal() for name in (*MOTIFS, "TWIN")} for _ in range(12)]
    contrasts = pl.concat(changes(sites, each, seed, f"c{seed}") for seed, each in enumerate(effects))
    known = sites.drop_nulls("kinase").sample(fraction=0.6, seed=0)
    lab.run_frames(study(contrasts, known.select("site", "window", enzyme="kinase")))
    assert (lab.result("site_kinase_trials")["weight"].item() > 0) == is_real
    unknown = sites.filter(pl.col("kinase").is_in(["PRO", "TWIN"])).join(known, "site", how="anti")
    first = lab.result("site_kinases").filter(rank=1).join(unknown, "site")
    assert ((first["kinase"] == first["kinase_right"]).mean() > 0.85) == is_real


def test_a_shift_of_all_sites_is_activity_only_among_phosphotyrosines(lab):
    prior = SITES.select("site", enzyme=pl.format("K{}", pl.int_range(pl.len()) % 60))
    shifted = changes(SITES, {}).drop("window").with_columns(pl.col("log2_fc") + 1)
    lab.run_frames(study(shifted, prior))
    assert lab.count("latest.kinase_activities WHERE adj_p < 0.05") == 0
    tyrosines = pl.col("^(site|feature)$").str.replace("_S", "_Y")
    lab.run_frames(study(shifted.with_columns(tyrosines), prior.with_columns(tyrosines)))
    assert lab.count("latest.kinase_activities WHERE adj_p < 0.05") == 60


def test_serine_kinases_do_not_rise_because_the_tyrosines_fall(lab):
    serines = changes(SITES.head(300), {})
    tyrosines = changes(SITES.tail(1500), {}, seed=1).with_columns(
        pl.col("feature").str.replace("_S", "_Y"), pl.col("window").str.replace("S", "Y"), pl.col("log2_fc") - 2
    )
    lab.run_frames(study(pl.concat([serines, tyrosines])))
    assert lab.result("kinase_activities")["motif_score"].abs().max() < 2


@pytest.mark.parametrize(
    "written",
    [
        *("AMSPyTK", "AmSPyTk", "aMSPyTk-1", "AMSPpYTK", "_AM(ox)SPY(ph)TK_", "K.AMSPY*TK.A", "AMSPY[+79.966]TK"),
        *("AM[147]SPY[243]TK", "AMSPY(UniMod:21)TK", "_AM[Oxidation (M)]SPY[Phospho (STY)]TK_.2"),
        *("AMS(0.02)PY(0.98)TK", "AMSPY(Phospho (STY))TK", "[K].AMSPyTK.[A]"),
    ],
)
def test_each_notation_gives_the_same_peptide(written):
    assert marked_peptides(pl.Series([written])).item() == "AMSPyTK"


def matches(lab):
    return dict(lab.sql("SELECT site, matched_by FROM latest.site_matches").rows())


def test_each_way_of_matching_is_recorded_and_a_position_alone_never_crosses_organisms(lab):
    known = SITES.gather_every(3).head(5)
    windows = known["window"].to_list()
    prior = known.select("site", "window", enzyme=pl.lit("K"), substrate_accession="accession")
    rows = [
        ("A_S20", "Q99999;P10000", None),
        ("G1_S20", None, None),
        ("Renamed_S7", None, windows[2]),
        ("G3_S23", None, "W" + windows[3][1:4] + "Y" + windows[3][5:]),
        ("G4_S20", None, "WWWWWWWSWWWWWWW"),
    ]
    contrasts = pl.DataFrame(rows, ["feature", "accession", "window"], orient="row")
    contrasts = contrasts.with_columns(condition=pl.lit("drug"), log2_fc=pl.int_range(5) * 1.0)
    lab.run_frames(study(contrasts, prior))
    expected = {"G0_S20": "accession", "G1_S20": "gene", "G2_S20": "window", "G3_S20": "similar_window"}
    assert matches(lab) == expected
    lab.write("mouse.csv", contrasts.drop("accession"))
    lab.write("human.csv", prior)
    lab.run(study({"path": "mouse.csv", "organism": "mouse"}, {"path": "human.csv", "organism": "human"}))
    assert sorted(matches(lab)) == ["G2_S20", "G3_S20"]


@pytest.mark.parametrize("has_fasta", [True, False])
def test_peptides_are_placed_on_a_fasta_or_matched_by_gene_and_window(lab, has_fasta):
    rng, window = np.random.default_rng(0), pl.col("window")
    is_moved = SITES["kinase"].eq_missing("BASO").to_numpy()
    table = SITES.select(
        Gene="gene",
        Sequence=window.str.slice(3, 4) + "S(ph)" + window.str.slice(8, 6),
        **{
            f"{name}{run}": 2 ** (20 + rng.normal(0, 0.3, SITES.height) + step * is_moved)
            for name, step in (("ctrl", 0), ("drug", 1))
            for run in range(3)
        },
    )
    lab.write("peptides.csv", table.drop("Gene").rename({"Sequence": "Modified sequence"}) if has_fasta else table)
    lab.write("proteins.fasta", fasta(SITES))
    lab.write("samples.csv", pl.DataFrame({"sample": table.columns[2:], "condition": np.repeat(["ctrl", "drug"], 3)}))
    known = SITES.drop_nulls("kinase").head(90)
    lab.write("prior.csv", known.select("site", "window", enzyme="kinase"))
    data = {"measurements": "peptides.csv", "samples": "samples.csv", "control": "ctrl"}
    lab.run(
        {
            "name": "peptides",
            "datasets": {"data": data | ({"fasta": "proteins.fasta"} if has_fasta else {})},
            "priors": {"known": "prior.csv"},
            "analyses": {
                "changes": {"kind": "differential", "dataset": "data"},
                "activity": {"kind": "kinase_activity", "contrasts": "changes", "prior": "known"},
                "each": {"kind": "kinase_activity", "dataset": "data", "prior": "known"},
            },
        }
    )
    assert set(matches(lab)) == set(known["site"])
    high = lab.sql("SELECT kinase, contrast FROM latest.kinase_activities WHERE score > 5 ORDER BY ALL").rows()
    assert high == [("BASO", name) for name in ("drug", "drug0", "drug1", "drug2")]
    if has_fasta:
        placed = lab.sql('SELECT site, "window", description FROM latest.analysed_sites').join(SITES, "site")
        assert placed.height == SITES.height and (placed["window"] == placed["window_right"]).all()
        assert placed["description"][0].startswith("Protein G")


def test_logic_reaches_sites_through_predicted_records(lab):
    moved = pl.concat(changes(SITES.head(450), {"PRO": -3 * (seed == 0)}, seed, f"d{seed}") for seed in range(2))
    known = SITES.filter(kinase="PRO").head(2).select("window", "site", enzyme="kinase")
    given = study(
        moved.with_columns(adj_p=pl.when(pl.col("log2_fc") < -1.8).then(1e-4).otherwise(0.9)),
        pl.concat([unmeasured_prior(), known], how="diagonal"),
    )
    search = {"gmm": "states", "prior": "known", "conditions": ["d0"], "targets": ["PRO"], "permutations": 0}
    given["analyses"] |= {
        "states": {"kind": "gmm", "contrasts": "data", "method": "p_value"},
        "routes": {"kind": "logic", "predictions": "activity", "models": 100, "generations": 5, **search},
    }
    lab.run_frames(given)
    reached = set(lab.sql("SELECT target FROM latest.edge_confidences WHERE is_selected AND source = 'PRO'")["target"])
    truth = set(SITES.head(450).filter(kinase="PRO")["site"])
    assert len(reached & truth) > 0.8 * len(truth) > 10


@pytest.mark.parametrize(("prior", "least"), [("curated", 0.83), ("signor", 0.82)])
def test_the_default_ranks_the_perturbed_kinases_of_published_experiments(module_lab, shared, prior, least):
    folder = shared / "data/kinase_motifs"
    cells, windows = (pl.read_parquet(folder / f"experiments/{name}.parquet") for name in ("log2fc", "windows"))
    cells = cells.join(windows, "site", how="left").rename({"site": "feature", "experiment": "condition"})
    module_lab.write("changes.parquet", cells.rename({"log2fc": "log2_fc"}))
    module_lab.run(study("changes.parquet", str(folder / f"priors/{prior}.parquet")))
    scores = module_lab.sql("SELECT contrast AS experiment, kinase, score FROM latest.kinase_activities")
    command = [sys.executable, folder / "score.py", module_lab.write("scores.parquet", scores), folder / "experiments"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    figures = {name: float(value) for name, value in map(str.split, printed.splitlines())}
    assert figures["full_auroc"] >= least and figures["pairs_scored"] >= 0.95 * figures["pairs"]
