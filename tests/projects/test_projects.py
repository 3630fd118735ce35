"""Labs' own projects, from `init` on the untouched files to their answers. The guides quote these."""

import shutil

import numpy as np
import polars as pl
import yaml

from phosflow.tasks.commands.drafting.study import draft_study
from support.manual import ROOT, blocks, commands, typed


def run_project(lab, shared, name, edits=(), only=(), knowledge="Kinase*"):
    """`edits` are lines of the study's `analyses`."""
    files = [*(shared / "projects" / name).iterdir(), *(shared / "projects/knowledge").glob(knowledge)]
    study = yaml.safe_load(draft_study(files, lab.folder).written[-1].read_text())
    for line in edits:
        study["analyses"] |= yaml.safe_load(line)
    return lab.run(study, only=only).notes


def kinases(lab, contrast, order="DESC"):
    query = f"SELECT kinase, adj_p FROM latest.kinase_activities WHERE contrast = ? ORDER BY score {order}"
    return dict(lab.sql(query, [contrast]).rows())


def test_l6_aicar(lab, shared):
    edit = "changes: {kind: differential, dataset: data, variance: limma}"
    run_project(lab, shared, "l6_aicar", [edit], ["kinases", "pathways"], "*")
    counts = lab.sql("SELECT contrast, count(*) FROM latest.differential_sites WHERE adj_p <= 0.05 GROUP BY ALL")
    assert dict(counts.rows()) == {"AICAR": 253, "Ins": 913, "AICARIns": 1411}
    assert lab.sql("SELECT count(DISTINCT measured_site) FROM latest.site_matches").item() >= 500
    assert next(iter(kinases(lab, "AICAR"))) == "PRKAA1"
    assert set(list(kinases(lab, "Ins"))[:4]) == {"MAPK1", "MAPK3", "RPS6KA1", "AKT1"}
    assert lab.count("latest.enrichments WHERE gene_set = 'PERT-PSP_INSULIN' AND contrast = 'Ins' AND score > 3") == 1


def test_p_holds_when_real_changes_are_shuffled_between_proteins(lab, shared):
    """Proteins with the same number of sites change places."""
    table = pl.read_csv(shared / "projects/l6_aicar/L6_ratio.csv").select(
        feature=pl.first(), change=pl.mean_horizontal("^AICARIns.*$")
    )
    table = table.with_columns(protein=pl.col("feature").str.split(";").list.get(1)).sort("protein")
    table, rng = table.with_columns(size=pl.len().over("protein")).sort("size", "protein"), np.random.default_rng(0)
    parts = [own["change"].to_numpy().reshape(-1, own["size"][0]) for own in table.partition_by("size")]
    shuffles = (np.concatenate([rng.permutation(each).ravel() for each in parts]) for _ in range(20))
    lab.write(
        "changes.parquet",
        pl.concat(table.select("feature", condition=pl.lit(f"c{n}"), log2_fc=each) for n, each in enumerate(shuffles)),
    )
    known = shared / "projects/knowledge"
    lab.run(
        {
            "name": "shuffled",
            "datasets": {"data": {"contrasts": "changes.parquet"}},
            "priors": {"known": str(known / "Kinase_Substrate_Dataset.gz")},
            "gene_sets": {path.name[:2]: str(path) for path in known.glob("*.gmt")},
            "analyses": {
                "kinases": {"kind": "kinase_activity", "contrasts": "data", "prior": "known"},
                "sets": {"kind": "enrichment", "contrasts": "data", "gene_sets": ["c2", "pt"]},
            },
        }
    )
    query = "SELECT avg((p < 0.05)::INT) FROM latest.{} GROUP BY {}"
    shares = [
        *lab.sql(query.format("kinase_activities", "study"))[:, 0],
        *lab.sql(query.format("enrichments", "collection"))[:, 0],
    ]
    assert len(shares) == 3 and all(0.03 <= share <= 0.08 for share in shares), shares


def test_dasatinib(lab, shared):
    run_project(lab, shared, "dasatinib", only=["kinases", "curves"])
    falling = kinases(lab, "wt 500 nM", "ASC")
    family = ("SRC", "LYN", "FYN", "YES1")
    assert {*family, "ABL1"} <= set(list(falling)[:15]) and all(falling[name] < 0.05 for name in family)
    targets = lab.result("target_potencies").filter(pl.col("rank") <= 10, cell_line="wt")
    found = dict(targets["protein", "ec50_um"].rows())
    for name, nanomolar in {"LYN": 24, "EPHA2": 35, "LCK": 48, "ABL1": 122}.items():
        assert 1 / 3 < 1000 * found[name] / nanomolar < 3


def test_kinobeads(lab, shared):
    run_project(lab, shared, "kinobeads", only=["curves"])
    theirs = pl.read_csv(shared / "projects/kinobeads/curves.txt", separator="\t", infer_schema_length=None)
    both = lab.result("dose_response_fits").join(
        theirs.rename({"Name": "feature", "Curve Regulation": "call"}), "feature"
    )
    down, flat = both.filter(call="down"), both.filter(call="not")
    assert (down["direction"] == "falling").sum() >= 0.85 * 66 and flat["is_responsive"].sum() <= 0.05 * 94
    assert (6 - down["ec50_um"].log10() - down["pEC50"]).abs().median() < 0.1
    assert {"SRC", "ABL1"} <= set(lab.result("target_potencies").filter(pl.col("rank") <= 5)["protein"])


def test_axl_tmt(lab, shared):
    run_project(lab, shared, "axl_tmt", only=["overview", "changes"], knowledge="none")
    assert lab.result("variance_shares").filter("is_flagged")["factor"].to_list() == ["batch"]
    loop = lab.result("differential_sites").filter(feature="AXL_IYNGDyYR", contrast="KO").row(0, named=True)
    assert loop["log2_fc"] < -2 and loop["adj_p"] < 0.01


def test_insulin_liver(lab, shared):
    run_project(lab, shared, "insulin_liver", ["changes: {kind: differential, dataset: data, variance: limma}"])
    assert lab.count("latest.differential_features WHERE adj_p <= 0.05") == 539
    assert 2 <= lab.count("latest.cluster_stability") <= 12
    assert next(iter(kinases(lab, "insulin 2 min"))) == "AKT1"


def test_kidney_cohort(lab, shared):
    columns = {"grade": "ISUP grade", "size": "tumor size (cm)", "survival": "PFS (2021.12)"}
    edits = [f"{name}: {{kind: differential, dataset: data, effects: {column}}}" for name, column in columns.items()]
    edits.append(
        "outcome: {kind: response, dataset: data, phenotype: ISUP grade, methods: [pls_vip], permutations: 19}"
    )
    run_project(lab, shared, "kidney_cohort", edits, ["patients", "outcome", *columns])
    assert lab.result("kinase_activities")["sample"].n_unique() == lab.count("latest.response_predictions") == 66
    assert lab.result("differential_sites")["adj_p"].min() > 0.05
    assert lab.result("response_fits")["p"].item() > 0.05


def test_the_t_cell_example(lab, shared, monkeypatch):
    """With the example's downloads already in place, which its checksums must then match."""
    page, folder = (
        "examples/t_cell/README.md",
        shutil.copytree(ROOT / "examples/t_cell", lab.folder / "examples/t_cell"),
    )
    (folder / "downloads").mkdir(exist_ok=True)
    for name, source in {
        "Phospho (STY)Sites.txt": "data/formats/maxquant/tcr_pY_R1/Phospho (STY)Sites.txt",
        "Kinase_Substrate_Dataset": "data/formats/phosphositeplus/Kinase_Substrate_Dataset_2018",
        "reactome.gmt": "projects/knowledge/c2.cp.reactome.v7.0.symbols.gmt",
    }.items():
        shutil.copyfile(shared / source, folder / "downloads" / name)
    monkeypatch.chdir(lab.folder)
    assert "under 0.75, removed: 144" in "".join(map(typed, commands(page)))
    appearing, active, routes = (lab.sql(block.text) for block in blocks(page, "sql"))
    assert "Zap70_Y492" in appearing["feature"] and "Lck" in active["kinase"] and "Lck > Itk_Y517" in routes["path"]
