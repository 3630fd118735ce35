"""Prior knowledge. Databases have flaws that their users cannot mend, so bad records are dropped and counted."""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import PRIOR_EDGES
from phosflow.tasks.readers.cells import as_text, whole_number
from phosflow.tasks.readers.grid import Grid, having
from phosflow.tasks.readers.parsed import Layout, Parsed, Sheet
from phosflow.tasks.readers.sites import NAMED_SITE, site_name, split_sites

YES_OR_NO = {
    "true": True,
    "t": True,
    "yes": True,
    "1": True,
    "false": False,
    "f": False,
    "no": False,
    "0": False,
}


def columns(grid: Grid, **names: tuple[str, ...]) -> pl.DataFrame:
    """`row`, and as text each named column under the first heading that the file has for it."""
    rows = grid.cells.select("row")
    for name, headings in names.items():
        index = grid.take(*headings)
        cells = pl.lit(None, pl.String) if index is None else as_text(grid.cells[str(index)], optional=True)
        rows = rows.with_columns(cells.alias(name))
    return rows


def add_records(parsed: Parsed, records: pl.DataFrame, *, needs_site: bool) -> None:
    """Keep the sound records. `sign` and `is_predicted` are still text, as the file has them."""
    sign = pl.col("sign").str.replace("\N{MINUS SIGN}", "-").str.replace(",", ".").cast(pl.Float64, strict=False)
    is_predicted = pl.col("is_predicted").fill_null("no").str.to_lowercase().replace_strict(YES_OR_NO, default=None)
    has_site = pl.col("residue").str.contains("^[A-Z]$") & (pl.col("position") > 0)
    faults = {
        "no enzyme or source": pl.col("enzyme").is_null(),
        "no substrate or target": pl.col("substrate").is_null(),
        "no residue and whole position": ~has_site.fill_null(False) & needs_site,
        "a sign that is no number": pl.col("sign").is_not_null() & ~sign.is_finite().fill_null(False),
        "a `predicted` that is neither true nor false": is_predicted.is_null(),
    }
    for fault, is_faulty in faults.items():
        faulty = records.filter(is_faulty)["row"]
        parsed.results.note_each(f"records with {fault}, dropped", (f"row {row}" for row in faulty))
        if len(faulty) == records.height:
            raise InputError(f"No record is usable: they have {fault}.", "Mend the columns.", faulty[0])
        records = records.filter(~is_faulty)
    records = records.with_columns(
        site=site_name("substrate"),
        sign=sign.sign().cast(pl.Int64).replace(0, None),
        is_predicted=is_predicted,
    )
    parsed.sheets.append(Sheet(PRIOR_EDGES, records))


def read_enzyme_substrate(grid: Grid, parsed: Parsed) -> None:
    has_substrate = "substrate" in grid.names
    if "site" not in grid.names and not (has_substrate and {"residue", "position"} <= set(grid.names)):
        raise InputError(
            "The records name no site.",
            "Add a column `site`, or the columns `substrate`, `residue` and `position`.",
            grid.header_row,
        )
    records = columns(
        grid,
        **{name: (name,) for name in ("enzyme", "substrate", "site", "enzyme_accession", "substrate_accession")},
        stated_residue=("residue",),
        stated_position=("position",),
        sign=("sign", "mor"),
        is_predicted=("predicted", "is_predicted"),
        database=("database", "source"),
    )
    # Beside a substrate, a site may be given as S473 alone.
    site = pl.when(pl.col("site").str.contains(r"^p?[A-Z]\d+$")).then(pl.format("{}_{}", "substrate", "site"))
    records = split_sites(records.with_columns(site=site.otherwise("site")), "site").with_columns(
        substrate=pl.col("substrate" if has_substrate else "protein"),
        residue=pl.coalesce(pl.col("stated_residue").str.to_uppercase(), "residue"),
        position=pl.coalesce(whole_number("stated_position"), "position"),
    )
    add_records(parsed, records, needs_site=True)


def read_source_target(grid: Grid, parsed: Parsed) -> None:
    records = columns(
        grid,
        enzyme=("source",),
        target=("target",),
        sign=("sign", "mor", "interaction"),
        is_predicted=("predicted", "is_predicted"),
        database=("database",),
    )
    records = split_sites(records, "target", NAMED_SITE).with_columns(substrate=pl.coalesce("protein", "target"))
    add_records(parsed, records, needs_site=False)


ENZYME_SUBSTRATE = Layout("enzyme_substrate", having("enzyme"), read_enzyme_substrate)
SOURCE_TARGET = Layout("source_target", having("source", "target"), read_source_target)
