import io

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from phosflow.schemas.errors import InputError
from phosflow.schemas.study import TableFile
from phosflow.tasks.ingest.readers import read_file

WELLS = {"kind": "plates", "dataset": "data"}
CURVES = {"kind": "dose_response", "dataset": "data"}
DOSES = np.geomspace(0.01, 10, 10)
TRUTH = 0.1 + 0.9 / (1 + DOSES / 0.5)
NUMBERS = np.arange(96).reshape(8, 12) + 0.5


def labelled(cells, corner="", separator=","):
    rows = [
        [corner, *range(1, len(cells[0]) + 1)],
        *([letter, *row] for letter, row in zip("ABCDEFGH", cells, strict=False)),
    ]
    return bare(rows, separator)


def bare(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def workbook(first_cell=(0, 0), **sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(first_cell[0] + index, first_cell[1], row)
    return content.getvalue()


def read(content, role="plates", name="p1.csv"):
    return (
        read_file(content.encode() if isinstance(content, str) else content, role, TableFile(path=name)).sheets[0].rows
    )


@pytest.mark.parametrize(
    "content",
    [
        labelled(NUMBERS),
        "Run 7\n\n" + labelled(NUMBERS, "<>", ";").replace(".", ",").replace("\n", "\r\n"),
        bare(NUMBERS, "\t"),
        "Barcode: p1\n\n" + bare(NUMBERS) + "\nEnd\n",
        "Well,Value\n" + bare((f"{'abcdefgh'[i // 12]}{i % 12 + 1:02}", i + 0.5) for i in range(96)),
        "well;signal\n" + bare(((f"{'ABCDEFGH'[i // 12]}{i % 12 + 1}", f"{i},5") for i in range(96)), ";"),
        workbook((3, 2), Sheet1=NUMBERS),
        workbook(p1=NUMBERS, notes=[["by Ann"]]),
    ],
    ids=["labelled", "semicolons", "bare", "barcode", "table", "table_of_semicolons", "indented", "sheets"],
)
def test_layouts_give_the_same_wells(content):
    rows = read(content)
    assert rows["plate"].unique().to_list() == ["p1"]
    assert rows["signal"].to_list() == NUMBERS.ravel().tolist()
    assert rows["well"].gather([0, 13, 95]).to_list() == ["A1", "B2", "H12"]


def test_a_map_without_labels_keeps_its_place_in_the_sheet():
    rows = read(workbook((1, 2), Drug=[["a", "vehicle"]], Concentration=[[1.234567e-7, 0]]), "plate_maps")
    assert rows.select("well", "agent", "dose_um").rows() == [("B3", "a", 1.234567e-7), ("B4", "vehicle", 0)]


@pytest.mark.parametrize(
    ("role", "content", "message"),
    [
        ("plates", bare(NUMBERS[:6, :10]), "not a whole plate"),
        ("plates", workbook(a=[["title"], [], *NUMBERS[:6], [], ["end"]]), "not a whole plate"),
        ("plates", labelled(NUMBERS).replace("13.5", "OVER"), "B2 on p1 is 'OVER'"),
        ("plates", labelled(NUMBERS) * 2, "second grid"),
        ("plates", labelled(NUMBERS).replace("13.5", "13,5"), "no column number"),
        ("plates", "well,signal\nZ99,1\n", "not a well"),
        ("plates", "", "No plate"),
        ("plates", labelled(NUMBERS).replace(",3,", ",x,", 1), "'x' is among"),
        ("plates", bare([["124.488"] * 12] * 8, ";"), "thousands separator"),
        ("plates", b"PK\x03\x04 cut", "cannot be read"),
        ("plate_maps", labelled([["a", "a"]], "agent") + labelled([[1, ""]], "dose_um"), "'A2' have an agent and no"),
        ("plate_maps", labelled([["a", "a"]], "agent") + labelled([[1, 2]], "Dose (nM)"), "unknown unit"),
        ("plate_maps", labelled([["a", "a"]]), "does not say"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "workbook",
)
def test_doubtful_files_are_refused(role, content, message):
    with pytest.raises(InputError, match=message):
        read(content, role)


@pytest.fixture
def screen(lab):
    """Two plates that differ in gain and background, and one read when the drug was added."""
    lab.write(
        "maps/drugs.csv",
        labelled([["a"] * 10 + ["DMSO", "blank"]] * 8, "agent") + labelled([[*DOSES, 0, 0]] * 8, "dose_um"),
    )
    lab.write("maps/start.csv", labelled([["untreated"] * 11 + ["blank"]] * 8, "agent"))
    for name, gain, background in (("one", 4000, 100), ("two", 8000, 700)):
        lab.write(f"raw/{name}.csv", labelled([np.array([*TRUTH, 1, 0]) * gain + background] * 8))
    lab.write("raw/zero.csv", labelled([[1050] * 11 + [50]] * 8))
    lab.write("manifest.csv", "plate,plate_map,cell_line,hours\none,drugs,X,72\ntwo,drugs.csv,X,72\nzero,start,X,0\n")
    dataset = {"plates": "raw/*.csv", "plate_maps": "maps/*.csv", "plate_manifest": "manifest.csv"}
    return {"name": "s", "datasets": {"data": dataset}, "analyses": {"wells": WELLS, "curves": CURVES}}


def test_each_plate_is_normalised_by_its_own_controls(lab, screen):
    lab.run(screen)
    row = lab.sql("SELECT * FROM latest.plate_wells WHERE well LIKE 'C%' AND dose_um > 0 ORDER BY plate, dose_um")
    np.testing.assert_allclose(row["viability"], np.tile(TRUTH, 2))
    np.testing.assert_allclose(row["growth_rate"][:10], np.sqrt(4 * TRUTH) - 1)
    assert lab.sql("SELECT doublings FROM latest.plate_controls ORDER BY plate").rows() == [(2,), (3,), (None,)]
    fit = lab.sql("SELECT ec50_um, e_inf, n_points FROM latest.dose_response_fits").row(0)
    assert fit == pytest.approx((0.5, 0.1, 161))


def test_plates_that_do_not_fit_together_are_explained(lab, screen):
    lab.run(screen)
    (lab.folder / "raw/two.csv").rename(lab.folder / "raw/second.csv")
    assert "'second' has readings, but is not in the manifest" in lab.fail(screen)
    lab.write("manifest.csv", "plate,plate_map,hours\none,drugs,72\nsecond,drug,24\nzero,start,0\n")
    assert "'second' has no map" in lab.fail(screen)
    lab.write("manifest.csv", "plate,plate_map,hours\none,drugs,72\nsecond,drugs,24\nzero,start,0\n")
    assert "Choose one with `hours`" in lab.fail(screen)
    screen["analyses"]["curves"] = CURVES | {"hours": 24}
    lab.run(screen)
    assert lab.count("latest.dose_response_points") == 81
    lab.write(
        "maps/drugs.csv", (lab.folder / "maps/drugs.csv").read_text().replace("DMSO", "water").replace(",0,0", ",1,0")
    )
    assert "there are none for 'one', 'second'" in lab.fail(screen)
    screen["datasets"]["data"]["control"] = "water"
    lab.run(screen)
    assert lab.sql("SELECT ec50_um FROM latest.dose_response_fits").item() == pytest.approx(0.5)


def test_envision_wells_equal_the_reference(lab, shared):
    folder = shared / "data/formats/viability/envision_384"
    names = {"plates": "RawData_*", "plate_maps": "Template_*", "plate_manifest": "manifest"}
    dataset = {role: str(folder / f"{name}.xlsx") for role, name in names.items()}
    analyses = {"wells": WELLS, "curves": CURVES, "pairs": {"kind": "synergy", "dataset": "data"}}
    lab.run({"name": "s", "datasets": {"data": dataset}, "analyses": analyses})
    reference = pl.read_csv(folder / "ref_RawData_day0_day7_xlsx.csv", separator=";")
    expected = reference.select(
        "Barcode", pl.format("{}{}", "WellRow", "WellColumn"), "ReadoutValue", "BackgroundValue"
    )
    assert expected.height == 4608
    assert sorted(lab.sql("SELECT plate, well, signal, background FROM latest.plate_wells").rows()) == sorted(
        expected.rows()
    )
    first = lab.sql(
        "SELECT well_type, dose_um FROM latest.plate_wells WHERE plate = '201904197a' AND well IN ('A2', 'A3') ORDER BY well"
    )
    assert first.rows() == [("unmapped", None), ("treated", 10)]
    # The 16 vehicle wells read low here, and would turn two curves round. Only one curve is unclear without them.
    sizes = lab.sql("SELECT n_points FROM latest.dose_response_fits WHERE effect < -0.4 ORDER BY 1")
    assert sizes.to_series().to_list() == [72 + 1] * 11 + [72 + 16]
    assert lab.count("latest.synergy_scores WHERE n_wells = 9") == 12


def test_partly_read_plates(shared):
    folder = shared / "data/formats/viability"
    tecan = read((folder / "tecan_96/RawData_Tecan_96_well_plates.xlsx").read_bytes())
    assert (tecan.height, tecan.select("plate", "well", "signal").row(0)) == (240, ("H2122-2", "B2", 1193))
    envision = read((folder / "envision_csv/H0109269D00.csv").read_bytes())
    assert (envision.height, envision.select("plate", "well", "signal").row(0)) == (252, ("H0109269D00", "C2", 111728))


def write_screen(lab):
    """Two plates with a drug each, which takes a third of the cells at every dose, beside 16 vehicle wells."""
    generator = np.random.default_rng(0)
    for name, drug in (("p1", "first"), ("p2", "second")):
        lab.write(f"raw/{name}.csv", labelled(1000 * generator.normal([1, 1] + [0.65] * 10, 0.25, (8, 12))))
        agents, doses = [["DMSO"] * 2 + [drug] * 10] * 8, [[0, 0, *DOSES]] * 8
        lab.write(f"maps/{name}.csv", labelled(agents, "agent") + "\n" + labelled(doses, "dose_um"))


def test_a_curve_gets_the_vehicle_wells_of_its_own_plates(lab):
    write_screen(lab)
    files = {"plates": "raw/*.csv", "plate_maps": "maps/*.csv"}
    lab.run({"name": "screen", "datasets": {"data": files}, "analyses": {"curves": CURVES}})
    zeros = lab.sql("SELECT count(*), avg(viability) FROM latest.dose_response_points WHERE dose_um = 0 GROUP BY agent")
    np.testing.assert_allclose(zeros.to_numpy(), [[16, 1]] * 2)
    assert lab.sql("SELECT direction, p < 1e-3 FROM latest.dose_response_fits").rows() == [("falling", True)] * 2


def test_many_shared_controls_are_thinned_and_keep_their_spread(lab):
    controls = [("DMSO", 0, value) for value in np.linspace(0.8, 1.2, 1000)]
    rows = [("agent", "dose_um", "viability"), *controls, *(("inert", dose, 1) for dose in DOSES)]
    lab.write("v.csv", bare(rows))
    files = {"viability": {"path": "v.csv", "scale": "fraction"}}
    lab.run({"name": "screen", "datasets": {"data": files}, "analyses": {"curves": CURVES}})
    zeros = lab.sql("SELECT viability FROM latest.dose_response_points WHERE dose_um = 0").to_series()
    assert (len(zeros), zeros.mean(), zeros.std(ddof=0)) == pytest.approx((32, 1, 0.4 / 12**0.5), abs=1e-3)


def test_init_drafts_a_study_of_plates(lab):
    write_screen(lab)
    lab.write("manifest.csv", "plate,plate_map,cell_line\np1,p1,A431\np2,p2,A431\n")
    assert "a map of the wells" in lab.command("init", "raw/p1.csv").stderr
    done = lab.command("init", *lab.folder.glob("**/*.csv"))
    assert done.returncode == 0, done.stderr
    lab.run(lab.folder / "study.yaml")
    assert lab.sql("SELECT cell_line FROM latest.dose_response_fits").to_series().to_list() == ["A431"] * 2
