import gzip
import re

import numpy as np
import pytest

from phosflow.schemas.errors import InputError
from phosflow.schemas.study import MeasurementsFile
from phosflow.tasks.ingest.readers import read_file
from support.small_study import wide
from support.vendor_files import FILES, GCT, MAXQUANT, PRIORS

VALUES = "SELECT feature, value FROM latest.measurements ORDER BY ALL"
EXPECTED = [("AKT1_S473", 1000.5), ("AKT1_S473", 2000), ("MAPK1_Y187", 3000)]


def study(lab, content, role="measurements", **options):
    return {"name": "s", "datasets": {"d": {role: {"path": lab.write("file.txt", content).name} | options}}}


def notes(lab):
    return dict(lab.sql("SELECT note, count FROM latest.input_notes").rows())


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_sites_and_values(lab, name):
    lab.run(study(lab, FILES[name]))
    assert lab.sql(VALUES).rows() == EXPECTED
    sites = lab.sql("SELECT site, accession FROM latest.feature_sites ORDER BY 1").rows()
    assert sites == [("AKT1_S473", "P31749"), ("MAPK1_Y187", "P28482")]
    version = lab.sql("SELECT layout, scale FROM input_versions WHERE role = 'measurements'")
    assert (version.row(0), lab.count("latest.samples")) == ((name.partition(",")[0], "linear"), 2)


def test_what_is_removed_is_counted_and_the_cut_is_an_option(lab):
    lab.run(study(lab, MAXQUANT))
    removed = {note: count for note, count in notes(lab).items() if "removed" in note or "zero" in note}
    assert list(removed.values()) == [1, 1, 1, 1]
    lab.run(study(lab, MAXQUANT, min_localization=0.5, multiplicity=True))
    assert lab.sql(VALUES).rows() == [
        ("AKT1_S473_M1", 600.5),
        ("AKT1_S473_M1", 2000),
        ("AKT1_S473_M2", 400),
        ("MAPK1_T185_M1", 70),
        ("MAPK1_T185_M1", 80),
        ("MAPK1_Y187_M1", 3000),
    ]
    assert lab.count("latest.feature_sites WHERE site = 'AKT1_S473'") == 2
    lab.run(study(lab, FILES["maxquant, silac"], quantity="ratio"))
    assert lab.sql("SELECT sample, value FROM latest.measurements").rows() == [("H/L normalized x", 2)]


AS_SAVED = {
    "a renamed decoy flag": MAXQUANT.replace("Reverse", "Decoy").replace("REV__", ""),
    "a flag in other words": MAXQUANT.replace("Potential contaminant", "Is Contaminant").replace("+", "TRUE"),
    "a decoy flag under no name we know": MAXQUANT.replace("Reverse", "Shuffled"),
    "no gene names": MAXQUANT.replace("Gene names", "Remarks"),
    "dates for gene names": MAXQUANT.replace("\tAKT1\t", "\t2-Sep\t"),
    "commas in some columns only": MAXQUANT.replace("0.99", "0,99").replace("0.75", "0,75").replace("\t0.5", "\t0,5"),
    "title, case, CR and gzip": gzip.compress(
        ("My export\n\n" + MAXQUANT.replace("Localization prob", "localization PROB")).replace("\n", "\r").encode()
    ),
}


@pytest.mark.parametrize("fault", AS_SAVED)
def test_faults_that_other_tools_meet_change_nothing(lab, fault):
    lab.run(study(lab, AS_SAVED[fault]))
    assert lab.sql(VALUES).rows() == EXPECTED


@pytest.mark.parametrize("name", [name for name in FILES if name != "maxquant" and name != "proteome_discoverer"])
def test_without_gene_symbols_or_with_dates_sites_go_by_accession(lab, name):
    lab.run(study(lab, FILES[name].replace("AKT1,", ",").replace("MAPK1,", "2-Sep,").replace("MAPK1;MAPK3", "44076")))
    assert set(lab.sql(VALUES)["feature"]) == {"P31749_S473", "P28482_Y187"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Protein IDs,Majority protein IDs,Intensity a\nP1,P1,5\n", "MaxQuant's table of protein groups"),
        ("Protein.Group,Protein.Names,Genes,a.raw\nP1,X,X,5\n", "whole proteome"),
        ("Protein,Protein ID,Entry Name,Gene,a Intensity\nP1,P1,X,X,5\n", "FragPipe's table of proteins"),
        ("R.FileName,PG.ProteinGroups,PG.Quantity\na,P1,5\n", "PTM site report"),
        (FILES["proteome_discoverer"].replace("Phospho", "Acetyl"), "whole-proteome"),
        (FILES["spectronaut"].replace("Phospho", "Acetyl"), "whole-proteome"),
        ("Index,Gene,ProteinID,ReferenceIntensity,a\nP31749,AKT1,P31749,900,800\n", "whole-proteome"),
        (MAXQUANT.replace("0.99", "999.872"), "row 2: The localisation probability 999.872 is over 1"),
        (MAXQUANT.replace("1000.5", "n/q"), "row 2, column 'Intensity a': 'n/q' is text"),
        (re.sub(r"[123]000(\.5)?", "23.5", FILES["fragpipe"]), "does not show what scale"),
        (GCT.rpartition("probe_2")[0], "sizes 2 3 3 5, which are not those of its table"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_or_damaged_file_is_refused_by_name(lab, content, message):
    assert message in lab.fail(study(lab, content))


def test_gct_carries_its_sites_scale_and_design(lab):
    lab.run(study(lab, GCT))
    assert lab.sql(VALUES)["value"].to_list() == [1, 2, 3, -1.5, 0]
    assert lab.sql("SELECT condition, time_min FROM latest.samples").rows() == [
        ("DMSO", 180),
        ("drug", 180),
        ("drug", 180),
    ]
    assert lab.sql("SELECT agent FROM latest.treatments").item() == "drug"
    assert lab.sql("SELECT site FROM latest.feature_sites")["site"].to_list() == ["AKT1_S473", "MAPK1_Y187"]
    assert lab.count("latest.input_versions WHERE scale = 'log2'") == 1


def test_an_antibody_table_reads_alike_in_either_orientation_and_takes_a_map(lab):
    by_column = "antibody,s1,s2,s3,s4\nX4E.BP1_pS65,1,2,3,5\nAkt_pS473,2,1,4,4.5\nActin,0,0.5,0,1\n"
    by_row = "\n".join(map(",".join, zip(*(line.split(",") for line in by_column.splitlines()), strict=True)))
    lab.run(study(lab, by_column, scale="log2"))
    expected = lab.sql(VALUES)
    definition = study(lab, by_row.replace("antibody", ""), scale="log2")
    lab.write(
        "map.csv",
        "AntibodyLabel,Gene_Symbol,Sites\n4E-BP1_pS65,EIF4EBP1,S65\nAkt_pS473,AKT1,S473\nAkt_pS473,AKT2,S474\nActin,ACTB,NA\n",
    )
    lab.write("samples.csv", "sample,condition\ns1,a\ns2,a\ns3,b\ns4,b\n")
    definition["datasets"]["d"] |= {"sites": "map.csv", "samples": "samples.csv", "control": "a"}
    lab.run(definition | {"analyses": {"changes": {"kind": "differential", "dataset": "d"}}})
    assert lab.sql(VALUES).equals(expected)
    assert set(lab.sql("FROM latest.analysed_sites")["site"]) == {"EIF4EBP1_S65", "AKT1_S473", "AKT2_S474"}


@pytest.mark.parametrize(
    "content",
    [
        '"","logFC","t","adj.P.Val"\n"AKT1_S473",1,5,0.01\n',
        "ID,log2FoldChange,padj\nAKT1_S473,1,0.01\n",
        "Protein,Gene,Peptide,Residue.Both,p,FC\nP31749,AKT1,X,S473,0.01,2\n",
    ],
)
def test_result_tables_are_contrasts(lab, content):
    lab.run(study(lab, content, "contrasts", condition="insulin"))
    assert lab.sql("SELECT feature, condition, log2_fc FROM latest.contrasts").rows() == [("AKT1_S473", "insulin", 1)]


def test_sdrf_is_a_sample_sheet(lab):
    header = "source name\tassay name\tcomment[label]\tcomment[data file]\tfactor value[drug]\tfactor value[drug]\n"
    definition = study(lab, FILES["diann"])
    definition["datasets"]["d"]["samples"] = "sdrf.tsv"
    lab.write("sdrf.tsv", header + "x\t1\tlabel free\ta.raw\tEGF\tnot available\ny\t2\tlabel free\tb.raw\tegf\tMEKi\n")
    lab.run(definition)
    assert lab.sql("SELECT sample, condition FROM latest.samples").rows() == [("a", "not available"), ("b", "MEKi")]
    rows = [
        f"{name}\t1\tTMT{label}\tf{fraction}.raw\t{name}\t\n"
        for fraction in (1, 2)
        for name, label in (("a", 126), ("b", 127))
    ]
    lab.write("sdrf.tsv", header + "".join(rows))
    lab.run(definition)
    assert lab.sql("SELECT sample, condition, batch FROM latest.samples").rows() == [("a", "a", "f1"), ("b", "b", "f1")]


@pytest.mark.parametrize("name", PRIORS)
def test_every_database_gives_the_same_record(lab, name):
    lab.run({"name": "s", "priors": {"p": lab.write("prior", PRIORS[name]).name}})
    found = lab.sql("SELECT enzyme, site, sign, is_predicted FROM latest.prior_edges").rows()
    assert found == [("MTOR", "AKT1_S473", 1, name == "networkin")]
    assert lab.sql("SELECT layout FROM input_versions").item() == name


def activity(lab, sites, organism=None, **prior):
    changes = wide(np.arange(len(sites))[:, None], [f"f{i}" for i in range(len(sites))], ["log2_fc"])
    lab.write(
        "c.csv",
        "feature,sites,accession,log2_fc\n"
        + "".join(f"{f},{site},{value}\n" for (f, value), site in zip(changes.rows(), sites, strict=True)),
    )
    lab.write("prior", PRIORS["phosphositeplus"])
    return {
        "name": "s",
        "datasets": {"d": {"contrasts": {"path": "c.csv", "organism": organism}}},
        "priors": {"p": {"path": "prior"} | prior},
        "analyses": {"k": {"kind": "kinase_activity", "contrasts": "d", "prior": "p", "min_substrates": 1}},
    }


def test_sites_match_by_accession_where_both_have_one_and_else_by_gene(lab):
    lab.run(activity(lab, ["PKB_S473,P31749", "AKT1_S473,", "AKT1_S473,P31749-2", "X_S1,"]))
    assert lab.sql("SELECT feature FROM latest.kinase_substrates ORDER BY 1")["feature"].to_list() == ["f0", "f1"]


def test_positions_match_across_organisms_only_when_asked_for(lab):
    sites = ["Akt1_S473,P31750", "X_S1,"]
    human_only = activity(lab, sites, "Mus musculus")
    human_only["priors"]["p"]["organism"] = "human"
    assert "The data are from mouse and the prior is for human" in lab.fail(human_only)
    lab.run(activity(lab, sites, "mouse", apply_to="mouse"))
    assert lab.sql("SELECT kinase FROM latest.kinase_activities").item() == "MTOR"
    definition = activity(lab, sites, "mouse")
    definition["priors"]["p"]["organism"] = 10090
    lab.run(definition)
    assert lab.sql("SELECT kinase FROM latest.kinase_activities").item() == "Mtor"


@pytest.mark.parametrize("separator", "\t,;")
def test_a_gct_file_saved_with_any_separator_needs_its_ids(separator):
    text = "#1.2\n2 2\nName Description a b\nAKT1_S473 x 1.5 2\nMAPK1_T185 y 3 4.5\n".replace(" ", separator)
    parsed = read_file(text.encode(), "measurements", MeasurementsFile(path="m.gct"))
    assert (parsed.layout, parsed.sheets[0].rows["value"].to_list()) == ("gct", [1.5, 3, 2, 4.5])
    with pytest.raises(InputError, match="has no id"):
        read_file(text.replace("AKT1_S473", "").encode(), "measurements", MeasurementsFile(path="m.gct"))
