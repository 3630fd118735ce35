"""The checks of one file."""

from collections.abc import Iterator

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import TREATMENTS, VIABILITY
from phosflow.tasks.core.identifiers import DATE, DATE_REMEDY
from phosflow.tasks.core.results import in_parts
from phosflow.tasks.ingest.readers.parsed import Parsed, Sheet
from phosflow.tasks.ingest.validation.declared import declared_checks, filled_in
from phosflow.tasks.ingest.validation.expectations import Check, Expectation, between, pair, unlike

# The log of 10^19, which no instrument reports.
LARGEST_LOG = {"log2": 63.0, "ln": 44.0, "log10": 19.0}
GROUPING = ("condition", "agent", "agent_2", "cell_line", "batch")
TOTAL = r"(?i)^(?:(?:grand )?totals?|sum|mean|average|median):?(?:_\d+)?$"
SCALES = dict.fromkeys(("measurements", "proteins"), "linear, log2, log10 or ln")
SCALES["viability"] = "fraction, percent, log2 or raw"


def settle_scale(parsed: Parsed) -> None:
    """If the study states no scale, infer it from the values. Raise an error if they do not make it clear."""
    sheet = parsed.sheets[0]
    if parsed.scale or parsed.role not in ("measurements", "proteins", "viability") or not sheet.value:
        return
    low, high = sheet.rows.select(low=pl.min(sheet.value), high=pl.max(sheet.value)).row(0)
    if low is None:
        return
    if parsed.role != "viability":
        scale = "linear" if low >= 0 and high > 1000 else None
    else:
        scale = None if low < 0 else "fraction" if 0.5 <= high <= 1.5 else "percent" if 50 <= high <= 150 else None
    if scale is None:
        raise InputError(
            f"The values run from {low:g} to {high:g}, which does not show what scale they are on.",
            f"State it in the study, as `{parsed.role}: {{path: FILE, scale: SCALE}}`, with {SCALES[parsed.role]}.",
        )
    parsed.scale = scale
    parsed.results.note(f"no scale is stated; values from {low:g} to {high:g} were taken as {scale}")


def file_checks(parsed: Parsed) -> Iterator[Check]:
    for sheet in parsed.sheets:
        yield from declared_checks(sheet)
        if "feature" in sheet.rows.columns and sheet.check_key:
            yield from _feature_checks(sheet)
        if parsed.role not in ("measurements", "proteins"):
            yield from (_spelled_alike(sheet, name) for name in GROUPING if name in sheet.headings)
        if sheet.table == TREATMENTS and {"start_min", "end_min"} <= sheet.headings.keys():
            yield Check(
                "treatments.end_follows_start",
                sheet.rows,
                None,
                pair("a_to_be_greater_than_b", "end_min", "start_min"),
                lambda _: (
                    "The agent's end_min is not after its start_min, so it would never act.",
                    "Make end_min later than start_min.",
                ),
                sheet.headings["end_min"],
            )
    sheet = parsed.sheets[0]
    if sheet.value:
        yield Check(
            f"{sheet.table.name}.has_values",
            sheet.rows.select(n_values=pl.col(sheet.value).count()),
            "n_values",
            between(1, None),
            lambda _: ("The file has no value at all.", "Check that it is the right file."),
        )
    if parsed.role in ("measurements", "proteins"):
        yield from _measurement_checks(sheet, parsed.scale)
    elif sheet.table == VIABILITY:
        yield from _viability_checks(sheet, parsed.scale)


def _spelled_alike(sheet: Sheet, name: str) -> Check:
    """Check that each name has one spelling. Otherwise `Vem` among rows of `vem` would become a second drug."""
    loosely = pl.col(name).str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s|\.$", "")
    spellings = sheet.rows.drop_nulls(name).unique(name, keep="first", maintain_order=True)
    return Check(
        f"{sheet.table.name}.{name}_has_one_spelling",
        spellings.select("row", name, first=pl.col(name).first().over(loosely)),
        None,
        pair("to_be_equal", name, "first"),
        lambda row: (
            f"The {name} {row[name]!r} is also spelled {row['first']!r}.",
            "Use one spelling, or names that differ by more than letter case and spaces.",
        ),
        sheet.headings[name],
    )


def _feature_checks(sheet: Sheet) -> Iterator[Check]:
    yield Check(
        f"{sheet.table.name}.feature_is_no_total",
        sheet.rows,
        "feature",
        unlike(TOTAL),
        lambda row: (f"{row['feature']!r} looks like a summary of the other rows.", "Remove the row, or rename it."),
        sheet.headings.get("feature"),
    )
    features = sheet.rows.select("row", "feature").unique("feature", keep="first", maintain_order=True)
    is_dated = pl.col("feature").str.contains(DATE)
    yield Check(
        f"{sheet.table.name}.feature_is_no_date",
        features,
        "feature",
        unlike(DATE),
        lambda row: (
            f"The feature {row['feature']!r} is a date: a spreadsheet has probably converted a gene symbol.",
            DATE_REMEDY,
        ),
        sheet.headings.get("feature"),
        # A few are genes such as SEPT2, and are kept. If most are dates, the column is no list of features.
        severity="error" if 2 * features.filter(is_dated).height > features.height else "warning",
    )


def _scale_fits(sheet: Sheet, scale: str | None, statistic: str, limits: Expectation, likely: str) -> Check:
    """`statistic` is `high`, `median`, or `fold_range` where many values lie as log intensities do."""
    values, low, high = pl.col(str(sheet.value)), pl.col("low"), pl.col("high")
    middle = values.median() if statistic == "median" else None
    summary = sheet.rows.select(low=values.min(), median=middle, high=values.max(), n=values.count())
    return Check(
        f"{sheet.table.name}.values_fit_scale",
        summary.with_columns(fold_range=pl.when(low > 3, high < 45, pl.col("n") >= 100).then(high / low)),
        statistic,
        limits,
        lambda row: (
            f"Values from {row['low']:g} to {row['high']:g} are unusual on the scale {scale}.",
            f"If they are {likely}, correct `scale` in the study.",
        ),
        severity="warning",
    )


def measured_samples(sheet: Sheet) -> pl.DataFrame:
    """Rows of `MEASURED_SAMPLES`, with each sample's `column` in a wide table."""
    value = pl.col("value")
    columns = [pl.col("column").first()] * ("column" in sheet.rows)
    share = value.count() / sheet.rows["feature"].n_unique()
    return sheet.rows.group_by("sample", maintain_order=True).agg(
        *columns, n_values=value.count(), share_measured=share, median=value.median()
    )


def _summed_up(sheet: Sheet, by: str) -> pl.DataFrame:
    """The first `row` of each feature or sample, and the `n`, `low` and `high` of its values."""
    cells = sheet.rows.select(by, "row", low="value", high="value").with_columns(n=pl.col("low").is_not_null())
    totals = pl.first("row"), pl.sum("n"), pl.min("low"), pl.max("high")
    parts = [part.group_by(by, maintain_order=True).agg(totals) for part in in_parts(cells)]
    return pl.concat(parts).group_by(by, maintain_order=True).agg(totals)


def _measurement_checks(sheet: Sheet, scale: str | None) -> Iterator[Check]:
    prefix = sheet.table.name
    if scale == "linear":
        yield Check(
            f"{prefix}.linear_is_not_negative",
            sheet.rows,
            "value",
            between(0, None),
            lambda row: (
                f"{row['value']:g} is negative, on a linear scale.",
                "If the values are logarithms, state `scale: log2` (or log10, ln). Otherwise empty the cell.",
            ),
            sheet.headings.get("value"),
        )
        yield _scale_fits(sheet, scale, "fold_range", between(5, None), "logarithms")
    elif scale:
        yield _scale_fits(sheet, scale, "high", between(None, LARGEST_LOG[scale]), "intensities, or another logarithm")
    by_feature = _summed_up(sheet, "feature").with_columns(
        spread=pl.when(pl.col("n") > 1).then(pl.col("high") - pl.col("low"))
    )
    yield Check(
        f"{prefix}.feature_varies",
        by_feature,
        "spread",
        between(0, None, strict_min=True),
        lambda row: (f"The feature {row['feature']!r} is constant.", "It cannot show the effect of any treatment."),
        severity="warning",
    )
    by_sample = _summed_up(sheet, "sample").select("sample", share=pl.col("n") / by_feature.height)
    yield Check(
        f"{prefix}.sample_is_mostly_measured",
        by_sample,
        "share",
        between(0.5, None),
        lambda row: (
            f"The sample {row['sample']!r} has values for only {row['share']:.0%} of the features.",
            "Check whether its run failed.",
        ),
        severity="warning",
    )


def _viability_checks(sheet: Sheet, scale: str | None) -> Iterator[Check]:
    has_value = pl.col("viability").is_not_null()
    for name in ("condition",) if "condition" in sheet.headings else ("agent", "dose_um"):
        yield filled_in(sheet, name, has_value)
    if "agent_2" in sheet.headings:
        yield filled_in(sheet, "dose_2_um", has_value & pl.col("agent_2").is_not_null())
    # Subtracting a plate's background can leave a dead well a little below zero, but not far below.
    if scale in ("fraction", "percent"):
        whole = 100 if scale == "percent" else 1
        yield Check(
            "viability.linear_is_not_negative",
            sheet.rows,
            "viability",
            between(-0.25 * whole, None),
            lambda row: (
                f"{row['viability']:g} is far below zero, on the scale {scale}.",
                "If the values are logarithms, state `scale: log2`. Otherwise empty the cell.",
            ),
            sheet.headings["viability"],
        )
    usual = (
        ("fraction", "median", between(None, 3), "percentages or raw signals"),
        ("percent", "high", between(3, None, strict_min=True), "fractions"),
        ("percent", "median", between(None, 300), "raw signals"),
        ("log2", "high", between(None, 10), "percentages or raw signals"),
    )
    yield from (_scale_fits(sheet, *each) for each in usual if each[0] == scale)
