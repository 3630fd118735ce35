import datetime
import gzip
import hashlib
import io

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.small_study import MEASUREMENTS, dataset

CELLS = "SELECT feature, sample, value FROM latest.measurements ORDER BY ALL"
ROWS = [line.split(",") for line in MEASUREMENTS.splitlines()]
EXPECTED = sorted(
    (row[0], sample, float(cell)) for row in ROWS[1:] for sample, cell in zip(ROWS[0][1:], row[1:], strict=True) if cell
)
FRAME = pl.read_csv(MEASUREMENTS.encode(), schema_overrides={"feature": pl.String})


def study(lab, content, name="m.csv", **options):
    lab.write(name, content)
    return {"name": "s", "datasets": {"d": {"measurements": {"path": name, "scale": "log2"} | options}}}


def workbook(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "d-mmm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return out.getvalue()


AS_SAVED = {
    "clean": MEASUREMENTS,
    "tabs": MEASUREMENTS.replace(",", "\t"),
    "german": MEASUREMENTS.replace(",", ";").replace(".", ","),
    "quoted commas": "\n".join(",".join(f'"{cell}"'.replace(".", ",") for cell in row) for row in ROWS),
    "bom and crlf": "\ufeff" + MEASUREMENTS.replace("\n", "\r\n"),
    "cr": MEASUREMENTS.replace("\n", "\r"),
    "title": "Experiment 12, March\n\n" + MEASUREMENTS,
    "empty rows and columns": MEASUREMENTS.replace("\n", ",,\n\n,,,,,,\n"),
    "spaces and case": MEASUREMENTS.replace(",", " , ").replace("feature", " Feature"),
    "minus sign": MEASUREMENTS.replace("-", "\N{MINUS SIGN}"),
    "row names": MEASUREMENTS.replace("feature", '""'),
    **{word: MEASUREMENTS.replace(",,", f",{word},") for word in ("NA", "NaN", "#N/A", "n.d.", "-")},
    "gzip": gzip.compress(MEASUREMENTS.encode()),
    "long": FRAME.unpivot(index="feature", variable_name="sample").write_csv(),
    "excel": workbook(notes=[["read me"]], data=[["Title"], [], FRAME.columns, *FRAME.rows()]),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_reads_alike_however_it_was_saved(lab, form):
    lab.run(study(lab, AS_SAVED[form]))
    assert lab.sql(CELLS).rows() == EXPECTED
    assert lab.sql("SELECT site, residue, position FROM latest.feature_sites").rows() == [("AKT1_S473", "S", 473)]
    assert lab.count("latest.samples WHERE sample = condition") == 6


def test_a_version_records_its_file_and_counts_what_is_missing(lab):
    lab.run(study(lab, FRAME, "m.parquet"))
    assert lab.sql(CELLS).rows() == EXPECTED
    digest = hashlib.sha256((lab.folder / "m.parquet").read_bytes()).hexdigest()
    stored = lab.sql("SELECT file_name, file_sha256, n_rows, layout FROM input_versions WHERE role = 'measurements'")
    assert stored.rows() == [("m.parquet", digest, 23, "wide")]
    assert lab.sql("SELECT count FROM latest.input_notes WHERE note LIKE 'missing%'").item() == 1


def test_reading_options(lab):
    content = "Gene;note;s1;s2\nµ1;x;1,234;2.500\n".encode("cp1252")
    assert "The file is not utf-8 text" in lab.fail(study(lab, content, encoding="utf-8"))
    options = {"encoding": "cp1252", "columns": {"feature": "Gene"}, "ignore_columns": ["note"]}
    assert "row 2, column 's1': '1,234' may have a decimal mark" in lab.fail(study(lab, content, **options))
    lab.run(study(lab, content, **options, decimal=","))
    assert lab.sql(CELLS).rows() == [("µ1", "s1", 1.234), ("µ1", "s2", 2500)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "2,345.5"], [1234, 2345.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234,5", "1 000 000"], [1234.5, 1e6]),
        (["1,5E-3", "12"], [0.0015, 12]),
    ],
)
def test_a_doubtful_number_follows_its_column(lab, cells, values):
    lab.run(study(lab, "feature\ts1\ts2\n" + "".join(f"f{i}\t{cell}\t0.25\n" for i, cell in enumerate(cells))))
    assert lab.sql(CELLS).filter(sample="s1")["value"].to_list() == values


def test_a_workbook_keeps_every_digit_and_numeric_names(lab):
    lab.run(study(lab, workbook(a=[["feature", 1, 2], [7, 1.234567891234e-12, 1 / 3], ["007", 5, None]]), "m.xlsx"))
    assert lab.sql(CELLS).rows() == [("007", "1", 5), ("7", "1", 1.234567891234e-12), ("7", "2", 1 / 3)]


def test_a_workbook_with_two_fitting_sheets_needs_a_choice(lab):
    content = workbook(a=[["feature", "s"], ["f", 1]], b=[["feature", "s"], ["f", 2]])
    assert "could be the one to read: 'a', 'b'" in lab.fail(study(lab, content))
    lab.run(study(lab, content, sheet="b"))
    assert lab.sql(CELLS).rows() == [("f", "s", 2)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "The file is empty"),
        ("feature,s1\n", "no rows under the header"),
        ("thing,s1\na,1\n", "row 1: No header was found"),
        ("feature,s1,s2\na,1,2\nb,1\n", "row 3: The row has fewer cells"),
        ("feature,s1,s2\na,1,2\nb,1,5,2\n", "row 3: The cell '2' is in column 4, which has no heading"),
        ('feature,s1\na,1\n"b,2\nc,3\n', "row 3: A quotation mark is not closed"),
        ("feature,sample,intensity\na,s,1\n", "There is no column `value`"),
        (gzip.compress(MEASUREMENTS.encode())[:-20], "gzip file is damaged"),
        (gzip.compress(bytes(110_000_000), 6), "past the limit"),
        (b"PAR1 and nothing more", "Parquet file is damaged"),
        (b"PK\x03\x04 and nothing more", "workbook cannot be read"),
        (workbook(a=[["feature", "s"], [datetime.date(2020, 9, 2), 1]]), "row 2, column 'feature': The feature '2020-"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_an_unreadable_file_is_refused_with_its_cause(lab, content, message):
    assert message in lab.fail(study(lab, content))
    assert lab.count("measurements") == 0


def test_sheets_keep_their_optional_and_extra_columns(lab):
    samples = "Sample,Condition,Time (min),Batch,Donor\n" + "".join(f"s{i},c{i},{i}.5,0{i},D{i}\n" for i in range(1, 7))
    treatments = 'condition,agent,targets,start_min\nc1,X,"A, B;C",-30\nc2,X\n'
    viability = "condition,viability,well\nc1,0.5,1\nc1,0.7,2\nc2,,1\n"
    lab.run({"name": "s", "datasets": {"d": dataset(lab, samples=samples, treatments=treatments, viability=viability)}})
    assert lab.sql("SELECT time_min, batch FROM latest.samples WHERE sample = 's2'").rows() == [(2.5, "02")]
    assert lab.sql("SELECT covariate, value FROM latest.sample_covariates WHERE sample = 's2'").rows() == [
        ("Donor", "D2")
    ]
    assert lab.sql("SELECT targets, start_min FROM treatments").rows() == [("A;B;C", -30), (None, None)]
    assert lab.sql("SELECT viability FROM viability")["viability"].to_list() == [0.5, 0.7]
    assert "'well'" in lab.sql("SELECT examples FROM input_notes")["examples"]


MIDAS = """\
ID:well,TR:HepG2:CellLine,TR:EGF:Stimuli,TR:MEKi,DA:AKT,DA:ERK,DV:AKT,DV:ERK
A1,1,0,0,0,0,1,2
A2,1,1,0,5,5,3,NaN
A3,1,1,0,5,5,5,6
A4,1,1,0.5,5,10,7,8
"""


def test_midas_carries_its_design(lab):
    lab.run(study(lab, MIDAS))
    joined = "SELECT feature, condition, time_min, value FROM latest.measurements JOIN latest.samples USING (sample)"
    assert lab.sql(f"{joined} ORDER BY value").rows() == [
        ("AKT", "untreated", 0, 1),
        ("ERK", "untreated", 0, 2),
        ("AKT", "EGF", 5, 3),
        ("AKT", "EGF", 5, 5),
        ("ERK", "EGF", 5, 6),
        ("AKT", "EGF+MEKi@0.5", 5, 7),
        ("ERK", "EGF+MEKi@0.5", 10, 8),
    ]
    assert lab.sql("SELECT condition, agent, dose FROM latest.treatments").rows() == [
        ("EGF", "EGF", 1),
        ("EGF+MEKi@0.5", "EGF", 1),
        ("EGF+MEKi@0.5", "MEKi", 0.5),
    ]
    assert lab.count("latest.samples WHERE cell_line = 'HepG2'") == lab.count("latest.sample_covariates") == 5
    assert "row 5, column 'TR:MEKi': 'high' is not a number" in lab.fail(study(lab, MIDAS.replace("0.5", "high")))


@pytest.mark.parametrize(
    ("path", "n_values", "n_samples", "n_conditions"),
    [
        ("hpn_dream/MD_insilico.csv", 660 * 20, 660, 20),
        ("hpn_dream/BT20/MD-BT20_main.csv", 209 * 48, 209, 34),
        ("liver_midas/MD-ExtLiverPriHuMCP2010.csv", 192 * 12 - 122, 192, 64),
        ("formats/sif/LiverDataDREAMMIDAS.csv", 50 * 7 - 20, 50, 25),
    ],
)
def test_real_midas_files(lab, shared, path, n_values, n_samples, n_conditions):
    lab.run(study(lab, (shared / "data" / path).read_bytes()))
    assert lab.count("latest.measurements") == n_values
    assert lab.sql("SELECT count(*), count(DISTINCT condition) FROM latest.samples").row(0) == (n_samples, n_conditions)


def test_contrasts_map_features_to_sites(lab):
    lab.write(
        "c.csv",
        "feature,sites,condition,log2FC,adj.P.Val\n"
        "pep1,AKT1_S473; MTOR_HUMAN.T.2446;junk,15_3,1.5,0.01\n4EBP1_pT37_pT46,,15_3,-1,\nactin,,15_3,,\n",
    )
    lab.run({"name": "s", "datasets": {"d": {"contrasts": "c.csv"}}})
    assert lab.sql("SELECT condition, log2_fc, adj_p FROM latest.contrasts").rows() == [
        ("15_3", 1.5, 0.01),
        ("15_3", -1, None),
    ]
    sites = lab.sql("SELECT site FROM latest.feature_sites")["site"]
    assert set(sites) == {"AKT1_S473", "MTOR_HUMAN_T2446", "4EBP1_T37", "4EBP1_T46"}
    assert "'junk'" in lab.sql("SELECT examples FROM input_notes")["examples"]


def test_priors_keep_repeats_and_count_malformed_records(lab):
    lab.write(
        "tidy.csv",
        "enzyme,substrate,residue,position,predicted\nK,P,S,1,true\nK,P,S,1,\n,P,S,2,no\nK,P,S,2;NA,no\nK,P,T,3,maybe\n",
    )
    lab.write("pairs.tsv", "source\ttarget\tsign\nK\tP_Y7\t-1\nK\tQ\t1\nK\t\t1\n")
    lab.run({"name": "s", "priors": {"tidy": "tidy.csv", "pairs": "pairs.tsv"}})
    query = "SELECT site, substrate, sign, is_predicted FROM latest.prior_edges WHERE prior = ?"
    assert lab.sql(query, ["tidy"]).rows() == [("P_S1", "P", None, True), ("P_S1", "P", None, False)]
    assert lab.sql(query, ["pairs"]).rows() == [("P_Y7", "P", -1, False), (None, "Q", 1, False)]
    assert lab.sql("SELECT prior, sum(count)::INT FROM latest.input_notes GROUP BY 1 ORDER BY 1").rows() == [
        ("pairs", 1),
        ("tidy", 3),
    ]


NAMES = st.text("ab7 ,;\t\"'<>%_/\\é", min_size=1, max_size=6).map(lambda name: f"x{name}x")


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.tuples(NAMES, NAMES), st.floats(-50, 50), min_size=1, max_size=8))
def test_what_was_written_is_read_back(lab, cells):
    rows = sorted((*key, value) for key, value in cells.items())
    lab.run(study(lab, pl.DataFrame(rows, schema=["feature", "sample", "value"], orient="row")))
    assert sorted(lab.sql(CELLS).rows()) == rows
