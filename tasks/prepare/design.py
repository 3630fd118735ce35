"""The design of an experiment: its groups and their names, and the agents that act in each."""

import numpy as np
import polars as pl

from phosflow.models.changes.comparisons import Group, label_groups
from phosflow.models.core.arrays import Floats, Ints
from phosflow.schemas.errors import AnalysisError, listing
from phosflow.schemas.inputs import SAMPLES, TREATMENTS
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.core.units import DOSE_IN_NAME
from phosflow.tasks.prepare.controls import is_drug

OBSERVATION = ["cell_line", "condition", "time_min"]
FEWEST_IN_STRATUM, FEWEST_CLUSTERS = 3, 6
SERIES_OF_CONTRAST = (
    pl.when(pl.col("time_min").is_null()).then("contrast").otherwise(pl.col("contrast").str.replace(r" \S+ min$", ""))
)


def groups_of(rows: pl.DataFrame) -> list[Group]:
    return [Group(*row) for row in rows.select("condition", "time_min", "cell_line").iter_rows()]


def with_names(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `series` and `label`, the one spelling of a condition without and with its time: see `prepared_samples`."""
    distinct = rows.select(OBSERVATION).unique()
    names = {}
    for name, groups in (("series", groups_of(distinct.with_columns(time_min=None))), ("label", groups_of(distinct))):
        labels = label_groups(groups)
        names[name] = pl.Series([labels[group] for group in groups], dtype=pl.String)
    if len(twice := names["label"].filter(names["label"].is_duplicated())):
        raise AnalysisError(f"Two groups of samples would both be called {twice[0]!r}. Rename a condition.")
    return rows.join(distinct.with_columns(**names), OBSERVATION, nulls_equal=True, maintain_order="left")


def read_samples(inputs: Inputs, slot: str) -> pl.DataFrame:
    """The samples that were measured. If their sheet gives no batch, the search engine's plex is the batch."""
    samples = inputs.table(slot, SAMPLES)
    if inputs.has(slot, "measurements"):
        measured = inputs.table(slot, SAMPLES, role="measurements")
        samples = samples.join(measured, "sample", how="semi")
        layout = inputs.version(slot, "measurements")["layout"]
        with_plexes = samples.update(measured.select("sample", "batch"), on="sample")
        # Plain files that each hold one group were split by condition, and are no plexes.
        is_split = with_plexes.n_unique(["batch", *OBSERVATION]) == with_plexes["batch"].n_unique()
        if not samples["batch"].count() and layout != "gct" and not (is_split and layout in ("wide", "long")):
            samples = with_plexes
    samples, is_untimed = with_names(samples.sort("sample")), pl.col("time_min").is_null()
    if len(lacking := samples.filter(is_untimed, ~is_untimed.all().over("series"))["sample"]):
        raise AnalysisError(
            f"The sample sheet gives no `time_min` for {listing(lacking)}, but does for other samples of the same "
            "condition. Fill it in, with 0 for a sample that was taken before the treatment."
        )
    return samples


def observations(samples: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """The groups of replicates, sorted, with their `series`, `label` and `stratum`; and the index of each sample's.

    A stratum holds series that share an offset which has nothing to do with their treatments. It is a cell line,
    unless most lines have only one series. It is also a batch, where most series lie within one that has several.
    """
    batch = pl.when(pl.col("batch").n_unique().over("series") == 1).then("batch")
    rows = samples.select(*OBSERVATION, "series", "label", batch=batch).unique().sort(OBSERVATION)
    n_series = pl.col("series").n_unique()
    rows = rows.with_columns(line=pl.when((n_series.over("cell_line") > 1).mean() > 0.5).then("cell_line"))
    is_shared = n_series.over("line", "batch") >= FEWEST_IN_STRATUM
    rows = rows.with_columns(batch=pl.when(is_shared, 2 * pl.col("batch").count() > pl.len()).then("batch"))
    return rows.with_columns(stratum=codes(rows, "line", "batch")).drop("line", "batch"), codes(samples, *OBSERVATION)


def without_vehicles(treatments: pl.DataFrame, control: str | None) -> pl.DataFrame:
    """The rows of `treatments` in which an agent acts: it is no vehicle, and its dose is not 0.

    An agent that is named like the control is its vehicle, unless it has targets or other conditions get it too.
    """
    is_own = pl.col("agent").eq_missing(control) & pl.col("targets").is_null()
    is_own &= (pl.col("condition") == pl.col("agent")).all().over("agent")
    return treatments.filter(is_drug("agent", None), ~is_own, pl.col("dose").ne_missing(0))


def read_treatments(inputs: Inputs, slot: str) -> pl.DataFrame:
    """The agents that act in each condition, with their `targets` as a list."""
    rows = without_vehicles(inputs.table(slot, TREATMENTS), inputs.control(slot))
    return rows.with_columns(pl.col("targets").str.split(";")).sort(TREATMENTS.key)


def untreated_conditions(inputs: Inputs, slot: str) -> set[str]:
    """The conditions in which no agent is known to act: the control, and those with only a vehicle or a dose of 0."""
    described = {*inputs.table(slot, TREATMENTS)["condition"], *filter(None, [inputs.control(slot)])}
    return described - set(read_treatments(inputs, slot)["condition"])


def drug_clusters(units: pl.DataFrame, inputs: Inputs, results: Results) -> Ints:
    """A label that conditions share if they have the same agents, at any dose and in any cell line.

    Without `treatments`, a dose is known by its unit in the name, as in `MEKi 10 nM`. Where that leaves too few
    labels to leave some out in turn, cell lines are told apart, and then the doses too.
    """
    agents = read_treatments(inputs, "dataset").group_by("condition").agg(pl.col("agent").str.join("\0"))
    drugs = pl.coalesce("agent", pl.col("condition").str.replace_all(DOSE_IN_NAME, ""))
    rows = units.join(agents, "condition", how="left", maintain_order="left").with_columns(drugs=drugs)
    for key in (["drugs"], ["cell_line", "drugs"]):
        if (n_clusters := rows.n_unique(key)) >= FEWEST_CLUSTERS:
            results.note(
                "sets of conditions with the same drugs, each left out as a whole in the cross-validation",
                n_clusters * (n_clusters < len(rows)),
            )
            return codes(rows, *key)
    if rows.n_unique("drugs") < rows.height:
        results.note(
            f"with under {FEWEST_CLUSTERS} drugs, Q2 says how well another dose is predicted, and not another drug"
        )
    return np.arange(rows.height)


def cue_doses(rows: pl.DataFrame, treatments: pl.DataFrame) -> tuple[list[str], Floats]:
    """The agents, sorted, and their doses in each of `rows` (`condition`, `time_min`): (agents, rows).

    A dose is a share of the agent's largest, 1 where none is stated, and 0 where the agent does not act.
    """
    agents = treatments["agent"].unique().sort()
    time = pl.col("time_min")
    acting = (
        rows.select("condition", "time_min")
        .with_row_index()
        .join(treatments.with_columns(share=pl.col("dose") / pl.col("dose").max().over("agent")), "condition")
        .filter(
            (time >= pl.col("start_min")).fill_null(True),
            (time < pl.col("end_min")).fill_null(True),
        )
    )
    doses = np.zeros((len(agents), rows.height))
    places = acting["agent"].cast(pl.Enum(agents)).to_physical().to_numpy(), acting["index"].to_numpy()
    doses[places] = acting["share"].fill_null(1).to_numpy()
    return agents.to_list(), doses


def time_steps(rows: pl.DataFrame, treatments: pl.DataFrame, control: str | None) -> pl.DataFrame:
    """Consecutive observations of each series: `before`, `after`, `minutes`, `condition`, and the middle `time_min`.

    A stimulus is often measured once at the start for all its series. So a series that lacks its cell line's first
    time starts from the condition there that has most of its agents and no other, or else from the control.
    """
    timed = rows.with_row_index("after").drop_nulls("time_min")
    series = timed.with_columns(before=pl.col("after").shift().over("cell_line", "condition"))
    agents: dict[str, set[tuple[str, float | None]]] = {}
    for condition, agent, dose in treatments.select("condition", "agent", "dose").rows():
        agents.setdefault(condition, set()).add((agent, dose))
    starts = timed.filter(pl.col("time_min") == pl.col("time_min").min().over("cell_line"))
    borrowed = {}
    late = series.filter(pl.col("before").is_null()).join(starts, "after", how="anti")
    for after, cell_line, condition in late.select("after", "cell_line", "condition").rows():
        fitting = [
            (len(agents.get(other, ())), other == control, -index)
            for index, other in starts.filter(pl.col("cell_line").eq_missing(cell_line))
            .select("after", "condition")
            .rows()
            if other == control or agents.get(other, set()) < agents.get(condition, set())
        ]
        if fitting:
            borrowed[after] = -max(fitting)[2]
    start = pl.col("after").replace_strict(borrowed, default=None, return_dtype=pl.UInt32)
    steps = series.with_columns(pl.col("before").fill_null(start)).drop_nulls("before")
    began = rows["time_min"].gather(steps["before"])
    return steps.select(
        pl.col("before", "after").cast(pl.Int64),
        "condition",
        minutes=pl.col("time_min") - began,
        time_min=(pl.col("time_min") + began) / 2,
    )
