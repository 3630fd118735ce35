"""A matrix that Perseus exported. Its main columns are the samples, and its categorical rows their groups."""

import re

import polars as pl

from phosflow.tasks.core.cells import as_text
from phosflow.tasks.core.units import plain
from phosflow.tasks.ingest.readers.grid import Grid, Header, column_names, vendor_header
from phosflow.tasks.ingest.readers.measurements import read_wide
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named
from phosflow.tasks.ingest.readers.vendors.site_matrix import KEYS, names_sites, site_table
from phosflow.tasks.ingest.readers.vendors.site_table import assume_linear

PROTEIN_NAMES = ("feature", "majority_protein_ids", "protein_ids", "protein_group", "gene_names", "genes", "name")


def _annotation_rows(grid: Grid) -> dict[str, list[str | None]]:
    """Take the rows such as `#!{C:Group}ctl` off the table, and give their cells by name."""
    is_annotation = pl.any_horizontal(pl.col(pl.String).str.starts_with("#!{")).fill_null(False)
    rows = grid.cells.filter(is_annotation).drop("row").cast(pl.String).rows()
    grid.cells = grid.cells.filter(~is_annotation)
    names = (next(cell[3:].partition("}")[0] for cell in row if cell and cell.startswith("#!{")) for row in rows)
    cells = ([re.sub(r"^#!\{.*?\}", "", cell or "") or None for cell in row] for row in rows)
    return dict(zip(names, cells, strict=True))


def read_perseus(grid: Grid, parsed: Parsed) -> None:
    """A column's type is in the row `Type`, or before its heading, as in `N: Position`."""
    annotations = _annotation_rows(grid)
    types = annotations.get("Type") or [None if re.match(r"[CNTM]: ", each) else "E" for each in grid.headings]
    main = [index for index in grid.free() if types[index] == "E"]
    for index, heading in enumerate(grid.headings):
        prefix = r"(?i)^(LFQ intensity|Reporter intensity corrected|Intensity) " if index in main else r"^[CNTM]: "
        grid.headings[index] = re.sub(prefix, "", heading)
    grid.names = column_names(grid.headings, grid.file)
    if parsed.role == "measurements" and names_sites(grid.names):
        grid.taken.update(main)
        site_table(grid, parsed).read({index: grid.headings[index] for index in main})
        assume_linear(parsed)
    else:
        names = grid.require(*PROTEIN_NAMES)
        grid.taken.update(set(grid.free()) - set(main))
        grid.taken.remove(names)
        grid.names[names] = "feature"
        read_wide(grid, parsed)
    groups = {
        name[2:]: [cells[index] for index in main] for name, cells in annotations.items() if name.startswith("C:")
    }
    chosen = next((name for name in groups if plain(name) == "condition"), next(iter(groups), None))
    if chosen:
        design = parsed.sheets[-1]
        design.rows = design.rows.with_columns(
            condition=as_text(pl.Series(groups[chosen])).fill_null(design.rows["sample"])
        )
        parsed.results.note(f"the conditions were taken from the row {chosen!r}")


LAYOUTS = (
    Layout(
        "perseus",
        Header(None, lambda cells: "type_e" in cells, rows_above=-1),
        read_perseus,
        KEYS + keys_named(PROTEIN_NAMES),
    ),
    Layout("perseus", vendor_header("c_amino_acid"), read_perseus),
    Layout("perseus", vendor_header("t_protein_ids"), read_perseus),
)
