"""A dataset's `sites` file: which sites each feature stands for, as a list or as a map of antibodies."""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import FEATURE_SITES
from phosflow.tasks.core.results import Results
from phosflow.tasks.ingest.readers.grid import Grid, having, vendor_header
from phosflow.tasks.ingest.readers.measurements import WIDE_KEYS
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, Sheet, keys_named
from phosflow.tasks.ingest.readers.sites import add_features, stated_sites
from phosflow.tasks.ingest.readers.vendors.site_table import places_in


def _add(grid: Grid, parsed: Parsed, stated: pl.DataFrame) -> None:
    found = Results()
    add_features(found, stated.drop_nulls("sites"), pl.zeros(stated["sites"].count(), pl.Int64, eager=True))
    if found.tables[FEATURE_SITES].is_empty():
        raise InputError("No row names a site.", "Add a column `sites`, written like AKT1_S473.")
    parsed.results.notes += found.notes
    parsed.results.note("rows without a site, such as total proteins", stated["sites"].null_count())
    organism = pl.lit(getattr(grid.file, "organism", None), pl.String)
    parsed.sheets.append(
        Sheet(FEATURE_SITES, found.tables[FEATURE_SITES].with_columns(organism=organism), check_key=False)
    )


def read_list(grid: Grid, parsed: Parsed) -> None:
    _add(grid, parsed, stated_sites(grid, grid.text("feature")))


def read_antibodies(grid: Grid, parsed: Parsed) -> None:
    rows = pl.DataFrame(
        {
            "feature": grid.text("antibodylabel"),
            "gene": grid.text("gene_symbol"),
            "place": places_in(grid.text("sites")),
        }
    )
    rows = rows.explode("place", empty_as_null=True)
    _add(
        grid,
        parsed,
        rows.select("feature", sites=pl.format("{}_{}", "gene", "place"), accession=pl.lit(None, pl.String)),
    )


LAYOUTS = (
    Layout(
        "antibody_map",
        vendor_header("antibodylabel", "gene_symbol", "sites"),
        read_antibodies,
        keys_named("antibodylabel", "gene_symbol", "sites"),
    ),
    Layout("table", having("feature"), read_list, WIDE_KEYS),
)
