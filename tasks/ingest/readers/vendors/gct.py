"""GCT 1.2 and 1.3. Annotation columns give the sites, and annotation rows the design."""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import TREATMENTS
from phosflow.tasks.core.cells import as_text, loose_numbers
from phosflow.tasks.core.units import MINUTES
from phosflow.tasks.ingest.readers.grid import Grid, Header, column_names
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, Sheet, keys_named
from phosflow.tasks.ingest.readers.vendors.site_table import SiteTable, options, places_in

MISSING = ["-666", "na"]
ACCESSIONS = ("pr_uniprot_id", "uniprot_id", "accession_number", "accession")
SITES = ("pr_p100_phosphosite", "variablesites", "phosphosite", "site")
DESIGN = {
    "condition": ("condition", "treatment"),
    "agent": ("pert_iname",),
    "dose": ("pert_dose",),
    "type": ("pert_type",),
    "time": ("time_min", "pert_time"),
    "unit": ("pert_time_unit",),
    "cell_line": ("cell_line", "cell_id"),
    "batch": ("batch", "det_plate"),
    "block": ("block",),
    "provenance": ("provenance_code",),
}


def _shape(grid: Grid) -> tuple[int, int]:
    """The numbers of annotation columns and annotation rows, after checking the others against the table."""
    stated = [cell for cell in grid.title_rows[-1] if cell]
    if len(stated) in (2, 4) and all(cell.isdecimal() for cell in stated):
        n_rows, n_samples, n_columns, n_annotations = [*map(int, stated), 1, 0][:4]
        if (grid.cells.height, sum(map(bool, grid.headings))) == (n_rows + n_annotations, 1 + n_columns + n_samples):
            return n_columns, n_annotations
    raise InputError(
        f"The GCT file states the sizes {' '.join(stated)}, which are not those of its table.",
        "Is the file cut short or edited?",
        grid.header_row - 1,
    )


def _design(
    grid: Grid, parsed: Parsed, annotations: pl.DataFrame, samples: pl.DataFrame, columns: list[int]
) -> pl.DataFrame:
    names = column_names(annotations["0"].fill_null("").to_list(), grid.file)
    used = {
        name: next((names.index(each) for each in choices if each in names), None) for name, choices in DESIGN.items()
    }
    values = annotations.select(str(index) for index in columns)
    design = samples.drop("condition").with_columns(
        as_text(
            pl.Series(name, [None] * len(columns) if row is None else values.row(row), pl.String), optional=True
        ).replace(MISSING, None)
        for name, row in used.items()
    )
    parsed.results.note_each(
        "annotation rows not used", (annotations[row, "0"] for row in range(len(names)) if row not in used.values())
    )
    if parsed.scale is None and design["provenance"].str.contains("L2X").any():
        parsed.scale = "log2"
    minutes = (
        pl.lit(1.0) if "time_min" in names else pl.col("unit").str.to_lowercase().replace_strict(MINUTES, default=None)
    )
    agent = (
        pl.when(pl.col("dose").n_unique().over("agent") > 1)
        .then(pl.concat_str("agent", "dose", separator="@", ignore_nulls=True))
        .otherwise("agent")
    )
    design = design.with_columns(
        dose=loose_numbers(design["dose"]),
        condition=pl.coalesce("condition", agent, "sample"),
        time_min=pl.lit(loose_numbers(design["time"])) * minutes,
    )
    if (unread := design.filter(pl.col("time").is_not_null() & pl.col("time_min").is_null())).height:
        raise InputError(
            f"The time {unread[0, 'time']!r} has no known unit.",
            "Give pert_time_unit: min, h or d.",
            None,
            unread[0, "column"],
        )
    return design


def read_gct(grid: Grid, parsed: Parsed) -> None:
    n_columns, n_annotations = _shape(grid)
    annotations, grid.cells = grid.cells.head(n_annotations), grid.cells.slice(n_annotations)
    columns = {index: grid.headings[index] for index in grid.free() if index > n_columns}
    grid.taken.update([0, *columns])
    for row in grid.cells.filter(pl.col("0").is_null())["row"].head(1):
        raise InputError("The row has no id.", "Give it one in the first column.", row, grid.headings[0])
    # CPTAC's tables have both geneSymbol and GeneSymbol.
    genes = [grid.cells[str(index)] for index in grid.take_matching(r"(pr_)?gene[_. ]?symbol")]
    genes = [as_text(each, optional=True).replace(MISSING, None) for each in (*genes, grid.text("gene"))]
    gene = pl.select(pl.coalesce(map(pl.lit, genes))).to_series()
    rows = pl.DataFrame(
        {
            "feature": as_text(grid.cells["0"]),
            "id": grid.text(*ACCESSIONS).fill_null(gene),
            "gene": gene,
            "places": places_in(grid.text(*SITES)),
        }
    )
    if grid.has("best_numlocalizedvmsites_sty") and options(grid).min_localization:
        is_placed = grid.numbers("best_numlocalizedvmsites_sty") >= grid.numbers("best_numactualvmsites_sty")
        parsed.results.note("rows with a phosphate that is not localised, kept without a site", int((~is_placed).sum()))
        rows = rows.with_columns(pl.when(is_placed).then("places"))
    is_unsuitable = (grid.text("pr_probe_suitability_manual").str.to_lowercase() == "false").fill_null(False)
    parsed.results.note_each("probes that the file marks as unsuitable, kept", rows["feature"].filter(is_unsuitable))
    table = SiteTable(grid, parsed, rows)
    design = _design(grid, parsed, annotations, table.sample_places(columns), list(columns))
    table.keep_confident()
    table.name_features(merge=False)
    table.finish(table.cells(columns), design, table.site_rows(), floor=None)
    treated = design.filter(pl.col("agent").is_not_null() & ~pl.col("type").fill_null("").str.starts_with("ct"))
    if treated.height:
        treatments = treated.select("condition", "agent", "dose", "row", "column")
        parsed.sheets.append(
            Sheet(TREATMENTS, treatments.unique(["condition", "agent"], keep="first", maintain_order=True))
        )


KEYS = keys_named("gene", ACCESSIONS, SITES, "pr_probe_suitability_manual", *DESIGN.values())
LAYOUTS = (
    Layout(
        "gct",
        Header(None, lambda cells: cells[0] in ("1_2", "1_3") and not any(cells[1:]), rows_above=2),
        read_gct,
        KEYS,
    ),
)
