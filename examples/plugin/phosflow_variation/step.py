"""The coefficient of variation of each feature within each condition."""

from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.measurements import read_measurements
from phosflow_variation.parameters import FEATURE_VARIATION, Variation


def run(parameters: Variation, inputs: Inputs) -> Results:
    results, n_left_out = Results(), 0
    measured = read_measurements(inputs, "dataset", results)
    for condition in measured.samples["condition"].unique().sort():
        values = measured.of_samples((measured.samples["condition"] == condition).to_numpy()).linear
        is_seen = values > 0
        is_kept = is_seen.sum(axis=1) >= parameters.min_samples
        n_left_out += int((~is_kept).sum())
        values, is_seen = values[is_kept], is_seen[is_kept]
        cv = values.std(axis=1, ddof=1, where=is_seen) / values.mean(axis=1, where=is_seen)
        rows = {"feature": measured.features.filter(is_kept), "n_observed": is_seen.sum(axis=1), "cv": cv}
        results.add(FEATURE_VARIATION, rows | {"condition": [condition] * len(cv)})
    if results.tables[FEATURE_VARIATION].is_empty():
        raise AnalysisError(f"No feature was seen {parameters.min_samples} times in a condition. Lower `min_samples`.")
    results.note("features seen in too few samples of a condition, left out there", n_left_out)
    return results
