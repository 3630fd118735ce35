"""The checks of plates, their maps and their manifest against each other."""

from collections.abc import Iterator
from pathlib import Path

from phosflow.schemas.errors import suggest
from phosflow.schemas.plates import PLATE_MANIFEST, PLATE_MAPS, PLATE_READINGS
from phosflow.tasks.ingest.validation.expectations import Check, one_of
from phosflow.tasks.prepare.wells import plates_with_maps
from phosflow.warehouse.reads import read_frame


def names_in_maps(warehouse: Path, versions: dict[str, str]) -> set[str]:
    """The agents and conditions, any of which may be the dataset's control."""
    maps = read_frame(warehouse, PLATE_MAPS, versions.get("plate_maps"))
    return {*maps["agent"].drop_nulls(), *maps["condition"].drop_nulls()}


def plate_checks(warehouse: Path, versions: dict[str, str], files: dict[str, str]) -> Iterator[Check]:
    """`versions` gives the stored version for each role, and `files` each version's file name."""
    read = read_frame(warehouse, PLATE_READINGS, versions["plates"])["plate"].unique().sort()
    maps = read_frame(warehouse, PLATE_MAPS, versions["plate_maps"])["plate_map"].unique().sort()
    manifest = read_frame(warehouse, PLATE_MANIFEST, versions.get("plate_manifest"))
    file_name = files[versions.get("plate_manifest", versions["plates"])]
    if manifest.height:
        yield Check(
            "plates_are_in_the_manifest",
            read.to_frame(),
            "plate",
            one_of(manifest["plate"]),
            lambda row: (
                f"The plate {row['plate']!r} has readings, but is not in the manifest.",
                f"Add a row for it. {suggest(row['plate'], manifest['plate'])}",
            ),
            file_name=file_name,
        )
        yield Check(
            "listed_plates_were_read",
            manifest,
            "plate",
            one_of(read),
            lambda row: (f"There are no readings of the plate {row['plate']!r}.", "The row is not used."),
            severity="warning",
            file_name=file_name,
        )
    yield Check(
        "plates_have_a_map",
        plates_with_maps(read, maps, manifest),
        "plate_map",
        one_of(maps),
        lambda row: (
            f"The plate {row['plate']!r} has no map: none of `plate_maps` is named {row['plate_map']!r}.",
            f"Name its map in the `plate_manifest`. {suggest(row['plate_map'], maps)}",
        ),
        file_name=file_name,
    )
