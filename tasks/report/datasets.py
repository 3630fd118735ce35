"""Each dataset's prepared values, samples and sites, which a lookup draws."""

import polars as pl

from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import FEATURE_SITES, FEATURES
from phosflow.schemas.prepared import PREPARED_MEASUREMENTS, PREPARED_SAMPLES
from phosflow.tasks.core.inputs import Inputs, current_dataset
from phosflow.tasks.core.results import Results, gathered
from phosflow.tasks.prepare.doses import sample_doses
from phosflow.tasks.prepare.sites import measured_sites
from phosflow.tasks.report.section import naturally
from phosflow.tasks.report.study import StoredStudy
from phosflow.tasks.report.tables import Listing, declared

MOST_VALUES = 8_000_000
"""Of a dataset, gaps included. No page holds more."""


def _samples(inputs: Inputs) -> pl.DataFrame:
    samples = inputs.table("dataset", PREPARED_SAMPLES)
    try:
        doses = sample_doses(inputs, samples, Results())
    except AnalysisError:
        return samples
    if doses["dose_um"].n_unique() > 3 and not doses["dose_um"].has_nulls():
        samples = samples.hstack(doses)
    is_other = pl.col("condition").ne_missing(inputs.control("dataset"))
    return samples.sort("cell_line", is_other, naturally("condition"), "time_min", naturally("sample"))


def dataset_listings(stored: StoredStudy, name: str) -> list[Listing]:
    inputs = current_dataset(stored.warehouse, stored.state, name)
    if not inputs.has("dataset", "measurements") and not inputs.has("dataset", "contrasts"):
        return []
    features = inputs.table("dataset", FEATURES, ["feature"]).sort("feature")
    sites = measured_sites(inputs, "dataset", features["feature"], Results())
    listings = [declared(FEATURE_SITES, sites.sort(FEATURE_SITES.key), name)] * bool(sites.height)
    if not inputs.has("dataset", "prepared"):
        return listings
    own = [
        run
        for run in stored.runs.values()
        if run.inputs.ids.get("dataset", {}).get("prepared") == inputs.ids["dataset"]["prepared"]
    ]
    ranks = features.select("feature", p=pl.lit(0.0))
    if tested := [run["differential_features"] for run in own if run.kind == "differential"]:
        p = tested[0].select("feature", p=pl.min_horizontal("adj_p", "presence_fdr").round(1))
        ranks = features.join(p, "feature", how="left", maintain_order="left")
    samples = _samples(inputs)
    ranks = ranks.sort("p", nulls_last=True, maintain_order=True).head(MOST_VALUES // samples.height)
    values = gathered(
        part.select("feature", "sample", "log2_value").join(ranks, "feature", maintain_order="left")
        for part in inputs.parts("dataset", PREPARED_MEASUREMENTS)
    )
    values = values.sort("p", nulls_last=True, maintain_order=True).drop("p")
    n_values = inputs.version("dataset", "prepared")["n_rows"]
    prepared = declared(PREPARED_MEASUREMENTS, values, name, n_values, is_ranked=bool(tested))
    return [prepared, declared(PREPARED_SAMPLES, samples, name), *listings]
