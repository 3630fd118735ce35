"""Which drug each sample got, and how much of it."""

import polars as pl

from phosflow.schemas.errors import AnalysisError
from phosflow.schemas.inputs import TREATMENTS
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.core.units import DOSE_IN_NAME, DOSE_WORDS, MICROMOLAR, in_micromolar, plain
from phosflow.tasks.prepare.controls import is_drug
from phosflow.tasks.prepare.covariates import sheet_columns, sheet_numbers
from phosflow.tasks.prepare.design import without_vehicles

UNNAMED_AGENT = "drug"


def doses_in_names(conditions: pl.Series) -> pl.DataFrame:
    """`agent` and `dose_um`, from names such as `MEKi 10 nM`."""
    parts = conditions.str.extract_groups(DOSE_IN_NAME).struct
    amount = parts.field("amount").str.replace(",", ".").cast(pl.Float64)
    agent = conditions.str.replace(DOSE_IN_NAME, " ").str.strip_chars(" _-")
    return pl.DataFrame(
        {"agent": agent.replace("", UNNAMED_AGENT), "dose_um": amount * in_micromolar(parts.field("unit"))}
    )


def _from_treatments(inputs: Inputs, samples: pl.DataFrame, results: Results) -> pl.DataFrame:
    rows = without_vehicles(inputs.table("dataset", TREATMENTS), inputs.control("dataset"))
    # A stimulus that all samples get at one dose is the background of the experiment.
    is_background = (pl.len() >= samples["condition"].n_unique()) & (pl.col("dose").n_unique() == 1)
    rows = rows.filter(~is_background.over("agent"))
    results.note(
        "doses of `treatments` with no unit, taken as micromolar", rows["dose"].count() - rows["dose_um"].count()
    )
    dose = pl.when(pl.len() == 1).then(pl.coalesce("dose_um", "dose").first())
    given = rows.group_by("condition").agg(pl.col("agent").first(), dose_um=dose)
    found = samples.select("condition").join(given, "condition", how="left", maintain_order="left")
    return found.select("agent", dose_um=pl.when(pl.col("agent").is_null()).then(0.0).otherwise("dose_um"))


def _from_sheet(inputs: Inputs, samples: pl.DataFrame, results: Results) -> pl.DataFrame | None:
    columns = {plain(name): (name, cells) for name, cells in sheet_columns(inputs, samples).items()}
    headings = (key for key in columns if key.partition("_")[0] in DOSE_WORDS and "unit" not in key)
    if (heading := next(headings, None)) is None:
        return None
    name, cells = columns[heading]
    amounts, words = sheet_numbers(inputs, name, cells)
    if len(words):
        amounts = amounts.fill_null(doses_in_names(cells)["dose_um"])
    elif units := [columns[key][1] for key in columns if key.endswith(("unit", "units")) and "time" not in key]:
        amounts = pl.select(pl.when(amounts == 0).then(0.0).otherwise(amounts * in_micromolar(units[0]))).to_series()
    elif (factor := MICROMOLAR.get(heading.partition("_")[2] or "um")) is None:
        raise AnalysisError(f"The unit of the sample sheet's column {name!r} is not known. Name it `dose_um`.")
    else:
        results.note(f"the column {name!r} has no unit, and was taken as micromolar", int("_" not in heading))
        amounts = amounts * factor
    named = (columns[key][1] for key in ("agent", "drug", "compound", "inhibitor", "treatment") if key in columns)
    agents = next(named, None)
    if agents is None:
        bare = doses_in_names(samples["condition"])["agent"].str.replace(r"[ _@:-]*[\d.]+$", "")
        is_many = bare.filter(amounts > 0).n_unique() * 2 > samples["condition"].filter(amounts > 0).n_unique()
        agents = pl.Series([UNNAMED_AGENT] * len(bare)) if is_many else bare.replace("", UNNAMED_AGENT)
    return pl.DataFrame({"agent": agents, "dose_um": amounts})


def sample_doses(inputs: Inputs, samples: pl.DataFrame, results: Results) -> pl.DataFrame:
    """`agent` and `dose_um` for each sample: from `treatments`, else the sample sheet, else the condition's name.

    A control has the dose 0. A sample with several drugs, or with no known dose, has none.
    """
    if inputs.has("dataset", "treatments"):
        found = _from_treatments(inputs, samples, results)
    elif (stated := _from_sheet(inputs, samples, results)) is not None:
        found = stated
    else:
        found = doses_in_names(samples["condition"])
    control, dose = inputs.control("dataset"), pl.col("dose_um")
    is_control = dose.is_null() & ~is_drug("condition", control)
    found = found.with_columns(samples["condition"])
    return found.select("agent", dose_um=pl.when(is_control).then(0.0).otherwise(dose.round_sig_figs(12)))
