"""What each file is: its role in a study, and the options that it is read with."""

import glob
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phosflow.schemas.errors import InputError, PhosflowError, listing
from phosflow.schemas.inputs import FEATURE_SITES, FEATURES, SAMPLES
from phosflow.schemas.plates import NAMED_BY_FILE, PLATE_ROLES
from phosflow.schemas.study import Dataset, InputFile, PriorFile, TableFile
from phosflow.schemas.table import Table
from phosflow.tasks.core.cells import as_text
from phosflow.tasks.core.results import conform
from phosflow.tasks.ingest.plexes import mark_plexes
from phosflow.tasks.ingest.readers import LAYOUTS, read_file
from phosflow.tasks.ingest.readers.formats import load_grid
from phosflow.tasks.ingest.readers.grid import Header
from phosflow.tasks.ingest.readers.measurements import MATRICES
from phosflow.tasks.ingest.readers.parsed import Parsed
from phosflow.tasks.ingest.readers.plates import names_wells
from phosflow.tasks.ingest.readers.sample_sheets import ANY_SHEET, is_design
from phosflow.tasks.ingest.readers.sif import SIF
from phosflow.tasks.ingest.readers.vendors.site_table import LARGEST_LOG2
from phosflow.tasks.ingest.validation.files import settle_scale
from phosflow.tasks.planning.scan import MAX_FILE_BYTES, matching

# A header that fits several roles is taken for the first.
ROLES = ("contrasts", "viability", "samples", "treatments", "measurements", "prior", "sites", "plate_manifest")
LARGEST_PLATE_FILE = 5_000_000
LARGEST_SHEET = 20_000_000
BY_ENDING = {
    **dict.fromkeys((".xml", ".sbml", ".ant", ".antimony"), "ode_model"),
    **dict.fromkeys((".fasta", ".fa", ".faa", ".fas"), "fasta"),
    ".gmt": "gene_sets",
    ".h5ad": "measurements",
}
NO_DATASET = ("prior", "gene_sets", "ode_model")
FEWEST_FOR_SCALE, LARGEST_LOG10 = 100, 13


@dataclass(frozen=True)
class Recognised:
    path: Path
    parsed: Parsed
    options: dict[str, Any] = field(default_factory=dict)
    """The reading options that were guessed."""
    others: tuple[Parsed, ...] = ()
    """The further files of a pattern."""

    def table(self, table: Table) -> pl.DataFrame:
        """The rows that were read, of all its files."""
        parts = [conform(table, [])]
        for each in (self.parsed, *self.others):
            parts += [each.results.tables[table]] if table in each.results.tables else []
            sheets = (sheet.rows for sheet in each.sheets if sheet.table == table and table not in each.results.tables)
            parts += [rows.select(name for name in parts[0].columns if name in rows) for rows in sheets]
        return pl.concat(
            [each.cast({name: parts[0].schema[name] for name in each.columns}) for each in parts], how="diagonal"
        )

    @property
    def samples(self) -> pl.DataFrame:
        return self.table(SAMPLES).drop_nulls(["sample", "condition"])


def _options(role: str) -> InputFile:
    if role in NO_DATASET:
        return PriorFile(path="-") if role == "prior" else InputFile(path="-")
    if role in PLATE_ROLES:
        return TableFile(path="-")
    options: InputFile = getattr(Dataset.model_validate({"measurements": "-", role: "-"}), role)
    return options


def _read_as(content: bytes, role: str, path: Path) -> Parsed:
    return read_file(content, role, _options(role).model_copy(update={"path": path.name}), path.name)


def _as_plates(content: bytes, path: Path) -> Parsed | None:
    """Try the file as a plate map, and then as readings. The map is first, as its doses would pass for readings."""
    for role in reversed(NAMED_BY_FILE):
        with suppress(InputError):
            return _read_as(content, role, path)
    return None


def _as_table(content: bytes, path: Path) -> Parsed:
    layouts = [(layout, each) for each in ROLES for layout in LAYOUTS[each]]
    layouts.sort(key=lambda pair: (pair[0] == SIF, pair[0] == ANY_SHEET, pair[0] in MATRICES))
    grid = load_grid(content, PriorFile(path=path.name), [layout.header for layout, _ in layouts])
    layout, role = next(pair for pair in layouts if pair[0].header == grid.header)
    if layout in MATRICES and ANY_SHEET.header.matches(grid.names) and is_design(grid):
        role = "samples"
    return _read_as(content, role, path)


def _parse(content: bytes, path: Path) -> Parsed:
    """Read a file in the role that fits it. Labelled plate grids are tried before tables, and unlabelled ones after."""
    if role := BY_ENDING.get(Path(path.name.lower().removesuffix(".gz")).suffix):
        return _read_as(content, role, path)
    if len(content) <= LARGEST_PLATE_FILE and names_wells(content) and (plates := _as_plates(content, path)):
        return plates
    try:
        return _as_table(content, path)
    except InputError:
        if plates := _as_plates(content, path):
            return plates
        raise


def recognise(path: Path, role: str | None = None) -> Recognised:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise PhosflowError(f"{path} is past the limit of 4 GB.")
    try:
        parsed = _read_as(path.read_bytes(), role, path) if role else _parse(path.read_bytes(), path)
    except InputError as error:
        place = f", row {error.row}" * bool(error.row) + f", column {error.column!r}" * bool(error.column)
        raise PhosflowError(f"{path}{place}: {error}") from None
    with suppress(InputError):
        settle_scale(parsed)
    if parsed.role in ("measurements", "proteins") and not parsed.scale and (scale := _likely_scale(parsed)):
        return Recognised(path, parsed, {"scale": scale})
    return Recognised(path, parsed)


def _as_one(files: list[Recognised]) -> Recognised:
    """Several files as a pattern that matches them and no other."""
    paths = sorted({each.path.resolve() for each in files})
    if len(paths) == 1:
        return files[0]
    names, role = [path.name for path in paths], files[0].parsed.role
    start = os.path.commonprefix(names)  # noqa: RUF071
    end = os.path.commonprefix([name.removeprefix(start)[::-1] for name in names])[::-1]  # noqa: RUF071
    pattern = paths[0].parent / f"{glob.escape(start)}*{glob.escape(end)}"
    if set(matching(pattern)) != set(paths):
        raise PhosflowError(
            f"No file pattern matches exactly the {role} {listing(names)}. Put them in a folder of their own."
        )
    mark_plexes({each.path.name: each.parsed for each in files})
    return replace(files[0], path=pattern, others=tuple(each.parsed for each in files[1:]))


def _as_sheet_of(path: Path, samples: set[str]) -> Recognised | None:
    """Read a sample sheet whose names stand under a heading of its own, such as `Tumor No.`."""
    any_header = Header(None, lambda cells: sum(map(bool, cells)) > 1)
    with suppress(InputError):
        grid = load_grid(content := path.read_bytes(), TableFile(path=path.name), [any_header])
        counts = [len(samples & set(as_text(grid.cells[str(index)]))) for index in range(len(grid.headings))]
        if 2 * max(counts) > len(samples):
            options = {"columns": {"sample": grid.headings[counts.index(max(counts))]}}
            return Recognised(path, read_file(content, "samples", TableFile(path=path.name, **options)), options)
    return None


def _likely_scale(parsed: Parsed) -> str | None:
    """Logs lie evenly about their middle and under 64. Intensities and ratios are positive, with a long tail."""
    values = parsed.sheets[0].rows["value"].drop_nulls().to_numpy()
    if len(values) < FEWEST_FOR_SCALE:
        return None
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.99])
    if values.min() < 0:
        return "log2"
    if values.max() > LARGEST_LOG2 or high - middle > 3 * (middle - low) or 0.5 < middle < 2:
        return "linear"
    return "log2" if high > LARGEST_LOG10 else None


def _share_with_sites(parsed: Parsed) -> float:
    sites, features = (parsed.results.tables.get(table) for table in (FEATURE_SITES, FEATURES))
    return 0.0 if sites is None or features is None else sites["feature"].n_unique() / features.height


def _sort_measurements(files: list[Recognised]) -> list[Recognised]:
    """Beside tables of sites, a table that names none holds the proteins."""
    tables = [each for each in files if each.parsed.role == "measurements"]
    has_sites = [_share_with_sites(each.parsed) > 0.5 for each in tables]
    if not any(has_sites):
        has_sites = [not re.search(r"(?i)(?<!phospho)prote(in|om)|total", each.path.name) for each in tables]
    proteins = [each.path for each, is_site in zip(tables, has_sites, strict=True) if any(has_sites) and not is_site]
    return [recognise(each.path, "proteins") if each.path in proteins else each for each in files]


def recognise_all(paths: list[Path]) -> list[Recognised]:
    """Recognise each file. One that stays unclear is tried again as a sample sheet for the measured samples."""
    files, refused = {}, {}
    # Windows' shells leave patterns to the program.
    expanded = [each for given in paths for each in ([] if given.exists() else matching(given)) or [given]]
    for path in dict.fromkeys(expanded):
        try:
            files[path] = recognise(path)
        except PhosflowError as error:
            refused[path] = error
    tables = [each for each in files.values() if each.parsed.role == "measurements"]
    largest = max(tables, key=lambda each: each.parsed.sheets[0].rows.height, default=None)
    names = set(largest.samples["sample"]) if largest else set()
    unsure = [each.path for each in files.values() if each.parsed.role in ("measurements", "samples")]
    for path in (*refused, *unsure):
        is_clear = path in files and (files[path] is largest or bool(names & set(files[path].samples["sample"])))
        if not is_clear and path.stat().st_size < LARGEST_SHEET and (sheet := _as_sheet_of(path, names)):
            files[path] = sheet
        elif path in refused:
            raise refused[path]
    return _sort_measurements(list(files.values()))


def dataset_files(files: list[Recognised]) -> dict[str, Recognised]:
    """The one entry of each role of a dataset. Several plexes, plates or maps become a pattern."""
    data = {}
    for role in dict.fromkeys(each.parsed.role for each in files if each.parsed.role not in NO_DATASET):
        own = sorted((each for each in files if each.parsed.role == role), key=lambda each: each.path)
        if len(own) > 1 and role not in (*NAMED_BY_FILE, "measurements", "proteins"):
            raise PhosflowError(
                f"{own[0].path} and {own[1].path} are both {role}. "
                "Draft with one, then add the other as a dataset of its own or through a pattern."
            )
        data[role] = _as_one(own)
    if data.keys() & set(PLATE_ROLES) and not data.keys() >= set(NAMED_BY_FILE):
        raise PhosflowError(
            f"The files hold only {listing(data)}. Plates need both their readings and a map of the wells."
        )
    if data and not data.keys() & {"measurements", "contrasts", "viability", "plates"}:
        raise PhosflowError(f"The files hold only {listing(data)}. Add the measurements, contrasts or viability.")
    return data
