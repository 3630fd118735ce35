"""Cytoscape's simple interaction format. It has no header: a line is a source, a relation and any number of targets."""

import polars as pl

from phosflow.schemas.study import TableFile
from phosflow.tasks.core.cells import as_text, is_number
from phosflow.tasks.core.units import plain
from phosflow.tasks.ingest.readers.grid import Grid, Header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed
from phosflow.tasks.ingest.readers.priors import SIGN_HEADINGS, add_pairs, signs_of


def _first_record(rows: dict[int, list[str]], file: TableFile) -> int | None:
    """Nodes are names, and relations are few. In a table with a header, the first row is like no other."""
    # Lines that still hold tabs or commas were split at the wrong character.
    n_unsplit = sum(any("\t" in cell or "," in cell for cell in cells) for cells in rows.values())
    if any(not cells[0] for cells in rows.values()) or 2 * n_unsplit > len(rows):
        return None
    filled = {index: [cell for cell in cells if cell] for index, cells in rows.items() if not cells[0].startswith("#")}
    edges = {
        index: cells
        for index, cells in filled.items()
        if len(cells) > 2 and plain(cells[1]) not in (*SIGN_HEADINGS, "type")
    }
    if not edges:
        return None
    start, (first, *others) = min(edges), edges.values()
    relations = [cells[1] for cells in edges.values()]
    # Genes may go by their numbers, but then the sources do too.
    has_numbers = any(is_number(cell) and not cells[0].isdecimal() for cells in edges.values() for cell in cells[2:])
    is_numeric = all(map(is_number, others[-1] if others else first))
    has_pairs = any(len(cells) == 2 for index, cells in filled.items() if index > start)
    if file.path.lower().removesuffix(".gz").endswith(".sif"):
        return None if has_numbers and is_numeric else start
    is_record = relations.count(first[1]) > 1 or signs_of(pl.Series([first[1]])).count() or first[1] in ("pp", "pd")
    is_record = is_record or any({first[0], *first[2:]} & {cells[0], *cells[2:]} for cells in others)
    has_values = any(is_number(each) and each.lstrip("+-") not in ("0", "1", "1.0") for each in relations)
    has_gaps = any("" in rows[index][: len(cells)] for index, cells in edges.items())
    is_grid = any(cells[1] in cells[2:] for cells in edges.values())
    is_table = (
        has_gaps or is_grid or has_numbers or is_numeric or has_values or (has_pairs and len(edges) < len(filled) / 2)
    )
    return start if is_record and not is_table else None


def read_sif(grid: Grid, parsed: Parsed) -> None:
    grid.taken.update(range(len(grid.headings)))
    cells = pl.concat_list(pl.lit(as_text(grid.cells[str(index)])) for index in range(len(grid.headings)))
    words = pl.col("words")
    lines = grid.cells.select("row", words=cells.list.drop_nulls()).filter(~words.list.first().str.starts_with("#"))
    # A line that was added by hand may have spaces where the others have tabs.
    lines = lines.with_columns(
        pl.when(words.list.len() > 1).then(words).otherwise(words.list.first().str.extract_all(r"\S+"))
    )
    relations = lines["words"].list.get(1, null_on_oob=True)
    signs = signs_of(relations)
    unsigned = relations.filter(signs.is_null()).drop_nulls().unique(maintain_order=True)
    parsed.results.note_each("relations that give no sign", unsigned)
    records = lines.select("row", enzyme=words.list.first(), sign=signs.cast(pl.String), target=words.list.slice(2))
    add_pairs(grid, parsed, records.explode("target", empty_as_null=True))


SIF = Layout(
    "sif",
    Header("lines of SIF", lambda _: False, headings=("source", "relation", "target"), first_record=_first_record),
    read_sif,
)
