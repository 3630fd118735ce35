import numpy as np
import polars as pl
import pytest

from support.motif_study import changes, proteome

SITES = proteome(300)
RNG = np.random.default_rng(0)
RANDOM_SETS = {f"random{index}": RNG.choice(SITES["gene"].unique().sort(), 20, replace=False) for index in range(30)}


def gmt(sets):
    return "".join("\t".join([name, "about it", *members]) + "\n" for name, members in sets.items())


def enriched(lab, contrasts, sets):
    lab.write("contrasts.csv", contrasts)
    lab.write("sets.gmt", sets if isinstance(sets, (str, bytes)) else gmt(sets))
    return {
        "name": "pathways",
        "datasets": {"data": {"contrasts": "contrasts.csv"}},
        "gene_sets": {"sets": "sets.gmt"},
        "analyses": {"pathways": {"kind": "enrichment", "contrasts": "data", "gene_sets": "sets"}},
    }


def test_a_pathway_that_moves_is_found_with_its_members_but_one_protein_carries_none(lab):
    planted, giant = [f"G{number}" for number in range(20)], [f"GIANT_S{at}" for at in range(1, 101)]
    moved = changes(SITES, {}).drop("window").with_columns(pl.col("log2_fc") + SITES["gene"].is_in(planted) * 0.8)
    extra = pl.DataFrame({"feature": giant, "condition": "drug", "log2_fc": 4.0})
    sets = {"planted": [*(name.lower() for name in planted), "UNMEASURED"], "small": planted[:3]}
    sets |= RANDOM_SETS | {"giant": ["GIANT", *(f"G{number}" for number in range(100, 115))]}
    notes = lab.run(enriched(lab, pl.concat([moved, extra]), sets)).notes
    [found] = lab.result("enrichments").filter(pl.col("adj_p") < 0.05).rows(named=True)
    assert (found["gene_set"], found["n_members"], found["score"] > 5) == ("planted", 20, True)
    assert set(found["leading_members"].split(";")) < set(planted)
    assert lab.count("latest.enrichment_members WHERE gene_set = 'planted'") == 60
    assert any("too few or too many measured members, of 33: 1" in note for note in notes)


@pytest.mark.parametrize("member", ["{window}-p", "{accession};S{position}-p", "{gene}_S{position}"])
def test_a_signature_counts_each_site_in_its_own_direction(lab, member):
    ups, downs = (
        [member.format(**row) for row in SITES.filter(kinase=name).rows(named=True)] for name in ("BASO", "PRO")
    )
    sets = {
        "mimic": [f"{each};u" for each in ups] + [f"{each};d" for each in downs],
        "opposite": [f"{each};d" for each in ups] + [f"{each};u" for each in downs],
    }
    lab.run(enriched(lab, changes(SITES, {"BASO": 1, "PRO": -1}).with_columns(SITES["accession"]), sets))
    mimic, opposite = lab.result("enrichments").rows(named=True)
    assert mimic["score"] == pytest.approx(-opposite["score"]) and mimic["score"] > 8
    assert mimic["n_members"] == len(ups) + len(downs)


def test_a_file_of_sets_saved_by_a_spreadsheet_gives_the_same_scores(lab):
    lab.run(enriched(lab, changes(SITES, {}), RANDOM_SETS))
    clean = lab.result("enrichments")
    lab.run(enriched(lab, changes(SITES, {}), (gmt(RANDOM_SETS).replace("\n", "\t\t\r\n") + "\r\n").encode("utf-16")))
    assert lab.result("enrichments").equals(clean)


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ("a,about,G1,G2\n", "No line has members"),
        ("a\t\tG1\na\t\tG2\n", "listed twice"),
        ("a\t\t1956\t2064\n", "One of its members is '1956'"),
    ],
)
def test_sets_that_cannot_be_used_are_refused(lab, sets, message):
    assert message in lab.fail(enriched(lab, changes(SITES, {}), sets))
