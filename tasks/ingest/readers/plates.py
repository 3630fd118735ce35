"""Plate readings and plate maps, as grids or as tables with a column `well`; and the manifest that joins them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from phosflow.schemas.analysis import one_spelling
from phosflow.schemas.errors import InputError, listing
from phosflow.schemas.plates import PLATE_MANIFEST, PLATE_MAPS, PLATE_READINGS, WELL_CONTENT
from phosflow.schemas.study import TableFile
from phosflow.schemas.table import Table
from phosflow.tasks.core.cells import as_numbers, as_text
from phosflow.tasks.core.units import DOSE_WORDS, TIME_WORDS, plain
from phosflow.tasks.ingest.readers import sheets as tables
from phosflow.tasks.ingest.readers.formats import load_grid, unzipped
from phosflow.tasks.ingest.readers.grid import Grid, Header, column_names
from phosflow.tasks.ingest.readers.meaning import (
    convert_units,
    design_of,
    refuse_by_name,
    refuse_unread,
    with_unit_aliases,
)
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, Sheet, keys_of, read_sheet, refuse_lookalikes
from phosflow.tasks.ingest.readers.plate_grids import (
    LABEL_REMEDY,
    MAX_COLUMNS,
    ROW_NAMES,
    Block,
    Rows,
    block_at,
    labelled_blocks,
    load_sheets,
    reading_blocks,
)
from phosflow.tasks.prepare.controls import DOSE_OF, is_drug
from phosflow.tasks.prepare.wells import map_name

ALIASES = tables.ALIASES | {
    "signal": ("value", "readout", "reading", "readoutvalue"),
    "background": ("backgroundvalue",),
    "plate_map": ("template", "map", "layout"),
    "agent": ("drug", "compound", "gnumber"),
    "agent_2": ("drug_2", "compound_2", "gnumber_2"),
    "dose_um": ("concentration", "concentration_um", "dose"),
    "dose_2_um": ("concentration_2", "concentration_2_um", "dose_2"),
}
ATTRIBUTES = {name: column.name for column in WELL_CONTENT for name in (column.name, *ALIASES.get(column.name, ()))}
KEYS = {"plates": keys_of(PLATE_READINGS, ALIASES), "plate_maps": keys_of(PLATE_MAPS, ALIASES)}
WELLS = [f"{row}{column}" for row in ROW_NAMES for column in range(1, MAX_COLUMNS + 1)]
WELL_PARTS = (("wellrow", "wellcolumn"), ("well_row", "well_column"), ("row", "column"), ("row", "col"))


def _is_well_table(cells: Sequence[str]) -> bool:
    has_wells = "well" in cells or any(set(parts) <= set(cells) for parts in WELL_PARTS)
    return has_wells and not any(cell.isdecimal() for cell in cells)


WELL_TABLE = Header("`well`, or `WellRow` and `WellColumn`", _is_well_table)


def _has_well_column(sheets: dict[str, Rows], file: TableFile) -> bool:
    return any(WELL_TABLE.matches(column_names(row, file)) for cells in sheets.values() for row in cells[:100])


def names_wells(content: bytes) -> bool:
    """Whether a file has a grid with a plate's labels, or a column `well` and none for samples or viability."""
    file = TableFile(path="-")
    with suppress(InputError):
        sheets = load_sheets(unzipped(content), file)
        if not _has_well_column(sheets, file):
            return any(block for rows in sheets.values() for block in labelled_blocks(rows))
        return not any({"sample", "viability"} & set(map(plain, row)) for rows in sheets.values() for row in rows[:100])
    return False


def read_plate_file(content: bytes, role: str, file: TableFile, file_name: str) -> Parsed:
    content, name = unzipped(content), pl.select(map_name(pl.lit(one_spelling(file_name)))).item()
    sheets = {} if content.startswith(b"PAR1") else load_sheets(content, file)
    is_table = not sheets or _has_well_column(sheets, file)
    parsed = Parsed(role, "table" if is_table else "grid", None)
    if is_table:
        grid = load_grid(content, file, [WELL_TABLE])
        grid.check_options()
        sheet = _well_table(grid, PLATE_READINGS if role == "plates" else PLATE_MAPS, name)
        parsed.results.note_each("columns not used", grid.unused())
    elif role == "plates":
        sheet = _readings(sheets, file, name, parsed)
    else:
        sheet = _map(sheets, file, name, parsed)
    if role == "plate_maps":
        _check_map(sheet)
    parsed.sheets.append(sheet)
    return parsed


def _well_table(grid: Grid, table: Table, name: str) -> Sheet:
    """Read a table with a row for each well. If no column names the plate or the map, the file's name does."""
    owner = table.columns[0]
    lenient = replace(table, columns=(replace(owner, optional=True), *table.columns[1:]))
    aliases = ALIASES | {"plate_map": (*ALIASES["plate_map"], "plate", *ALIASES["plate"])}
    if not grid.has("well"):
        row, column = map(grid.require, next(parts for parts in WELL_PARTS if set(parts) <= set(grid.names)))
        wells = as_text(grid.cells[str(row)]) + as_text(grid.cells[str(column)]).str.strip_suffix(".0")
        grid.cells, grid.names[row] = grid.cells.with_columns(wells), "well"
        grid.taken.remove(row)
    sheet = read_sheet(grid, lenient, with_unit_aliases(grid, aliases), "signal" if table == PLATE_READINGS else None)
    convert_units(grid, sheet)
    refuse_lookalikes(grid, sheet, {"dose_um": DOSE_WORDS, "dose_2_um": DOSE_WORDS})
    if table == PLATE_MAPS:
        refuse_unread(grid, design_of(sheet, "well"))
    for index in grid.free():
        if grid.names[index].partition("_")[0] in TIME_WORDS[2:] and grid.cells[str(index)].n_unique() > 1:
            remedy = "Give each plate's `hours` in the `plate_manifest`, and list this column in `ignore_columns`."
            raise InputError(
                "The wells were treated for different times.", remedy, grid.header_row, grid.headings[index]
            )
    well = pl.col("well").str.to_uppercase().str.replace(r"^([A-Z]+)[\s:-]*0*", "${1}")
    for row, text in sheet.rows.filter(~well.is_in(WELLS)).select("row", "well").iter_rows():
        raise InputError(f"{text!r:.40} is not a well.", "Write wells like A1 or P24.", row, sheet.headings["well"])
    rows = sheet.rows.with_columns(well)
    if owner.name not in sheet.headings:
        rows = rows.with_columns(pl.lit(name).alias(owner.name))
    return replace(sheet, table=table, rows=rows, names=())


def _frame(cells: list[tuple[str, str, int]]) -> pl.DataFrame:
    return pl.DataFrame(cells, {"well": pl.String, "cell": pl.String, "row": pl.Int64}, orient="row")


def _numbers(cells: pl.DataFrame, file: TableFile, what: str) -> pl.Series:
    """`cells` has `cell`, `row`, and `place`, which says in words where it is."""
    read = as_numbers(cells["row"], [cells["cell"]], [what], file.decimal)
    for place, text, row in cells.filter(read["text"].is_not_null()).select("place", "cell", "row").iter_rows():
        raise InputError(
            f"The {what} of {place} is {text!r:.40}, which is not a number.", "Correct or empty the cell.", row
        )
    return read["value"]


def _stated(rows: Rows, *headings: str) -> str | None:
    """The last value under one of these headings, or beside it where the line holds nothing else."""
    for index in reversed(range(len(rows))):
        filled = [cell for cell in rows[index] if cell]
        for place, cell in enumerate(rows[index]):
            heading, _, rest = cell.partition(":")
            if plain(heading) in headings:
                if rest.strip() or (len(filled) == 2 and cell == filled[0]):
                    return rest.strip() or filled[1]
                below = rows[index + 1][place : place + 1] if index + 1 < len(rows) else []
                return below[0] if any(below) else None
    return None


def _readings(sheets: dict[str, Rows], file: TableFile, file_name: str, parsed: Parsed) -> Sheet:
    plates: dict[str, pl.DataFrame] = {}
    without_grid = []
    for sheet, rows in sheets.items():
        blocks = reading_blocks(rows)
        without_grid += [sheet] * (not blocks)
        for block, start in zip(blocks, [0, *(each.end_row for each in blocks)], strict=False):
            above = rows[start : block.first_row]
            own = block.corner if len(blocks) > 1 else ""
            named = "" if len(sheets) == 1 and re.fullmatch(r"[^\W\d]+ ?1", sheet) else sheet
            plate = one_spelling(_stated(above, *ALIASES["plate"]) or own or named or file_name)
            if plate in plates:
                raise InputError(
                    f"A second grid belongs to the plate {plate!r}.",
                    "Keep one reading of a plate. Name each plate in a line `Barcode: NAME` above its grid.",
                    block.first_row + 1,
                )
            has_background = any(plain(row[0]) == "background_information" for row in above if row)
            background = _stated(above, "signal") if has_background else None
            plates[plate] = _frame(block.cells).with_columns(
                plate=pl.lit(plate), background=pl.lit(background, pl.String)
            )
    if not plates:
        raise InputError("No plate was found.", f"{LABEL_REMEDY} Or give a table of `plate`, `well` and `signal`.")
    parsed.results.note_each("sheets without a plate, not used", without_grid)
    cells = pl.concat(plates.values()).with_columns(place=pl.format("{} on {}", "well", "plate"))
    backgrounds = cells.select("row", cell="background", place="plate")
    values = {"signal": _numbers(cells, file, "signal"), "background": _numbers(backgrounds, file, "background")}
    headings = {name: name for name in values}
    return Sheet(PLATE_READINGS, cells.select("row", "plate", "well", **values), headings, "signal")


def _attributes(sheets: dict[str, Rows], file: TableFile, parsed: Parsed) -> dict[str, Block]:
    """Find the grid of each attribute. It is named by its corner cell, or else by the line above it or its sheet."""
    found: dict[str, Block] = {}
    unused = []
    ignored = {plain(name) for name in file.ignore_columns}
    for sheet, rows in sheets.items():
        blocks: list[Block | None] = [*labelled_blocks(rows)]
        for block in blocks or [None]:
            titles = [sheet]
            if block:
                above = next((row for row in reversed(rows[: block.first_row]) if any(row)), [])
                line = [cell for cell in above if cell]
                titles = [title for title in (block.corner, *(line if len(line) == 1 else ()), sheet) if title]
            names = column_names(titles, file)
            attribute = next((ATTRIBUTES[name] for name in names if name in ATTRIBUTES), None)
            if ignored & set(map(plain, titles)):
                continue
            for title, name in zip(titles, names, strict=True):
                if attribute is None:
                    refuse_by_name(title)
                if name not in ATTRIBUTES and name.partition("_")[0] in DOSE_WORDS:
                    remedy = "Give doses in micromolar, as `dose_um`. Or list it in `ignore_columns`."
                    raise InputError(f"The grid {title!r} looks like doses, in an unknown unit.", remedy)
            if attribute is None:
                unused += titles[:1]
            elif attribute in found:
                raise InputError(f"Two grids hold the {attribute}.", "Give each map a file of its own.")
            else:
                found[attribute] = block or block_at(rows, 0, len(rows))
    parsed.results.note_each("grids and sheets not used", unused)
    return found


def _map(sheets: dict[str, Rows], file: TableFile, file_name: str, parsed: Parsed) -> Sheet:
    grids = {name: _frame(block.cells) for name, block in _attributes(sheets, file, parsed).items()}
    rows = pl.concat([_frame([]), *grids.values()]).unique("well", keep="first", maintain_order=True).drop("cell")
    for name, cells in grids.items():
        is_dose = name in DOSE_OF.values()
        values = (
            _numbers(cells.with_columns(place="well"), file, name) if is_dose else as_text(cells["cell"], optional=True)
        )
        rows = rows.join(cells.select("well", values.alias(name)), "well", how="left", maintain_order="left")
    return Sheet(PLATE_MAPS, rows.with_columns(plate_map=pl.lit(file_name)), {name: name for name in grids})


def _check_map(sheet: Sheet) -> None:
    """Grids that were shifted against each other show as doses without a drug, and drugs without a dose."""
    if not {"agent", "condition"} & sheet.headings.keys() or sheet.rows.is_empty():
        raise InputError(
            "The map does not say what the wells hold.",
            f"Name a grid's corner cell, its sheet or a column `agent` or `condition`. {LABEL_REMEDY}",
        )
    for agent, dose in DOSE_OF.items():
        if dose in sheet.headings:
            rows = (
                sheet.rows if agent in sheet.headings else sheet.rows.with_columns(pl.lit(None, pl.String).alias(agent))
            )
            is_text = pl.col(f"{dose}_text").is_not_null() if f"{dose}_text" in rows.columns else pl.lit(False)
            faults = {
                f"a {dose} and no {agent}": pl.col(agent).is_null() & (pl.col(dose) > 0),
                f"an {agent} and no {dose}": is_drug(agent, None) & pl.col(dose).is_null() & ~is_text,
            }
            for fault, is_faulty in faults.items():
                if (wells := rows.filter(is_faulty)).height:
                    remedy = "Fill in both, and check that the grids start at the same well."
                    raise InputError(f"The wells {listing(wells['well'])} have {fault}.", remedy, wells["row"][0])


def _read_manifest(grid: Grid, parsed: Parsed) -> None:
    sheet = read_sheet(grid, PLATE_MANIFEST, with_unit_aliases(grid, ALIASES))
    convert_units(grid, sheet)
    refuse_lookalikes(grid, sheet, {"hours": TIME_WORDS})
    refuse_unread(grid, design_of(sheet, "plate"))
    parsed.sheets.append(sheet)


def _names_plates(cells: Sequence[str]) -> bool:
    return bool({"plate", *ALIASES["plate"]} & set(cells)) and sum(map(bool, cells)) > 1


MANIFEST = Layout(
    "table",
    Header("`plate`, with `plate_map`, `cell_line` or `hours`", _names_plates),
    _read_manifest,
    keys_of(PLATE_MANIFEST, ALIASES),
)
