"""The checks of a dataset's files against each other."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from phosflow.schemas.errors import listing, suggest
from phosflow.schemas.inputs import SAMPLES, TREATMENTS, VIABILITY
from phosflow.schemas.ledger import INPUT_NAMES
from phosflow.tasks.ingest.validation.expectations import IS_NULL, Check, between, one_of
from phosflow.tasks.ingest.validation.plates import names_in_maps, plate_checks
from phosflow.tasks.planning.plan import Bundle
from phosflow.tasks.prepare.design import cue_doses, without_vehicles
from phosflow.warehouse.reads import read_frame


@dataclass(frozen=True)
class _Names:
    """The samples or conditions that one file names, with `row` and `column`."""

    file_name: str
    rows: pl.DataFrame

    @property
    def names(self) -> set[str]:
        return set(self.rows["name"])


def dataset_checks(warehouse: Path, bundle: Bundle, versions: dict[str, str]) -> Iterator[Check]:
    """`versions` gives the stored version for each role."""
    files = {versions[role]: source.path.name for role, source in bundle.sources.items()}
    readings = {versions[role]: source.reading_id for role, source in bundle.sources.items()}

    def named(role: str, name_type: str) -> _Names:
        version = versions.get(role, "")
        rows = read_frame(warehouse, INPUT_NAMES, readings.get(version)).filter(name_type=name_type)
        return _Names(files.get(version, ""), rows.rename({"row_number": "row", "column_name": "column"}))

    sheet = named("samples", "sample")
    if "measurements" in versions:
        measured = named("measurements", "sample")
        yield _among(
            "samples_are_in_the_sheet",
            measured,
            sheet,
            "Add it there, or list it in the measurements' `ignore_columns`.",
        )
        unmeasured = _among("samples_are_in_the_data", sheet, measured, "The row is not used.")
        # A cohort's sheet lists more patients than were measured. A typing error leaves a sample over on both sides.
        yield replace(unmeasured, severity="warning") if measured.names <= sheet.names else unmeasured
    if "proteins" in versions:
        yield _among(
            "protein_samples_are_known", named("proteins", "sample"), sheet, "Use the same sample names in both files."
        )

    by_role = {role: named(role, "condition") for role in ("samples", "contrasts", "viability", "treatments")}
    if "measurements" in versions and sheet.names > measured.names:
        used = read_frame(warehouse, SAMPLES, versions["samples"]).filter(pl.col("sample").is_in(measured.names))
        if bundle.control and bundle.control in by_role["samples"].names:
            yield _control_exists(
                bundle.control, set(used["condition"]), sheet.file_name, "measured sample's condition"
            )
    conditions = by_role["samples"].names | by_role["contrasts"].names or by_role["viability"].names
    # Fold changes are already relative to the control, which therefore need not be among them.
    if bundle.control and ("samples" in versions or "contrasts" not in versions):
        known = conditions or set(read_frame(warehouse, VIABILITY, versions.get("viability"))["agent"].drop_nulls())
        known = known | names_in_maps(warehouse, versions)
        yield _control_exists(bundle.control, known, sheet.file_name or by_role["viability"].file_name)
    for role in ("treatments", "viability"):
        if conditions and by_role[role].names:
            yield _conditions_known(role, by_role[role], conditions, bundle.control)
    if "plates" in versions:
        yield from plate_checks(warehouse, versions, files)
    if "samples" in versions and "treatments" in versions:
        samples = read_frame(warehouse, SAMPLES, versions["samples"])
        treatments = without_vehicles(read_frame(warehouse, TREATMENTS, versions["treatments"]), bundle.control)
        yield from _cue_checks(samples, treatments, by_role["treatments"].file_name)


def _control_exists(control: str, known: set[str], file_name: str, what: str = "condition of the dataset") -> Check:
    return Check(
        "control_exists",
        pl.DataFrame({"condition": [control]}),
        "condition",
        one_of(known),
        lambda _: (f"The control {control!r} is not a {what}.", suggest(control, known)),
        file_name=file_name,
    )


def _among(name: str, these: _Names, those: _Names, remedy: str) -> Check:
    unmatched = those.names - these.names
    return Check(
        name,
        these.rows,
        "name",
        one_of(those.names),
        lambda row: (
            f"The sample {row['name']!r} is not in {those.file_name}.",
            f"{suggest(row['name'], unmatched)} Spell it alike in both files." if unmatched else remedy,
        ),
        file_name=these.file_name,
    )


def _conditions_known(role: str, stated: _Names, conditions: set[str], control: str | None) -> Check:
    """A condition that no sample has is an error if some sample's condition lacks a row, since that suggests a typo."""
    without = conditions - stated.names - {control}
    return Check(
        f"{role}_conditions_are_known",
        stated.rows,
        "name",
        one_of(conditions | ({control} if control else set())),
        lambda row: (
            f"No sample or contrast has the condition {row['name']!r}.",
            f"{suggest(row['name'], without)} Correct or remove the row." if without else "The row is not used.",
        ),
        severity="error" if without else "warning",
        file_name=stated.file_name,
    )


def _cue_checks(samples: pl.DataFrame, treatments: pl.DataFrame, file_name: str) -> Iterator[Check]:
    agents, doses = cue_doses(samples, treatments)
    is_acting = doses > 0
    if not agents:
        return
    # A cue and its exact opposite are as hard to tell apart as two that always come together.
    patterns = [(acts ^ acts[0]).tobytes() for acts in is_acting]
    alike: dict[bytes, list[str]] = {}
    for agent, pattern in zip(agents, patterns, strict=True):
        alike.setdefault(pattern, []).append(agent)
    groups = pl.DataFrame({"agents": list(alike.values())})
    yield Check(
        "cues_can_be_told_apart",
        groups.with_columns(n_agents=pl.col("agents").list.len()),
        "n_agents",
        between(1, 1),
        lambda row: (
            (f"The agents {listing(row['agents'])} are always given together, so their effects cannot be told apart."),
            "In a network, an edge from one of them could be from any of them.",
        ),
        severity="warning",
        file_name=file_name,
    )
    if samples["batch"].n_unique() > 1:
        batches = [samples["batch"].filter(acts).unique().to_list() for acts in is_acting]
        yield Check(
            "cues_span_batches",
            pl.DataFrame({"agent": agents, "only_batch": [each[0] if len(each) == 1 else None for each in batches]}),
            "only_batch",
            IS_NULL,
            lambda row: (
                f"The agent {row['agent']!r} was given only in the batch {row['only_batch']!r}.",
                "A network may mistake that batch's effect for the agent's.",
            ),
            severity="warning",
            file_name=file_name,
        )
