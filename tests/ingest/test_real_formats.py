"""The counts and known answers of public files."""

import polars as pl
import pytest

TCR = "maxquant/tcr_pY_{}/Phospho (STY)Sites.txt"


@pytest.fixture
def ingest(lab, shared):
    def run(path, role="measurements", **options):
        entry = {"path": str(shared / "data/formats" / path)} | options
        lab.run({"name": "s"} | ({"priors": {"p": entry}} if role == "prior" else {"datasets": {"d": {role: entry}}}))
        notes = lab.sql("SELECT note, count FROM latest.input_notes").rows()
        return lambda start: sum(count for note, count in notes if note.startswith(start))

    return run


def mean_of(lab, site, samples, of="value"):
    query = f"SELECT avg({of}) FROM latest.measurements JOIN latest.feature_sites USING (feature) WHERE site = ? AND sample LIKE ?"
    return lab.sql(query, [site, samples]).item()


@pytest.mark.parametrize(
    ("path", "n_samples", "flagged", "residues", "n_quantified", "n_values", "n_split"),
    [
        (TCR.format("R1"), 18, (3, 0), (99, 15, 233), 332, 3358, 358),
        (TCR.format("R4"), 18, (0, 0), (29, 9, 163), 197, 2048, 220),
        ("maxquant/bacterial_lfq/Phospho(STY)Sites.txt", 3, (4, 61), (203, 23, 110), 243, 320, 246),
        ("maxquant/phospho_ST_only/LRRK1_MQ.txt", 12, (0, 0), (15, 9, 0), 24, 51, None),
        ("maxquant/silac_triple/billing19.phosphosites.txt", 33, (1, 1), (19, 0, 0), 19, None, None),
    ],
)
def test_maxquant(lab, ingest, path, n_samples, flagged, residues, n_quantified, n_values, n_split):
    noted = ingest(path)
    assert (lab.count("latest.samples"), (noted("decoys"), noted("contaminants"))) == (n_samples, flagged)
    assert (
        tuple(
            lab.count(f"(SELECT DISTINCT feature FROM latest.feature_sites WHERE residue = '{each}')") for each in "STY"
        )
        == residues
    )
    assert lab.count("latest.features WHERE n_values > 0") == n_quantified
    assert n_values in (None, lab.count("latest.measurements"))
    assert bool(noted("DISTRUST")) == ("silac" in path)
    if n_split:
        ingest(path, multiplicity=True)
        assert lab.count("latest.features") == n_split


def test_the_t_cell_study(lab, shared):
    lab.run(shared / "studies/tcr/study.yaml")
    found = lab.sql(
        "FROM latest.differential_sites WHERE condition = 'stimulated_15s' AND presence = 'appears' AND log2_fc_bound > 0"
    )
    assert {"Zap70_Y492", "Plcg1_Y783", "Mapk1_Y185"} <= set(found["feature"])
    assert lab.sql("SELECT min(score) FROM latest.kinase_activities WHERE kinase = 'Lck'").item() > 0
    assert mean_of(lab, "Cd247_Y142", "%S120 %", "log2(value)") == pytest.approx(26.33, abs=0.005)


@pytest.mark.parametrize(
    ("path", "n_samples", "n_features", "counted"),
    [
        ("diann/report.phosphosites_90.tsv", 16, 20, {"values of zero": 88}),
        ("spectronaut/ptm_site_report_long.tsv", 1, 31, {"rows of other": 10, "sites with a localisation": 140 - 36}),
        ("fragpipe/combined_site_STY_79.9663.tsv", 10, 155, {"sites with a localisation": 45}),
        ("fragpipe/abundance_single-site_None.tsv", 4, 36 - 6, {"contaminants": 6}),
        ("fragpipe/abundance_multi-site_None.tsv", 4, 38 - 6, {"contaminants": 10, "rows that name no site": 12 - 4}),
        ("gct/lincs_p100.gct", 96, 96, {"missing": 1, "probes that": 4}),
    ],
)
def test_counts(lab, ingest, path, n_samples, n_features, counted):
    noted = ingest(path)
    assert (lab.count("latest.samples"), lab.count("latest.features")) == (n_samples, n_features)
    assert {start: noted(start) for start in counted} == counted


def test_zeros_and_floors_before_any_cut(ingest):
    assert ingest("fragpipe/combined_site_STY_79.9663.tsv", min_localization=0)("values of zero") == 924
    assert ingest("spectronaut/ptm_site_report_long.tsv", min_localization=0)("values of 1 or less") == 5


def test_proteome_discoverer_gives_the_sites_of_its_own_list(lab, ingest, shared):
    ingest("proteome_discoverer/LRRK1_Trypsin_PeptideGroups.txt")
    listed = pl.read_csv(
        shared / "data/formats/proteome_discoverer/LRRK1_Trypsin_ModificationSites.txt", separator="\t"
    )
    assert set(lab.sql("FROM latest.feature_sites")["position"]) == set(listed["Position"])
    assert listed.height == 48
    change = "SELECT avg(value) FILTER (sample LIKE '%, PKC%') / avg(value) FILTER (sample LIKE '%NO-PKC%') FROM latest.measurements"
    assert lab.sql(f"{change} WHERE feature = 'Q38SD2_S1064'").item() > 100


def test_egf_raises_egfr(lab, ingest):
    assert ingest("site_matrix/francavilla2016_egf_tgfa.csv", scale="log2")("missing") == 37278
    assert (lab.count("latest.features"), lab.count("latest.samples")) == (5541, 16)
    assert mean_of(lab, "EGFR_Y1197", "EGF_1 min%") == pytest.approx((5.28 + 4.99) / 2)


def test_insulin_raises_its_targets(lab, ingest):
    noted = ingest("site_matrix/humphrey2015_insulin.csv", scale="log2")
    assert lab.count("latest.features") + noted("decoys") + noted("contaminants") == 5000
    for site, line, change in (
        ("AKT1S1_T247", "FL83B", 0.75),
        ("AKT1S1_T247", "Hepa", 3.2),
        ("RPS6_S236", "FL83B", 0.91),
        ("RPS6_S236", "Hepa", 1.2),
    ):
        assert mean_of(lab, site, f"%{line}%Ins%") - mean_of(lab, site, f"%{line}%Control%") == pytest.approx(
            change, abs=0.01
        )


def test_rppa_and_result_tables(lab, ingest):
    ingest("rppa/TCGA-BRCA-L4.csv", scale="log2")
    assert [lab.count(f"latest.{table}") for table in ("samples", "features", "feature_sites")] == [901, 61, 10]
    ingest("differential/limma_toptable.csv", "contrasts")
    assert (lab.count("latest.contrasts"), lab.count("latest.contrasts WHERE adj_p < 0.05")) == (9815, 3423)
    assert ingest("differential/ksea_app_input.csv", "contrasts")("rows that repeat") == 196
    assert lab.count("latest.contrasts") == 3444
    assert lab.count("(SELECT feature FROM latest.feature_sites GROUP BY 1 HAVING count(*) > 1)") == 398


@pytest.mark.parametrize(("name", "n_samples"), [("PXD013923", 3), ("PDC000126", 30)])
def test_sdrf(lab, shared, name, n_samples):
    lab.write("c.csv", "feature,log2_fc\na,1\n")
    lab.run(
        {
            "name": "s",
            "datasets": {"d": {"contrasts": "c.csv", "samples": str(shared / f"data/formats/sdrf/{name}.sdrf.tsv")}},
        }
    )
    assert lab.count("latest.samples") == n_samples


@pytest.mark.parametrize(
    ("path", "organism", "n_records"),
    [
        ("phosphositeplus/Kinase_Substrate_Dataset_2018", "human", 10334),
        ("phosphositeplus/Kinase_Substrate_Dataset_2018", "mouse", 1656),
        ("phosphositeplus/Kinase_Substrate_Dataset_2022_head", None, 30),
        ("omnipath/enzsub_server_table.tsv", "mouse", 6),
        ("omnipath/enzsub_reply_derived.tsv", None, 13),
        ("signor/signor_semicolon.csv", None, 5),
        ("networkin/networkin_predictions.tsv", None, 100),
        ("sif/LiverPKNDREAM.sif", None, 58),
        ("sif/phonemes_ksn.tsv", None, 43434),
    ],
)
def test_priors(lab, ingest, path, organism, n_records):
    ingest(path, "prior", organism=organism)
    assert lab.count("latest.prior_edges") == n_records


@pytest.mark.parametrize(
    "path", ["diann/report_1.8_no_phospho.tsv", "proteome_discoverer/TMT_r_friendly_PeptideGroups.txt"]
)
def test_a_whole_proteome_is_refused(ingest, path):
    with pytest.raises(Exception, match=r"whole.proteome"):
        ingest(path)
