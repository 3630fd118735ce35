"""Proteome Discoverer's peptide groups. The peptides of one site, or one set of sites, are added up."""

import polars as pl

from phosflow.tasks.core.identifiers import organism_in
from phosflow.tasks.ingest.readers.grid import Grid, vendor_header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, wrong_file
from phosflow.tasks.ingest.readers.vendors.site_table import SiteTable, assume_linear, options

PHOSPHO = r"(?<count>\d+)xPhospho \[(?<sites>[^\]]*)\]"
# With R-friendly headers the punctuation is gone.
ABUNDANCES = {"intensity": r"Abundance:? (F\d+\b.*)", "normalized": r"Abundances \(?Normalized\)?:? (F\d+\b.*)"}


def read_peptide_groups(grid: Grid, parsed: Parsed) -> None:
    wanted = options(grid)
    modifications, descriptions = (
        grid.text("modifications_in_master_proteins"),
        grid.text("master_protein_descriptions"),
    )
    parsed.organism = organism_in(descriptions)
    # A site with no probability was not scored, and an S/T with no position was not placed. Both go with the cut.
    probability = pl.element().str.extract(r"\(([\d.,]+)\)").str.replace(",", ".").cast(pl.Float64, strict=False)
    is_confident = probability.fill_null(0) >= 100 * wanted.min_localization
    rows = (
        modifications.str.extract_groups(PHOSPHO)
        .struct.unnest()
        .with_columns(
            id=modifications.str.extract(r"^(\S+) \d+x").fill_null(grid.text("master_protein_accessions")),
            gene=descriptions.str.extract(r"^[^;]*GN=([^\s;]+)"),
            places=pl.col("sites")
            .str.extract_all(r"[A-Z]\d+(\([\d.,]+\))?")
            .list.filter(is_confident)
            .list.eval(pl.element().str.extract(r"^([A-Z]\d+)")),
        )
    )
    has_unplaced = pl.col("count").cast(pl.Int64) > pl.col("places").list.len()
    table = SiteTable(grid, parsed, rows.with_columns(suffix=pl.when(has_unplaced).then(pl.format("_M{}", "count"))))
    table.drop(table.rows["count"].is_null(), "peptides without a phosphate")
    table.drop(
        table.rows["places"].list.len() == 0, f"peptides with no site at a probability of {wanted.min_localization:g}"
    )
    found = grid.take_matching(ABUNDANCES.get(wanted.quantity, ABUNDANCES["intensity"]))
    table.read({index: match[1] for index, match in found.items()}, merge=True)
    assume_linear(parsed)


REMEDY = "Export the peptide groups, with the column Modifications in Master Proteins."
LAYOUTS = (
    Layout("proteome_discoverer", vendor_header("modifications_in_master_proteins"), read_peptide_groups),
    wrong_file(vendor_header("target_amino_acid", "site_probability"), "Proteome Discoverer's list of sites", REMEDY),
    wrong_file(vendor_header("accession", "sum_pep_score"), "Proteome Discoverer's table of proteins", REMEDY),
)
