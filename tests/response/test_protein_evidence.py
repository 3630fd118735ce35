"""The view's columns from logic networks and kinase activity. test_response.py has those from the others."""

import polars as pl

from support.logic_cases import planted


def test_logic_paths_and_kinase_activity_line_up_by_protein(lab):
    case = planted(3, drugs=2, noise=0, decoys=0.7)
    effects = [*zip(case.screen.drugs, case.screen.is_hit.T, strict=True), ("inert", [False] * len(case.screen.sites))]
    rows = [
        (site, drug, -2.0 if is_hit else 0.01 * (index % 7), 1e-4 if is_hit else 0.8)
        for drug, hits in effects
        for index, ((site,), is_hit) in enumerate(zip(case.screen.sites, hits, strict=True))
    ]
    lab.write("changes.csv", pl.DataFrame(rows, ["feature", "condition", "log2_fc", "adj_p"], orient="row"))
    lab.write("drugs.csv", "condition,agent,targets\ndrug0,first,K0\ndrug1,second,K1\n")
    lab.write("prior.csv", pl.DataFrame(case.records, ["enzyme", "substrate", "site"], orient="row"))
    analyses = {
        "states": {"kind": "gmm", "contrasts": "screen"},
        "paths": {"kind": "logic", "gmm": "states", "prior": "known", "solver": "exact"},
        "activity": {"kind": "kinase_activity", "contrasts": "screen", "prior": "known", "min_substrates": 2},
    }
    datasets = {"screen": {"contrasts": "changes.csv", "treatments": "drugs.csv"}}
    study = {"name": "s", "datasets": datasets, "priors": {"known": "prior.csv"}, "analyses": analyses}
    lab.run(study)
    evidence = lab.sql("SELECT * FROM latest.protein_evidence")
    assert evidence["protein"].is_unique().all()
    assert not evidence["n_network_parents"].count()
    target = evidence.row(by_predicate=pl.col("protein") == "K0", named=True)
    strongest = lab.sql(
        "SELECT score, condition FROM latest.kinase_activities WHERE kinase = 'K0' ORDER BY -abs(score)"
    )
    assert (target["kinase_score"], target["kinase_condition"]) == strongest.row(0)
    assert target["n_logic_paths"] == lab.count("latest.logic_sites WHERE is_explained AND path LIKE 'K0 > %'") > 0
    assert target["logic_path"].startswith("K0 > ")

    del analyses["paths"]
    lab.run(study)
    assert lab.sql("SELECT count(n_logic_paths), count(kinase_score) > 0 FROM latest.protein_evidence").row(0) == (
        0,
        True,
    )
