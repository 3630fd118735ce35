"""Turn a dataset into what the network methods take: features, cues and time steps, for each network to fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from phosflow.models.core.preprocessing import LOG2_PER_UNIT
from phosflow.models.core.scaling import is_constant
from phosflow.models.networks.inference import Method
from phosflow.models.networks.observations import Observations, TimeSteps
from phosflow.models.networks.trust import KnownEdges
from phosflow.schemas.analyses.networks.network import Network
from phosflow.schemas.errors import AnalysisError, suggest
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import cue_doses, read_treatments, time_steps
from phosflow.tasks.prepare.measurements import Measurements
from phosflow.tasks.prepare.panel import Panel, pooled_panel, read_panel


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
    """The factor that converts differences in the log values into natural logs of intensity."""

    @property
    def nodes(self) -> list[str]:
        return self.panel.features + self.cues

    def knowing(self, links: pl.DataFrame) -> "Prepared":
        """The same with a prior, from rows of `network_prior_edges`."""
        places = {feature: place for place, feature in enumerate(self.panel.features)}
        links = links.with_columns(
            pl.col("source", "target").replace_strict(places, default=None, return_dtype=pl.Int64)
        )
        columns = links.drop_nulls().sort("source", "target").select("source", "target", "confidence")
        return replace(self, method=replace(self.method, known=KnownEdges(*(each.to_numpy() for each in columns))))


def _treatments(parameters: Network, inputs: Inputs) -> pl.DataFrame:
    treatments = read_treatments(inputs, "dataset")
    for agent in parameters.onset_min:
        if agent not in treatments["agent"]:
            raise AnalysisError(
                f"onset_min: {agent!r} is not an agent of the treatments. {suggest(agent, treatments['agent'])}"
            )
    onset = pl.col("agent").replace_strict(parameters.onset_min, default=pl.col("start_min"), return_dtype=pl.Float64)
    return treatments.with_columns(start_min=onset).head(treatments.height * parameters.cues)


def _prepare(
    parameters: Network, inputs: Inputs, measured: Measurements, cell_line: str | None, results: Results
) -> Prepared:
    panel = pooled_panel(parameters, measured, results, in_time=parameters.uses_time)
    rows, treatments = panel.observations, _treatments(parameters, inputs)
    agents, doses = cue_doses(rows, treatments)
    varies = ~is_constant(np.sign(doses))
    results.note_each("drugs or stimuli that act in all samples or in none, dropped", np.array(agents)[~varies])
    agents = [agent for agent, is_kept in zip(agents, varies, strict=True) if is_kept]
    shared = set(agents) & set(panel.features)
    results.note_each("cues named like a feature, renamed 'NAME (cue)'", sorted(shared))

    pairs = time_steps(rows, treatments, inputs.control("dataset"))
    before, after, minutes = (pairs[name].to_numpy() for name in ("before", "after", "minutes"))
    steps = TimeSteps(before, after, minutes, cue_doses(pairs, treatments)[1][varies])
    dosed = Observations(panel.values, doses[varies], codes(rows, "condition"), steps)
    experiment = replace(dosed, cues=np.sign(dosed.cues), steps=replace(steps, cues=np.sign(steps.cues)))

    scale = {"none": measured.scale}.get(parameters.transformed_by, parameters.transformed_by)
    corrects = parameters.correct_loading
    if corrects is None:
        corrects = parameters.method == "blend" and measured.choice.leaves_loading
    names = {"components", "refit", "lags", "trees", "max_parents", "top_k", "seed", "fdr"}
    settings = parameters.model_dump(include=names)
    method = Method(parameters.method, corrects, scale in LOG2_PER_UNIT, **settings)
    per_unit = LOG2_PER_UNIT[scale] * np.log(2) if method.is_log else {"sqrt": 2.0, "linear": 1.0}[scale]
    cues = [f"{agent} (cue)" if agent in shared else agent for agent in agents]
    return Prepared(cell_line, panel, cues, experiment, dosed, method, per_unit)


def prepare_networks(parameters: Network, inputs: Inputs, results: Results) -> Iterator[Prepared]:
    """One network's data, or with `by_cell_line` those of each line in turn."""
    measured = read_panel(parameters, inputs, results)
    lines = measured.samples["cell_line"]
    if parameters.by_cell_line and lines.has_nulls():
        raise AnalysisError("by_cell_line needs a `cell_line` for every sample. Add it to the sample sheet.")
    if parameters.cell_line and parameters.cell_line not in lines:
        raise AnalysisError(
            f"No sample has the cell line {parameters.cell_line!r}. {suggest(parameters.cell_line, lines.drop_nulls())}"
        )
    for line in lines.unique().sort() if parameters.by_cell_line else [parameters.cell_line]:
        part = measured.of_samples(lines.eq_missing(line).to_numpy()) if line else measured
        n_notes = len(results.notes)
        yield _prepare(parameters, inputs, part, line if parameters.by_cell_line else None, results)
        for note in results.notes[n_notes:] if parameters.by_cell_line else ():
            note["note"] = f"{line}: {note['note']}"
