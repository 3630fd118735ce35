"""FragPipe's combined and DIA site tables, and TMT-Integrator's single-site and multi-site tables."""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.tasks.core.cells import loose_numbers
from phosflow.tasks.core.identifiers import organism_in
from phosflow.tasks.ingest.readers.grid import Grid, vendor_header
from phosflow.tasks.ingest.readers.measurements import is_annotation
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named, wrong_file
from phosflow.tasks.ingest.readers.vendors.site_table import (
    LARGEST_LOG2,
    SiteTable,
    assume_linear,
    options,
    places_in,
    run_names,
)


def _rows(grid: Grid, parsed: Parsed) -> pl.DataFrame:
    """`Index` is the protein, for a multi-site row four numbers, and the localised sites."""
    index, entry = grid.text("index"), grid.text("protein")
    parsed.organism = organism_in(entry)
    protein = entry.fill_null(grid.text("protein_id", "proteinid")).fill_null(index.str.extract(r"^(.+?)_"))
    places = places_in(index.str.extract(r"_((?:[STY]\d+)+)$"))
    return pl.DataFrame({"id": protein, "gene": grid.text("gene"), "places": places})


def _samples_after(grid: Grid, last: int) -> dict[int, str]:
    """Take the sample columns, which only their position tells apart from the other columns of numbers."""
    if grid.names.index("index") > last:
        raise InputError("The columns are not in FragPipe's order.", "Use the file as it was written.", grid.header_row)
    columns = {index: grid.headings[index] for index in grid.free() if index > last and not is_annotation(grid, index)}
    grid.taken.update(columns)
    return columns


def read_combined(grid: Grid, parsed: Parsed) -> None:
    rows = _rows(grid, parsed).with_columns(probability=grid.numbers("best_localization_probability"))
    max_lfq = grid.take_matching(r"(.+) MaxLFQ Intensity")
    found = max_lfq if options(grid).quantity == "maxlfq" else grid.take_matching(r"(.+) Intensity")
    SiteTable(grid, parsed, rows).read({index: match[1] for index, match in found.items()})
    assume_linear(parsed)


def read_tmt(grid: Grid, parsed: Parsed) -> None:
    """The file does not record whether it holds logarithms. Intensities show it by their size, but ratios only if some
    are negative.
    """
    rows, reference = _rows(grid, parsed), grid.require("referenceintensity")
    columns = _samples_after(grid, reference)
    values = pl.concat([loose_numbers(grid.cells[str(index)]) for index in (*columns, reference)])
    is_small = not (values > LARGEST_LOG2).any()
    if parsed.scale is None and is_small and ((values < 0).any() or (values > 5).all()):
        parsed.scale = "log2"
        parsed.results.note("no scale is stated; the values were taken as TMT-Integrator's log2")
    SiteTable(grid, parsed, rows).read(columns)
    assume_linear(parsed)


def read_dia(grid: Grid, parsed: Parsed) -> None:
    """The samples follow the columns on the best precursor, and are headed by their raw files."""
    last = max(index for index, name in enumerate(grid.names) if name.startswith("best_"))
    rows = _rows(grid, parsed).with_columns(probability=grid.numbers("best_localization"))
    columns = _samples_after(grid, last)
    SiteTable(grid, parsed, rows).read(run_names(columns))
    assume_linear(parsed)


REMEDY = "Use combined_site_STY_79.9663.tsv, or TMT-Integrator's single-site or multi-site table."
KEYS = keys_named("index", "gene", "protein", ("protein_id", "proteinid"))
LAYOUTS = (
    Layout(
        "fragpipe",
        vendor_header("index", "best_localization_probability"),
        read_combined,
        KEYS + keys_named("best_localization_probability"),
    ),
    Layout(
        "fragpipe_dia", vendor_header("index", "best_localization"), read_dia, KEYS + keys_named("best_localization")
    ),
    Layout(
        "tmt_integrator",
        vendor_header("index", "referenceintensity"),
        read_tmt,
        KEYS + keys_named("referenceintensity"),
    ),
    wrong_file(vendor_header("protein_id", "entry_name"), "FragPipe's table of proteins or peptides", REMEDY),
)
