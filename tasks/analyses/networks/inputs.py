"""From a dataset to what the network methods take: features, cues and steps in time, for each network to fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.core.preprocessing import LOG2_PER_UNIT, group_means
from phosflow.models.core.scaling import is_constant
from phosflow.models.networks.inference import Method
from phosflow.models.networks.observations import Observations, TimeSteps
from phosflow.schemas.analyses.networks.network import Network
from phosflow.schemas.errors import AnalysisError, suggest
from phosflow.schemas.inputs import TREATMENTS
from phosflow.tasks.core.inputs import Inputs, Matrix
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import cue_doses, time_steps
from phosflow.tasks.prepare.panel import Panel, panel_of, prepare_samples


@dataclass(frozen=True)
class Prepared:
    cell_line: str | None
    panel: Panel
    cues: list[str]
    experiment: Observations
    """Its cues are 0 or 1."""
    dosed: Observations
    """The same, with each cue's share of its largest dose."""
    method: Method
    ln_per_unit: float
    """What a difference of 1 in the log of the values, or in values that are logs, is in natural logs of intensity."""

    @property
    def nodes(self) -> list[str]:
        return self.panel.features + self.cues


def _treatments(parameters: Network, inputs: Inputs) -> pl.DataFrame:
    treatments = inputs.table("dataset", TREATMENTS)
    for agent in parameters.onset_min:
        if agent not in treatments["agent"]:
            raise AnalysisError(f"onset_min: {agent!r} is no agent. {suggest(agent, treatments['agent'])}")
    onset = pl.col("agent").replace_strict(parameters.onset_min, default=pl.col("start_min"), return_dtype=pl.Float64)
    return treatments.with_columns(start_min=onset).head(treatments.height * parameters.cues)


def _interpolated(panel: Panel, results: Results) -> Floats:
    """A gap in a series is filled from that series' other times, since the mean would be a false step."""
    values, n_filled = panel.values.copy(), 0
    timed = panel.observations.with_row_index().drop_nulls("time_min")
    for _, series in timed.group_by("cell_line", "condition"):
        columns, times = series["index"].to_numpy(), series["time_min"].to_numpy()
        is_observed = panel.is_observed[:, columns]
        for feature in np.flatnonzero(is_observed.any(axis=1) & ~is_observed.all(axis=1)):
            seen = is_observed[feature]
            values[feature, columns] = np.interp(times, times[seen], values[feature, columns[seen]])
            n_filled += int((~seen).sum())
    results.note("missing values that were filled from their own series' other times instead", n_filled)
    return values


def _within_cell_lines(values: Floats, lines: pl.Series, results: Results) -> Floats:
    """Or every two features that are both high in one line would look connected."""
    if lines.n_unique() == 1:
        return values
    results.note_each(
        "cell lines that were pooled, each moved to the common mean (by_cell_line)", lines.unique().sort()
    )
    index = lines.fill_null("").rank("dense").cast(pl.Int64).to_numpy() - 1
    moved = values - group_means(values, index, index.max() + 1)[:, index] + values.mean(axis=1, keepdims=True)
    if is_constant(moved).any():
        raise AnalysisError(
            "Some features do not vary within any cell line. To relate features across lines, with one sample of "
            "each, make the line the `condition` and leave `cell_line` empty."
        )
    return np.asarray(moved)


def _prepare(
    parameters: Network, inputs: Inputs, matrix: Matrix, transform: str, cell_line: str | None, results: Results
) -> Prepared:
    panel, treatments = panel_of(parameters, matrix, transform, results), _treatments(parameters, inputs)
    rows = panel.observations
    values = _interpolated(panel, results) if parameters.uses_time and parameters.missing == "mean" else panel.values
    values = _within_cell_lines(values, rows["cell_line"], results)

    agents, doses = cue_doses(rows, treatments)
    varies = ~is_constant(np.sign(doses))
    results.note_each("cues that act always or never, dropped", np.array(agents)[~varies])
    agents = [agent for agent, is_kept in zip(agents, varies, strict=True) if is_kept]
    shared = set(agents) & set(panel.features)
    results.note_each("cues named like a feature, renamed 'NAME (cue)'", sorted(shared))

    pairs = time_steps(rows, treatments, inputs.control("dataset"))
    before, after, minutes = (pairs[name].to_numpy() for name in ("before", "after", "minutes"))
    steps = TimeSteps(before, after, minutes, cue_doses(pairs, treatments)[1][varies])
    dosed = Observations(values, doses[varies], rows["condition"].rank("dense").cast(pl.Int64).to_numpy(), steps)
    experiment = replace(dosed, cues=np.sign(dosed.cues), steps=replace(steps, cues=np.sign(steps.cues)))

    scale = {"none": matrix.scale}.get(transform, transform)
    corrects = parameters.method == "blend" if parameters.correct_loading is None else parameters.correct_loading
    settings = parameters.model_dump(include={"components", "refit", "lags", "trees", "max_parents", "top_k", "seed"})
    method = Method(parameters.method, corrects, scale in LOG2_PER_UNIT, **settings)
    per_unit = LOG2_PER_UNIT[scale] * np.log(2) if method.is_log else {"sqrt": 2.0, "linear": 1.0}[scale]
    cues = [f"{agent} (cue)" if agent in shared else agent for agent in agents]
    return Prepared(cell_line, panel, cues, experiment, dosed, method, per_unit)


def prepare_networks(parameters: Network, inputs: Inputs, results: Results) -> Iterator[Prepared]:
    """One network's data, or with `by_cell_line` those of each line in turn."""
    if parameters.transform == "auto" and (parameters.method == "blend" or parameters.lags):
        parameters = parameters.model_copy(update={"transform": "sqrt"})
    matrix, transform = prepare_samples(parameters, inputs, results)
    lines = matrix.samples["cell_line"]
    if parameters.by_cell_line and lines.has_nulls():
        raise AnalysisError("by_cell_line needs a `cell_line` for every sample. Add it to the sample sheet.")
    if parameters.cell_line and parameters.cell_line not in lines:
        raise AnalysisError(
            f"No sample is of {parameters.cell_line!r}. {suggest(parameters.cell_line, lines.drop_nulls())}"
        )
    for line in lines.unique().sort() if parameters.by_cell_line else [parameters.cell_line]:
        part, n_notes = matrix, len(results.notes)
        if line:
            is_of_line = lines.eq_missing(line).to_numpy()
            part = replace(matrix, values=matrix.values[:, is_of_line], samples=matrix.samples.filter(is_of_line))
        yield _prepare(parameters, inputs, part, transform, line if parameters.by_cell_line else None, results)
        for note in results.notes[n_notes:] if parameters.by_cell_line else ():
            note["note"] = f"{line}: {note['note']}"
