"""Files as labs, programs and databases write them. Each is read right, or refused by its cause."""

import io

import polars as pl
import pytest

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import FEATURE_SITES, FEATURES, SAMPLES
from phosflow.schemas.study import Dataset, PriorFile
from phosflow.tasks.commands.drafting.recognition import recognise
from phosflow.tasks.ingest.readers import read_file
from support.vendor_files import FILES, MAXQUANT


def read(content, role="measurements", **options):
    entry = {"path": "file"} | options
    files = (
        {"measurements": "-", role: entry} if "plate" not in role else {"plates": "-", "plate_maps": "-", role: entry}
    )
    file = PriorFile(**entry) if role == "prior" else getattr(Dataset(**files), role)
    return read_file(content.encode() if isinstance(content, str) else content, role, file)


def rows(parsed, *columns, table=None):
    sheet = next(each for each in parsed.sheets if table in (None, each.table))
    return (sheet.rows.drop_nulls(sheet.value) if sheet.value else sheet.rows).select(columns).rows()


def cells(parsed):
    return sorted(rows(parsed, "feature", "sample", "value"))


def sites(parsed):
    return sorted(parsed.results.tables[FEATURE_SITES].select("feature", "site").rows())


def counted(parsed, words):
    return sum(note["count"] for note in parsed.results.notes if words in note["note"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("stated", [False, True])
def test_text_is_read_in_any_usual_encoding(encoding, stated):
    content = "condition\tviability\r\nMüller ± 5 µM\t1\r\n".encode(encoding)
    parsed = read(content, "viability", **({"encoding": encoding} if stated else {}))
    assert rows(parsed, "condition") == [("Müller ± 5 µM",)]


def test_a_stated_encoding_is_obeyed():
    content = "condition,viability\nβ-блок,1\n".replace("β", "б").encode("cp1251")  # noqa: RUF001
    assert rows(read(content, "viability", encoding="cp1251"), "condition")[0][0].endswith("блок")
    with pytest.raises(InputError, match="not utf-8 text"):
        read(content, "viability", encoding="utf-8")


@pytest.mark.parametrize(
    ("role", "content", "column", "expected"),
    [
        ("plate_maps", "well,drug,conc,units\nA1,x,30,nM\nA2,x,2,µM\nA3,DMSO,0,\n", "dose_um", [0.03, 2, 0]),
        ("plate_maps", "WellRow,WellColumn,Gnumber,Concentration\nB,2,x,1\n", "well", ["B2"]),
        ("plates", "Barcode,WellRow,WellColumn,ReadoutValue,BackgroundValue\np,B,2,9,1\n", "background", [1]),
        ("plate_manifest", "plate,duration,unit\np,3,days\n", "hours", [72]),
        ("viability", "agent,dose,dose_unit,viability\nx,1e-6,M,1\n", "dose_um", [1]),
        ("viability", "agent,dose_um,time,unit,viability\nx,1,2,d,1\n", "hours", [48]),
        ("viability", "agent,dose,agent_2,dose_2,unit,viability\nx,1,y,2,mM,1\n", "dose_2_um", [2000]),
        ("viability", "condition,replicate,viability\na,1,1\na,2,1\nb,1,1\nb,2,1\n", "condition", [*"aabb"]),
        ("treatments", "condition,agent,dose,unit\na,x,100,nM\nb,x,1,uM\nc,EGF,5,ng/ml\n", "dose", [0.1, 1, 5]),
        ("samples", "sample,condition,time,time_unit\na,x,30,s\nb,x,2,h\n", "time_min", [0.5, 120]),
        ("samples", "sample,a,b\ncondition,x,y\nbatch,1,2\n", "condition", ["x", "y"]),
        ("samples", "condition,x,y\nsample,a,b\n", "sample", ["a", "b"]),
        (
            "samples",
            "Sample ID,Genotype,Drug,Rep\na,wt,x,1\nb,ko,x,1\nc,ko,y,2\n",
            "condition",
            ["wt_x", "ko_x", "ko_y"],
        ),
        ("samples", "sample,age,sex\na,61,f\nb,61,m\nc,70,f\n", "condition", [*"abc"]),
        ("samples", '"sample" "condition"\n"1" "a" "x"\n"2" "b" "y"\n', "sample", ["a", "b"]),
        ("contrasts", "logFC\tadj.P.Val\nA_S1\t2\t0.1\n", "log2_fc", [2]),
        ("prior", "Source,Effect,Target\nP,-1,A_S1\nK,up-regulates,A_S2\nK,binds,A\n", "sign", [-1, 1, None]),
        ("prior", "source,interaction,target\nP,dephosphorylates,A_S1\n", "sign", [-1]),
        ("prior", "source,target,sign\nP,A,-\nK,A,+\n", "sign", [-1, 1]),
        ("prior", "enzyme,site,weight\nP,A_S1,-0.4\n", "sign", [-1]),
        ("prior", "enzyme,site,effect,mechanism\nK,A_S1,inhibits,phosphorylation\n", "sign", [1]),
        ("prior", "source,target,is_stimulation,is_inhibition\nP,A,0,1\nK,A,1,1\n", "sign", [-1, None]),
        ("prior", "A\tbinds\tB\nC\t-1\tD\tE\nlone\nB\tbinds\tC\nF 1 G\n", "substrate", [*"BDECG"]),
        ("prior", "A  N  B\nC  N  D\n", "enzyme", ["A", "C"]),
        ("prior", "from\tsign\tto\nA\t-1\tB\n", "sign", [-1]),
    ],
)
def test_a_table_is_read_for_what_it_means(role, content, column, expected):
    assert [each for (each,) in rows(read(content, role), column)] == expected


@pytest.mark.parametrize(
    ("role", "content", "column"),
    [
        ("plate_maps", "well,drug,concentration,unit\nA1,x,3,ng/ml\n", "unit"),
        ("plate_maps", "well,drug,dose_um,unit\nA1,x,3,nM\n", "unit"),
        ("plate_maps", "well,drug,dose_um,drug_3\nA1,x,3,z\n", "drug_3"),
        ("plate_maps", "drug,1,2\nA,x,x\n\ndose,1,2\nA,1,2\n\nunit,1,2\nA,nM,nM\n", "unit"),
        ("plates", "well,signal,duration\nA1,1,24\nA2,1,72\n", "duration"),
        ("viability", "agent,dose_um,agent_3,viability\nx,1,z,1\n", "agent_3"),
        ("viability", "agent,dose_um,day,viability\nx,1,3,1\n", "day"),
        ("viability", "condition,medium,viability\na,rich,1\na,poor,1\nb,rich,1\nb,poor,1\n", "medium"),
        ("prior", "source,target,regulation\nP,A,-1\nK,A,1\n", "regulation"),
    ],
)
def test_a_column_that_changes_the_meaning_is_refused_by_name_until_it_is_ignored(role, content, column):
    with pytest.raises(InputError) as raised:
        read(content, role)
    assert raised.value.column == column
    assert read(content, role, ignore_columns=[column]).sheets[0].rows.height


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('"a" "b"\n"K_S1" 5 6\n', {}),
        ("a\tb\nK_S1\t5\t6\n", {}),
        ("feature,Position,Sequence window,a,b,Reference intensity\nK_S1,1,AASAA,5,6,9\n", {}),
        ("Protein,Position,a,b\nK,S1,5,6\n", {}),
        ("Gene,Residue,Pos,a,b\nK,Ser,1,5,6\n", {}),
        ("description,K_S1,L\na,5,\nb,6,\n", {"orientation": "samples_in_rows"}),
        ("Index\tGene\tReferenceIntensity\ta\tb\tRefInt_1\nP31749_S1\tK\t9\t5\t6\t9\n", {}),
        (
            "Index\tGene\tBest Localization\tBest Precursor for Quant\tC:/a.raw\tC:/b.raw\nP31749_S1\tK\t1\tAS2\t5\t6\nP31749_S2\tK\t0.5\tAS2\t7\t7\n",
            {},
        ),
        ("a\tb\tC: Amino acid\tN: Position\tN: Intensity\tT: Gene names\n5\t6\tS\t1\t11\tK\n", {}),
    ],
)
def test_every_matrix_gives_the_same_cells(content, options):
    assert cells(read(content, scale="log2", **options)) == [("K_S1", "a", 5), ("K_S1", "b", 6)]


@pytest.mark.parametrize("content", ["feature,a\nK,1,5\nL,2,5\n", "feature\ta\nK\t1\tnote\n"])
def test_rows_that_are_too_long_are_not_taken_for_rs(content):
    with pytest.raises(InputError, match="has no heading"):
        read(content)


def test_points_that_may_group_thousands_are_asked_about():
    content = "feature;a;b;c\nK;1.200;2.000;14.500\nL;3.100;900.000;1.001\n"
    with pytest.raises(InputError, match="thousands separator"):
        read(content)
    assert cells(read(content, decimal=","))[0] == ("K", "a", 1200)


def test_zeros_are_missing_among_log_intensities_and_values_among_ratios():
    parsed = read("feature,a,b\nK,21,0\nL,19,20\n", scale="log2")
    assert (len(cells(parsed)), counted(parsed, "zero")) == (3, 1)
    assert parsed.results.tables[FEATURES]["n_values"].to_list() == [1, 2]
    assert len(cells(read("feature,a,b\nK,2,0\nL,-1,1\n", scale="log2"))) == 4


def test_each_of_a_rows_proteins_has_its_own_site():
    parsed = read("Proteins,Genes,Amino acid,Positions,a\nP31749;P31751,AKT1;AKT2,S,473;474,1\n")
    assert sites(parsed) == [("AKT1_S473", "AKT1_S473"), ("AKT1_S473", "AKT2_S474")]


def test_genes_that_became_dates_are_kept_without_a_gene():
    parsed = read("gene,site,a\n2-Sep,S218,1\nK,S1,2\n44806,S5,3\n")
    assert (len(cells(parsed)), sites(parsed), counted(parsed, "a date")) == (3, [("K_S1", "K_S1")], 2)
    assert [each[0] for each in cells(read("gene,a\n1-Mar,1\n1-Mar,2\nK,3\n"))] == ["1-Mar", "1-Mar #2", "K"]


def test_perseus_gives_its_groups_and_keeps_multiplicities_apart():
    parsed = read(
        "Intensity a\tIntensity b\tAmino acid\tMultiplicity\tPosition\tIntensity\tGene names\n"
        "#!{Type}E\tE\tC\tC\tN\tN\tT\n#!{C:Group}x\ty\t\t\t\t\t\n5\t6\tS\t___1\t1\t99\tK\n7\tNaN\tS\t___2\t1\t99\tK\n"
    )
    assert cells(parsed) == [("K_S1", "a", 5), ("K_S1", "b", 6), ("K_S1_M2", "a", 7)]
    assert rows(parsed, "sample", "condition", table=SAMPLES) == [("a", "x"), ("b", "y")]
    proteins = read("LFQ intensity a\tPeptides\tProtein IDs\n#!{Type}E\tN\tT\n5\t3\tP31749\n", "proteins")
    assert cells(proteins) == [("P31749", "a", 5)]


@pytest.mark.parametrize("content", [MAXQUANT, FILES["proteome_discoverer"]])
def test_a_phosphorylation_may_have_the_users_own_name(content):
    assert cells(read(content.replace("Phospho", "pSTY"))) == cells(read(content))


def test_maxquants_plexes_are_batches_and_a_sugar_is_no_phosphate():
    header = "Protein\tPosition\tAmino acid\tLocalization prob\tNumber of pSTY\tReporter intensity corrected 1 A___1\tReporter intensity corrected 1 B___1\n"
    content = header + "P31749\t473\tS\t1\t1\t500\t600\n"
    assert rows(read(content), "sample", "batch", table=SAMPLES) == [("1 A", "A"), ("1 B", "B")]
    with pytest.raises(InputError, match="another modification"):
        read(content.replace("pSTY", "HexNAc"))


def test_discoverers_shared_peptide_without_probabilities():
    parsed = read(
        "Master Protein Accessions\tModifications in Master Proteins\tAbundance: F1: Sample\n"
        "P28482; P27361\tP28482 1xTMT6plex [K191]; 1xPhospho [Y187]; P27361 1xPhospho [Y204]\t900\n"
    )
    assert sites(parsed) == [("P28482_Y187", "P27361_Y204"), ("P28482_Y187", "P28482_Y187")]


def test_dianns_site_report_gives_the_strongest_occupied_precursor():
    report = pl.DataFrame(
        {
            "Site": [1, 1, 2, 3],
            "Occupied": [1, 1, 0, 1],
            "Probability": [1.0, 1.0, 1.0, 0.5],
            "Fragment.Sum": [100, 300, 900, 900],
        }
    )
    content = io.BytesIO()
    report.with_columns(Run=pl.lit("D:\\a.raw"), Protein=pl.lit("P31749"), Residue=pl.lit("S")).write_parquet(content)
    assert cells(read(content.getvalue())) == [("P31749_S1", "a", 300)]


def test_cptacs_unlocalised_rows_have_no_site():
    parsed = read(
        "#1.3\n2\t1\t5\t0\nid\tgeneSymbol\tGeneSymbol\tvariableSites\tBest_numActualVMSites_sty\tBest_numLocalizedVMsites_sty\ta\n"
        "one\tna\tK\tS1s\t1\t1\t0.5\ntwo\tK\tK\tS2s S4s\t2\t1\t0.5\n"
    )
    assert (len(cells(parsed)), sites(parsed)) == (2, [("one", "K_S1")])


def test_sdrf_tells_replicates_times_and_plexes_from_fractions():
    header = "source name\tcharacteristics[biological replicate]\tassay name\tcomment[label]\tcomment[fraction identifier]\tcomment[data file]\tfactor value[drug]\tfactor value[time]\n"
    free = "x\t1\tr\tlabel free\t1\ta.raw\tEGF\t30 second\nx\t2\tr\tlabel free\t1\tb.raw\tEGF\t30 second\nx\t1\tr\tlabel free\t1\tc.raw\tEGF\t2 hour\n"
    assert rows(read(header + free, "samples"), "sample", "condition", "time_min", "block") == [
        ("a", "EGF", 0.5, None),
        ("b", "EGF", 0.5, None),
        ("c", "EGF", 120, None),
    ]
    plexes = "".join(
        f"{name}\t1\tr\tNT=TMT{label};AC=X\t{part}\t{plex}{part}.raw\t{name}\t0\n"
        for plex in "pq"
        for part in (1, 2)
        for name, label in (("pool", 126), (plex, 127))
    )
    assert rows(read(header + plexes, "samples"), "sample", "batch") == [
        ("pool 1", "p1"),
        ("p", "p1"),
        ("pool 2", "q1"),
        ("q", "q1"),
    ]


SIGNOR = [
    "K",
    "protein",
    "P31749",
    "UNIPROT",
    "A",
    "protein",
    "P49841",
    "UNIPROT",
    "down-regulates",
    "phosphorylation",
    "Ser9",
    "",
    "-1",
    *[""] * 9,
    "t",
    "",
    "",
    "",
    "SIGNOR-1",
]
OMNIPATH = (
    "enzyme\tsubstrate\tresidue_type\tresidue_offset\tmodification\tsources\treferences\nK\tA\tS\t9\tphosphorylation\t"
)
PSP = "GENE,KIN_ACC_ID,KIN_ORG,SUB_ACC_ID,SUB_GENE,SUB_MOD_RSD,SUB_ORG,{}\nK,P31749,human,P49841,A,S9,{}\n"


@pytest.mark.parametrize(
    ("content", "is_predicted"),
    [
        ("\t".join(SIGNOR), False),
        ("ENTITYA,ENTITYB,MECHANISM,RESIDUE,TAX_ID\nK,A,phosphorylation,Ser9,9534\n", False),
        (OMNIPATH + "KEA;MIMP\tKEA:17570479\n", True),
        (OMNIPATH + "KEA\tKEA:17570479;KEA:123\n", False),
        (OMNIPATH + "KEA;SIGNOR\tKEA:17570479\n", False),
        (PSP.format("SUB_CHR_LOC_HUM", "3q13,human"), False),
        (PSP.format("Source", "human,NetworKIN"), True),
    ],
)
def test_databases_are_read_as_they_document_themselves(content, is_predicted):
    assert rows(read(content, "prior"), "enzyme", "site", "is_predicted") == [("K", "A_S9", is_predicted)]


@pytest.mark.parametrize(
    "content",
    [",Genotype,Treatment\nko,2,1\nwt,1,1\n", "sample,tissue\na,liver\nb,lung\n", "sample\ta\tb\ncondition\tx\ty\n"],
)
def test_a_sheet_is_no_network(lab, content):
    assert recognise(lab.write("sheet.csv", content)).parsed.role == "samples"
    with pytest.raises(InputError, match="No header"):
        read(content, "prior")


@pytest.mark.parametrize(
    "content",
    [
        "a.raw\tctl\t\tDDA\nb.raw\tctl\t\tDDA\n",
        "A\tvehicle\tvehicle\nB\tvehicle\tvehicle\n",
        "K,a kinase of yeast,1\nL,a kinase of mice,2\n",
        "\nA\nB\n",
    ],
)
def test_a_table_without_a_header_is_no_network(content):
    with pytest.raises(InputError, match="No header"):
        read(content, "prior")


def test_a_real_cohort(shared):
    folder = shared / "projects/kidney_cohort"
    parsed = read((folder / "sites.csv.gz").read_bytes(), scale="log2")
    assert (parsed.results.tables[FEATURES].height, len(rows(parsed, "sample", table=SAMPLES))) == (6199, 66)
    sheet = read((folder / "clinical.csv").read_bytes(), "samples", columns={"sample": "Tumor No."})
    assert len(set(rows(sheet, "condition"))) == 115
