"""Shapes of time courses, and subtypes of patients."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from phosflow.models.exploration.subtypes import find_subtypes
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import section_of

TIMES = np.array([0, 1, 2, 5, 10, 20, 40, 60])
SHAPES = np.array(
    [
        1 - np.exp(-TIMES / 2),
        np.exp(-TIMES / 4) - 1,
        TIMES / 60,
        TIMES / 3 * np.exp(1 - TIMES / 3),
        -TIMES / 12 * np.exp(1 - TIMES / 12),
    ]
)


def time_course(n, replicates, changing=0.2, seed=0):
    """With batches, unequal noise and gaps. Returns each site's shape, 0 for none, and the dataset."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(1, 6, n) * (rng.random(n) < changing)
    signal = np.vstack([0 * TIMES, SHAPES])[truth] * rng.uniform(1.2, 3, (n, 1))
    values = np.repeat(signal, replicates, axis=1) + np.tile(rng.normal(20, 1, (n, replicates)), len(TIMES))
    values += rng.normal(0, 0.2, values.shape) * rng.lognormal(0, 0.2, (n, 1))
    values[rng.random(values.shape) < 0.05] = np.nan
    samples = [f"s{index:02}" for index in range(values.shape[1])]
    table = pl.DataFrame(values, samples, nan_to_null=True).with_columns(
        feature=pl.Series([f"P{i:05}_S1" for i in range(n)])
    )
    sheet = {"sample": samples, "condition": "EGF", "time_min": np.repeat(TIMES, replicates)}
    return truth, table, pl.DataFrame(sheet | {"batch": np.tile(range(replicates), len(TIMES))})


def clustered(lab, table, sheet, scale="log2", **more):
    lab.write("sites.parquet", table)
    lab.write("samples.csv", sheet)
    data = {"measurements": {"path": "sites.parquet", "scale": scale}, "samples": "samples.csv"}
    analyses = {"groups": {"kind": "dynamic_clusters", "dataset": "data"}}
    lab.run({"name": "courses", "datasets": {"data": data}, **more, "analyses": analyses | more.get("analyses", {})})
    return lab.result("cluster_assignments")["cluster"].to_numpy()


@pytest.mark.parametrize(("n", "replicates"), [(20_000, 3), (4000, 1)])
def test_five_planted_shapes_are_found(lab, n, replicates):
    truth, table, sheet = time_course(n, replicates)
    found = clustered(lab, table, sheet)
    assert found.max() == 5
    assert min(adjusted_rand_score(truth, found), adjusted_rand_score(truth[truth > 0], found[truth > 0])) > 0.85


@pytest.mark.parametrize("replicates", [1, 3])
def test_noise_has_no_group(lab, replicates):
    assert not clustered(lab, *time_course(2000, replicates, changing=0)[1:]).any()


def test_groups_do_not_depend_on_the_scale_and_have_their_kinases(lab):
    truth, table, sheet = time_course(1000, 2)
    table = table.with_columns(pl.when(pl.int_range(pl.len()) < 999).then(pl.exclude("feature")))
    logs = clustered(lab, table, sheet)
    rng, features = np.random.default_rng(0), table["feature"]
    prior = pl.concat(
        pl.DataFrame({"enzyme": name, "site": sites})
        for name, sites in (("EARLY", features.filter(truth == 1)[:15]), ("IDLE", rng.choice(features, 30)))
    )
    more = {"priors": {"known": lab.write("prior.csv", prior).name}}
    more["analyses"] = {"behind": {"kind": "enrichment", "clusters": "groups", "gene_sets": "known"}}
    assert (
        clustered(lab, table.with_columns((pl.exclude("feature") * np.log(2)).exp()), sheet, "linear", **more) == logs
    ).all()
    found = lab.sql("SELECT gene_set, cluster FROM latest.enrichments WHERE adj_p < 0.05").rows()
    assert found == [("EARLY", np.median(logs[truth == 1]))]


def test_a_gradient_or_an_outlier_is_no_subtype():
    rng, n_found = np.random.default_rng(0), 0
    for seed in range(6):
        values = rng.normal(size=(300, 40)) + rng.normal(size=(300, 2)) @ rng.normal(size=(2, 40))
        values[:, 0] *= 4
        n_found += find_subtypes(values, seed).labels.max() > 1
    assert n_found <= 1


def test_a_cohort_has_its_subtypes_and_each_patient_is_a_row(lab):
    rng = np.random.default_rng(1)
    subtypes, names = np.arange(45) % 3, [f"p{number:02}" for number in range(45)]
    values = 20 + rng.normal(size=(200, 45)) + rng.normal(0, 0.7, (200, 3))[:, subtypes]
    lab.write(
        "sites.csv", pl.DataFrame(values, names).with_columns(feature=pl.Series([f"P{i}_S1" for i in range(200)]))
    )
    outcome = np.where(subtypes == 0, "responder", "no response")
    lab.write("samples.csv", pl.DataFrame({"sample": names, "condition": "tumour", "outcome": outcome}))
    data, asked = {"dataset": "data"}, {"phenotype": "outcome", "methods": ["pls_vip"], "permutations": 19}
    lab.run(
        {
            "name": "cohort",
            "datasets": {"data": {"measurements": {"path": "sites.csv", "scale": "log2"}, "samples": "samples.csv"}},
            "analyses": {"overview": {"kind": "explore", **data}, "outcome": {"kind": "response", **data, **asked}},
        }
    )
    found = lab.result("cluster_assignments").filter(item_type="condition")
    assert adjusted_rand_score(subtypes, found["cluster"]) == 1
    assert lab.result("sample_quality")["subtype"].equals(found["cluster"])
    run = Run(lab.warehouse, lab.sql("SELECT run_id FROM latest.runs WHERE kind = 'explore'").item())
    [spec] = [figure.spec for figure in section_of(run).figures if figure.name == "samples"]
    assert adjusted_rand_score(subtypes, [row[spec["params"][0]["value"]] for row in spec["data"]["values"]]) == 1
    assert lab.result("subtype_tests").filter("is_chosen")["n_groups"].to_list() == [3]
    assert (lab.count("latest.response_predictions"), lab.result("response_fits")["q2"].item() > 0.5) == (45, True)
