"""The experiment behind a dataset's files, as far as they show it."""

from dataclasses import dataclass
from itertools import combinations

import polars as pl

from phosflow.schemas.errors import PhosflowError
from phosflow.schemas.inputs import MEASUREMENTS, SAMPLE_COVARIATES, SAMPLES, VIABILITY
from phosflow.tasks.commands.drafting.recognition import Recognised
from phosflow.tasks.commands.drafting.sample_names import guess_design
from phosflow.tasks.core.results import conform
from phosflow.tasks.core.text import as_table
from phosflow.tasks.core.units import DOSE_IN_NAME, plain
from phosflow.tasks.ingest.readers.sample_sheets import FACTOR
from phosflow.tasks.prepare.controls import likely_control
from phosflow.tasks.prepare.covariates import as_columns
from phosflow.tasks.prepare.design import OBSERVATION, with_names

BRIDGE_WORDS = r"(?i)(^|[^a-z])(pool(ed)?|ref(erence)?|bridge|mix|gis|irs)($|[^a-z])"
FEWEST_IN_COHORT, MOST_LEVELS, MOST_ROWS = 12, 6, 24


@dataclass(frozen=True)
class GuessedDesign:
    samples: pl.DataFrame
    """The measured samples, with `series` and `label`, and without the bridge channels."""
    columns: dict[str, pl.Series]
    """Their other columns, as text."""
    sheet: pl.DataFrame | None
    """The sample sheet to write, if it was guessed."""
    control: str | None
    control_reason: str
    reference: list[str]
    are_ratios: bool

    @property
    def is_cohort(self) -> bool:
        return _is_cohort(self.samples)

    @property
    def factors(self) -> tuple[str, str] | None:
        """Two columns whose levels come in every combination."""
        columns = {name: self.samples[name] for name in ("cell_line", "condition")}
        columns = {name: cells for name, cells in self.columns.items() if FACTOR.fullmatch(plain(name))} | columns
        usable = {
            name: cells
            for name, cells in columns.items()
            if not cells.has_nulls() and 1 < cells.n_unique() <= MOST_LEVELS
        }
        for first, second in combinations(usable, 2):
            cells = pl.DataFrame({"first": usable[first], "second": usable[second]})
            if cells.height > cells.n_unique() == usable[first].n_unique() * usable[second].n_unique():
                return first, second
        return None

    def __str__(self) -> str:
        """A row for each group. The headings of guessed columns end in a question mark."""
        samples = self.samples.with_columns(
            cells.alias(name) for name, cells in self.columns.items() if name == "dose_um"
        )
        if self.is_cohort:
            return f"A cohort of {samples.height} samples, each its own condition.\n"
        key = [name for name in (*OBSERVATION, "dose_um") if name in samples and samples[name].count()]
        counts = {"samples": pl.len()} | {
            f"{name}{ending}": pl.col(name).n_unique()
            for name, ending in (("block", "s"), ("batch", "es"))
            if samples[name].count()
        }
        groups = samples.group_by(key, maintain_order=True).agg(**counts)
        groups = groups.with_columns(
            role=pl.when(pl.col("condition").eq_missing(self.control)).then(pl.lit("control?")).otherwise(pl.lit(""))
        )
        headings = [name + "?" * (name in key and self.sheet is not None) for name in groups.columns]
        more = f"and {groups.height - MOST_ROWS} more groups\n" * (groups.height > MOST_ROWS)
        return as_table(headings, groups.head(MOST_ROWS).rows()) + more


def _is_cohort(samples: pl.DataFrame) -> bool:
    """Whether there are many samples, of which none is a replicate, a later time or another dose of another."""
    is_apart = samples["series"].n_unique() == samples.height and (samples["condition"] == samples["sample"]).all()
    return is_apart and samples.height >= FEWEST_IN_COHORT and not samples["condition"].str.contains(DOSE_IN_NAME).any()


def _guessed_sheet(measured: pl.DataFrame) -> pl.DataFrame | None:
    """Guess a sample sheet from the samples' names. Return None if the file carries a design of its own."""
    if (
        not measured.select(pl.col("sample").str.starts_with(pl.col("condition")).all()).item()
        or measured["condition"].n_unique() * measured["batch"].n_unique() < measured.height
    ):
        return None
    guessed = guess_design(measured["condition"].unique(maintain_order=True).to_list())
    sheet = measured.select("sample", "batch", heading="condition").join(
        guessed.rename({"sample": "heading"}), "heading", maintain_order="left"
    )
    if "block" in sheet:
        sheet = sheet.with_columns(block=pl.concat_str("block", "batch", separator=" ", ignore_nulls=True))
    return sheet.select(*guessed.columns, *["batch"] * bool(sheet["batch"].count()))


def _are_ratios(found: Recognised) -> bool:
    """Whether the values lie around 1, or around 0 as logs, without each feature having been centred."""
    cells, value = found.table(MEASUREMENTS).drop_nulls("value"), pl.col("value")
    if (found.parsed.scale or found.options.get("scale")) == "linear":
        cells = cells.filter(value > 0).with_columns(value.log(2))
    by_feature = cells.group_by("feature").agg(
        middle=pl.min_horizontal(value.mean().abs(), value.median().abs()), sd=value.std()
    )
    is_centred = by_feature.select((pl.col("middle") < 0.01 * pl.col("sd")).mean() > 0.5).item()
    return bool(cells.select(value.abs().median() < 1).item()) and not is_centred


def _control(samples: pl.DataFrame, data: dict[str, Recognised]) -> tuple[str | None, str]:
    conditions = samples["condition"].unique(maintain_order=True).to_list()
    if found := likely_control(conditions):
        return found, "from its name"
    if "viability" in data:
        rows = (
            data["viability"].table(VIABILITY).filter(pl.col("viability").is_in([1.0, 100.0]).all().over("condition"))
        )
        if len(whole := set(rows["condition"]) & set(conditions)) == 1:
            return whole.pop(), "because its viability is 100%"
    return None, ""


def guess_experiment(data: dict[str, Recognised]) -> GuessedDesign | None:
    if "measurements" not in data:
        return None
    measured, sheet = data["measurements"].samples.unique("sample", keep="first", maintain_order=True), None
    others = conform(SAMPLE_COVARIATES, [])
    if "samples" in data:
        samples = data["samples"].samples.join(measured, "sample", how="semi", maintain_order="left")
        samples = (
            samples if samples["batch"].count() else samples.update(measured.select("sample", "batch"), on="sample")
        )
        others = data["samples"].table(SAMPLE_COVARIATES)
        if samples.is_empty():
            raise PhosflowError(
                f"{data['samples'].path} names no measured sample, such as {measured['sample'][0]!r}. "
                "Use the same names."
            )
    elif (sheet := _guessed_sheet(measured)) is not None:
        own = [column.name for column in SAMPLES.columns if column.name in sheet]
        samples = conform(SAMPLES, sheet.select(own))
        if sheet.width > len(own):
            others = sheet.drop(own[1:]).cast(pl.String).unpivot(index="sample", variable_name="covariate")
    else:
        samples = measured
    is_bridge = pl.col("condition").str.contains(BRIDGE_WORDS)
    reference = []
    if (
        samples["batch"].n_unique() > 1
        and samples.select(is_bridge.any().over("batch").all() & ~is_bridge.all()).item()
    ):
        reference, samples = (
            samples.filter(is_bridge)["condition"].unique().sort().to_list(),
            samples.filter(~is_bridge),
        )
    samples = with_names(samples)

    (control, reason), are_ratios = _control(samples, data), False
    if not control and not _is_cohort(samples):
        are_ratios = not samples["time_min"].eq(0).any() and _are_ratios(data["measurements"])
        if (
            not are_ratios
            and samples["series"].n_unique() == samples["label"].n_unique()
            and samples["condition"].n_unique() > 1
        ):
            control, reason = samples["condition"][0], "only because it comes first"
    return GuessedDesign(samples, as_columns(others, samples), sheet, control, reason, reference, are_ratios)
