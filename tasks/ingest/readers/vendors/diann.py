"""DIA-NN's site matrices, `report.phosphosites_90.tsv` and `_99`."""

import polars as pl

from phosflow.tasks.core.cells import whole_number
from phosflow.tasks.core.identifiers import organism_in
from phosflow.tasks.ingest.readers.grid import Grid, vendor_header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, wrong_file
from phosflow.tasks.ingest.readers.vendors.site_table import SiteTable, assume_linear, run_names


def read_diann(grid: Grid, parsed: Parsed) -> None:
    rows = pl.DataFrame(
        {
            "id": grid.text("protein"),
            "gene": grid.text("gene_names", "genes"),
            "residue": grid.text("residue"),
            "site": grid.text("site"),
        }
    )
    parsed.organism = organism_in(grid.text("protein_names"))
    grid.take("sequence")
    table = SiteTable(
        grid,
        parsed,
        rows.with_columns(places=pl.concat_list(pl.format("{}{}", "residue", whole_number("site"))).list.drop_nulls()),
    )
    table.keep_confident()
    parsed.results.note("DIA-NN has applied its own localisation cut, so min_localization is not used")
    table.read(run_names({index: grid.headings[index] for index in grid.take_rest()}))
    assume_linear(parsed)


REMEDY = "Use report.phosphosites_90.tsv, which a search with phosphorylation (UniMod:21) and a FASTA file writes."
LAYOUTS = (
    Layout("diann", vendor_header("protein", "protein_names", "residue", "site"), read_diann),
    wrong_file(
        vendor_header("protein_group", "protein_names", wanted="protein_group"),
        "DIA-NN's report of precursors or of the whole proteome",
        REMEDY,
    ),
)
