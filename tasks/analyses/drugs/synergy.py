"""`kind: synergy`."""

import polars as pl

from phosflow.models.drugs.synergy import excess
from phosflow.schemas.analyses.drugs.synergy import SYNERGY_SCORES, SYNERGY_WELLS, Synergy
from phosflow.schemas.errors import AnalysisError
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import read_treatments
from phosflow.tasks.prepare.viability import read_viability, single_agents

PAIR = ["cell_line", "agent", "agent_2"]
DOSES = ["dose_um", "dose_2_um"]
FRACTIONS = ["viability", "alone", "alone_2"]


def run(parameters: Synergy, inputs: Inputs) -> Results:
    results = Results()
    rows = read_viability(inputs, "dataset", results, parameters.hours)
    if not rows["agent"].count():
        rows = _with_treatments(rows, read_treatments(inputs, "dataset"), results)
    wells = _combinations(rows.filter("is_acting", "is_acting_2"))
    if wells.is_empty():
        raise AnalysisError(
            "No viability was measured with two drugs. Give it the columns `agent_2` and `dose_2_um`, "
            "or conditions to which `treatments` gives two agents."
        )
    singles = single_agents(rows)
    wells = wells.with_columns(
        alone=_alone(wells.select("cell_line", "agent", "dose_um", partner="agent_2"), singles),
        alone_2=_alone(wells.select("cell_line", agent="agent_2", dose_um="dose_2_um", partner="agent"), singles),
    )
    lacks_single = pl.col("alone").is_null() | pl.col("alone_2").is_null()
    unscored = wells.filter(lacks_single).select(pl.format("{} + {}", "agent", "agent_2")).to_series()
    results.note_each("combinations without each drug alone at the same dose, left out", unscored)
    if (wells := wells.filter(~lacks_single)).is_empty():
        raise AnalysisError("No combination has both of its drugs alone at the same doses. Add those wells.")
    if parameters.clip:
        n_outside = wells.select(pl.sum_horizontal(~pl.col(FRACTIONS).is_between(0, 1)).gt(0).sum()).item()
        results.note("combinations with a viability below 0 or above 1, clipped (see `clip`)", n_outside)
        wells = wells.with_columns(pl.col(FRACTIONS).clip(0, 1))

    found = excess(*(wells[name].to_numpy() for name in FRACTIONS))
    wells = wells.with_columns(bliss_excess=found.bliss, hsa_excess=found.highest_single_agent)
    bliss, hsa = pl.col("bliss_excess"), pl.col("hsa_excess")
    scores = wells.group_by(PAIR, maintain_order=True).agg(
        bliss.mean(),
        hsa.mean(),
        n_wells=pl.len(),
        bliss_synergy_sum=bliss.clip(0).sum(),
        bliss_antagonism_sum=(-bliss).clip(0).sum(),
        max_bliss_excess=bliss.max(),
        max_hsa_excess=hsa.max(),
    )
    results.add(SYNERGY_WELLS, wells)
    results.add(SYNERGY_SCORES, scores)
    return results


def _with_treatments(rows: pl.DataFrame, treatments: pl.DataFrame, results: Results) -> pl.DataFrame:
    """Give rows that name only a condition its drugs."""
    given = treatments.group_by("condition").agg("agent", "dose")
    n_agents = pl.col("agent").list.len()
    results.note_each("conditions with over two agents, left out", given.filter(n_agents > 2)["condition"].sort())
    drugs = given.filter(n_agents <= 2).select(
        "condition",
        agent=pl.col("agent").list.first(),
        dose_um=pl.col("dose").list.first(),
        agent_2=pl.col("agent").list.get(1, null_on_oob=True),
        dose_2_um=pl.col("dose").list.get(1, null_on_oob=True),
        is_acting=True,
        is_acting_2=n_agents == 2,
    )
    return rows.select("plate", "condition", "cell_line", "viability").join(drugs, "condition", maintain_order="left")


def _combinations(rows: pl.DataFrame) -> pl.DataFrame:
    """The mean of each pair of doses. A pair that is written both ways round is put in alphabetical order."""
    first, second = pl.col("agent"), pl.col("agent_2")
    is_reversed = (first > second) & (first < second).any().over(
        pl.min_horizontal(first, second), pl.max_horizontal(first, second)
    )
    swapped = {"agent": "agent_2", "agent_2": "agent", "dose_um": "dose_2_um", "dose_2_um": "dose_um"}
    rows = rows.with_columns(pl.when(is_reversed).then(new).otherwise(old).alias(old) for old, new in swapped.items())
    means = rows.group_by(*PAIR, *DOSES).agg(pl.col("viability").mean(), n_replicates=pl.len())
    return means.sort(*PAIR, *DOSES)


def _alone(wanted: pl.DataFrame, singles: pl.DataFrame) -> pl.Series:
    """Each drug's viability by itself: at the edge of the same matrix, else wherever it was measured."""
    dose = pl.col("dose_um").round_sig_figs(6)
    wanted, singles = wanted.with_columns(dose), singles.with_columns(dose)
    anywhere = ["cell_line", "agent", "dose_um"]
    for name, key in (("own", [*anywhere, "partner"]), ("any", anywhere)):
        means = singles.group_by(key).agg(pl.col("viability").mean().alias(name))
        wanted = wanted.join(means, key, how="left", nulls_equal=True, maintain_order="left")
    return wanted["own"].fill_null(wanted["any"])
