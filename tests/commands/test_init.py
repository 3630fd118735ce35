import numpy as np
import polars as pl
import pytest

from phosflow.tasks.commands.drafting.recognition import recognise
from phosflow.tasks.commands.drafting.sample_names import guess_design
from phosflow.tasks.commands.drafting.study import draft_study
from phosflow.tasks.planning.study_file import load_study
from support.motif_study import fasta, proteome
from support.small_study import MEASUREMENTS, TREATMENTS, VIABILITY, statuses, wide
from support.vendor_files import FILES, GCT, PRIORS


@pytest.mark.parametrize(
    ("names", "rows"),
    [
        (["ctrl_1", "ctrl_2", "EGF_1", "EGF_2"], [("ctrl",), ("ctrl",), ("EGF",), ("EGF",)]),
        (["EGF_1 min_Rep1", "EGF_2h_Rep1", "TGFa _1 min_Rep2"], [("EGF", 1), ("EGF", 120), ("TGFa", 1)]),
        (["+PKC_01", "+PKC_02", "-PKC_01", "-PKC_02"], [("+PKC",), ("+PKC",), ("-PKC",), ("-PKC",)]),
        (
            ["x_0417_NS Inj1", "x_0417_NS Inj2bis", "x_0418_S15 Inj1"],
            [("NS", "x_0417_NS"), ("NS", "x_0417_NS"), ("S15", "x_0418_S15")],
        ),
        (
            ["F3: Sample, NO-PKC, Rep-01", "F1: Sample, PKC, Rep-01", "F2: Sample, PKC, Rep-02"],
            [("NO-PKC",), ("PKC",), ("PKC",)],
        ),
        (["s1", "s2"], [("s1",), ("s2",)]),
        (["AICAR_exp1", "Ins_exp1", "Ins_exp12"], [("AICAR",), ("Ins",), ("Ins",)]),
        (["Ins_0s_Bio7", "Ins_15s_Bio7", "Ins_2min_Bio10"], [("Ins", 0), ("Ins", 0.25), ("Ins", 2)]),
        (["ctrl1", "ctrl2", "drug1", "drug2"], [("ctrl",), ("ctrl",), ("drug",), ("drug",)]),
        (["ctrl A", "ctrl B", "drug A", "drug B"], [("ctrl",), ("ctrl",), ("drug",), ("drug",)]),
        (["EGF 0", "EGF 5", "EGF 15", "EGF 60"], [("EGF", 0), ("EGF", 5), ("EGF", 15), ("EGF", 60)]),
        (
            [f"{line} {dose}" for line in ("wt", "KO") for dose in (0, 50, 100, 500)],
            [(f"{dose} nM", dose / 1000, line) for line in ("wt", "KO") for dose in (0, 50, 100, 500)],
        ),
        (
            ["DMSO_1", "DMSO_2", *(f"MEKi_{dose}_1" for dose in (0.1, 1, 3, 10))],
            [("DMSO", None), ("DMSO", None), *((f"MEKi {dose} uM", dose) for dose in (0.1, 1, 3, 10))],
        ),
        (
            [f"{line}_{drug}_1" for line in ("WT", "KO") for drug in ("DMSO", "EGF")],
            [(f"{line}_{drug}", line, drug) for line in ("WT", "KO") for drug in ("DMSO", "EGF")],
        ),
    ],
)
def test_the_design_is_guessed_from_the_names(names, rows):
    assert guess_design(names).drop("sample").rows() == rows


def test_files_are_recognised(lab):
    expected = {
        "measurements": [*FILES.values(), GCT, MEASUREMENTS],
        "prior": PRIORS.values(),
        "treatments": [TREATMENTS],
    }
    expected |= {"viability": [VIABILITY], "samples": ["sample,condition\na,b"], "contrasts": [",logFC,t\nA_S1,1,2"]}
    for role, contents in expected.items():
        assert {recognise(lab.write("file", content)).parsed.role for content in contents} == {role}


def test_a_draft_runs_and_overwrites_nothing(lab):
    samples = [f"{condition}_{number}" for condition in ("DMSO", 'my "drug": 1') for number in "123"]
    lab.write(
        "my: data.csv",
        wide(np.random.default_rng(0).lognormal(10, 1, (60, 6)), [f"P_S{i}" for i in range(1, 61)], samples),
    )
    lab.write("prior.sif", "".join(f"K 1 P_S{i}\n" for i in range(1, 9)))
    done = lab.command("init", "my: data.csv", "prior.sif")
    assert done.returncode == 0, done.stderr
    assert statuses(lab.run(lab.folder / "study.yaml")) == {
        "data": "ingested",
        "prior": "ingested",
        "overview": "computed",
        "changes": "computed",
        "kinases": "computed",
    }
    assert "condition?" in done.stdout and 'control: "DMSO"  # GUESSED' in done.stdout
    assert "already has 'samples.csv', 'study.yaml'" in lab.command("init", "my: data.csv").stderr


def test_a_scale_in_doubt_is_left_for_the_user(lab):
    draft_study([lab.write("m.csv", MEASUREMENTS)], lab.folder)
    assert "STATE THE SCALE" in (lab.folder / "study.yaml").read_text()
    assert "does not show what scale" in lab.fail(lab.folder / "study.yaml")


def test_plexes_proteins_a_fasta_and_a_sheet_under_its_own_heading_are_sorted_out(lab):
    rng, sites = np.random.default_rng(0), proteome(40)
    channels = ["pool", *(f"{name}_{number}" for name in ("ctrl", "drug") for number in "12")]
    files = [lab.write("human.fasta", fasta(sites)), lab.write("idle.gmt", "set\t\tA\tB\tC\tD\tE\n")]
    for plex in "ab":
        files.append(lab.write(f"sites_{plex}.csv", wide(rng.normal(20, 2, (120, 5)), list(sites["site"]), channels)))
        files.append(
            lab.write(f"totals_{plex}.csv", wide(rng.normal(20, 2, (40, 5)), sorted(set(sites["gene"])), channels))
        )
    draft_study(files[::-1], lab.folder)
    dataset = load_study(lab.folder / "study.yaml").datasets["data"]
    assert (dataset.measurements.path, dataset.proteins.path) == ("sites_*.csv", "totals_*.csv")
    assert (dataset.measurements.scale, dataset.reference, dataset.control) == ("log2", ("pool",), "ctrl")
    assert list(statuses(lab.run(lab.folder / "study.yaml"))) == ["data", "sets", "overview", "changes"]

    patients = [f"T{number}" for number in range(14)]
    sheet = pl.DataFrame({"Case": range(15), "Tumour code": [*patients, "T99"], "Age": range(50, 65)})
    files = [
        lab.write("c/clinical.csv", sheet),
        lab.write("c/sites.csv", wide(rng.normal(20, 2, (120, 14)), list(sites["site"]), patients)),
    ]
    assert draft_study(files, lab.folder / "c").design.is_cohort
    assert load_study(lab.folder / "c/study.yaml").datasets["data"].samples.columns == {"sample": "Tumour code"}


def test_an_analysis_that_would_fail_is_left_out(lab):
    names = ["ctrl_1", "ctrl_2", "drug_1", "drug_2"]
    values = wide(np.random.default_rng(0).lognormal(10, 1, (60, 4)), [f"P_S{i}" for i in range(1, 61)], names)
    sheet = pl.DataFrame({"sample": names, "condition": [name[:4] for name in names], "batch": [1, 1, 2, 2]})
    files = [lab.write("m.csv", values), lab.write("s.csv", sheet), lab.write("p.csv", "source,target\nK,OTHER_S1\n")]
    assert "confounded with batch" in draft_study(files, lab.folder).analyses[-1]
    assert list(statuses(lab.run(lab.folder / "study.yaml"))) == ["data", "prior", "overview"]


def test_the_t_cell_files(lab, shared):
    formats = shared / "data/formats"
    draft_study(
        [
            formats / "maxquant/tcr_pY_R1/Phospho (STY)Sites.txt",
            formats / "phosphositeplus/Kinase_Substrate_Dataset_2018",
        ],
        lab.folder,
    )
    study = load_study(lab.folder / "study.yaml")
    assert (study.datasets["data"].control, study.priors["prior"].organism) == ("NS", None)
    lab.run(lab.folder / "study.yaml")
    assert lab.sql("SELECT count(DISTINCT condition), count(DISTINCT block) FROM latest.samples").row(0) == (6, 6)
