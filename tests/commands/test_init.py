import numpy as np
import pytest

from phosflow.tasks.commands.drafting.recognition import recognise
from phosflow.tasks.commands.drafting.sample_names import guess_design
from phosflow.tasks.commands.drafting.study import draft_study
from phosflow.tasks.planning.study_file import load_study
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
        "changes": "computed",
        "kinases": "computed",
    }
    assert "already has 'samples.csv', 'study.yaml'" in lab.command("init", "my: data.csv").stderr


def test_a_scale_in_doubt_is_left_for_the_user(lab):
    draft_study([lab.write("m.csv", MEASUREMENTS)], lab.folder)
    assert "STATE THE SCALE" in (lab.folder / "study.yaml").read_text()
    assert "in doubt" in lab.fail(lab.folder / "study.yaml")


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
    assert (study.datasets["data"].control, study.priors["prior"].organism) == ("NS", "mouse")
    lab.run(lab.folder / "study.yaml")
    assert lab.sql("SELECT count(DISTINCT condition), count(DISTINCT block) FROM latest.samples").row(0) == (6, 6)
