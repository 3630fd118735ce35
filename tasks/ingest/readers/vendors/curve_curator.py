"""CurveCurator's `curves.txt`. Its raw intensities are read, and the curves are fitted anew."""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.tasks.core.identifiers import first_listed
from phosflow.tasks.core.sequences import marked_peptides, peptide_sites
from phosflow.tasks.ingest.readers.grid import Grid, vendor_header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named
from phosflow.tasks.ingest.readers.vendors.site_table import SiteTable, assume_linear


def read_curves(grid: Grid, parsed: Parsed) -> None:
    if not (columns := {index: match[1] for index, match in grid.take_matching(r"raw (.+)").items()}):
        raise InputError("There is no column `Raw ...`.", "Use CurveCurator's own curves.txt.", grid.header_row)
    parsed.results.note("values that CurveCurator imputed, kept", int(grid.numbers("imputation_n").sum()))
    names, written = grid.text("name"), grid.text("modified_sequence")
    rows = pl.DataFrame({"name": names, "gene": grid.text("genes"), "id": grid.text("proteins").fill_null(names)})
    if has_peptides := written.count() > 0:
        rows = rows.with_columns(peptide=marked_peptides(written))
        rows = rows.with_columns(
            name=pl.concat_str(first_listed(pl.col("gene")), "peptide", separator="_", ignore_nulls=True)
        )
    number = pl.int_range(1, pl.len() + 1).over("name")
    feature = pl.when(number > 1).then(pl.format("{} #{}", "name", number)).otherwise("name")
    table = SiteTable(grid, parsed, rows.with_columns(feature=feature, places=pl.lit([], pl.List(pl.String))))
    table.keep_confident()
    table.name_features(merge=False)
    sites = table.site_rows()
    if has_peptides:
        sites = peptide_sites(table.rows.select("feature", "protein", "accession", "peptide"))
    table.finish(table.cells(columns), table.sample_places(columns), sites)
    assume_linear(parsed)


KEYS = keys_named("name", "genes", "proteins", "modified_sequence", "imputation_n", "pec50", "curve_slope")
LAYOUTS = (Layout("curve_curator", vendor_header("name", "pec50", "curve_slope"), read_curves, KEYS),)
