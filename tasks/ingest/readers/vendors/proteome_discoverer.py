"""Proteome Discoverer's peptide groups. The peptides of one site, or one set of sites, are added up."""

import polars as pl

from phosflow.tasks.core.identifiers import organism_in
from phosflow.tasks.ingest.readers.grid import Grid, vendor_header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named, wrong_file
from phosflow.tasks.ingest.readers.vendors.site_table import SiteTable, assume_linear, is_phosphorylation, options

MODIFICATION = r"(?<count>\d+)x(?<name>[^\[\];]+) \[(?<sites>[^\]]*)\]"
# A protein's accession stands before its first modification.
PROTEIN = r"(^|; )([^\s;\[\]]+ \d+x)"
TMT_PLEX = r"^(F\d+)\W+1[123]\d[NC]?\b"
# With R-friendly headers the punctuation is gone.
ABUNDANCES = {"intensity": r"Abundance:? (F\d+\b.*)", "normalized": r"Abundances \(?Normalized\)?:? (F\d+\b.*)"}


def _phosphates(grid: Grid, parsed: Parsed) -> pl.DataFrame:
    """`row`, `id`, `gene`, `count` and the confident `places`, for each protein of each phosphopeptide."""
    descriptions = grid.text("master_protein_descriptions")
    parsed.organism = organism_in(descriptions)
    text, listed = pl.col("text"), pl.col("listed")
    rows = grid.cells.select(
        "row",
        text=grid.text("modifications_in_master_proteins").str.replace_all(PROTEIN, "\n$2").str.extract_all(r".+"),
        listed=grid.text("master_protein_accessions").str.extract_all(r"[^;\s]+"),
        first_gene=descriptions.str.extract(r"^[^;]*GN=([^\s;]+)"),
        genes=descriptions.str.extract_all(r"GN=[^\s;]+"),
    ).explode("text")
    rows = rows.with_columns(id=text.str.extract(r"^(\S+) \d+x").fill_null(listed.list.first()))
    # The descriptions are in the order of the accessions, and can be paired with them only if each names a gene.
    genes = rows.filter(listed.list.len() == pl.col("genes").list.len()).explode("listed", "genes")
    genes = genes.select(id=listed, gene=pl.col("genes").str.strip_prefix("GN=")).unique("id", keep="first")
    rows = rows.join(genes, "id", how="left", maintain_order="left").with_columns(text.str.extract_all(MODIFICATION))
    is_master = pl.col("row").is_first_distinct() & (pl.col("id") == listed.list.first()).fill_null(True)
    rows = rows.with_columns(pl.col("gene").fill_null(pl.when(is_master).then("first_gene")))
    rows = rows.explode("text").with_columns(text.str.extract_groups(MODIFICATION).struct.unnest())
    rows = rows.filter(is_phosphorylation(pl.col("name"), pl.col("sites").str.head(1)))
    cut = 100 * options(grid).min_localization
    if rows.height and not rows["sites"].str.contains(r"\(").any():
        parsed.results.note("the table has no site probabilities, so min_localization is not used")
        cut = 0
    # A site with no probability was not scored, and an S/T with no position was not placed. Both go with the cut.
    probability = pl.element().str.extract(r"\(([\d.,]+)\)").str.replace(",", ".").cast(pl.Float64, strict=False)
    confident = pl.col("sites").str.extract_all(r"[A-Z]\d+(\([\d.,]+\))?").list.filter(probability.fill_null(0) >= cut)
    return rows.select("row", "id", "gene", "count", places=confident.list.eval(pl.element().str.extract(r"^(.\d+)")))


def read_peptide_groups(grid: Grid, parsed: Parsed) -> None:
    wanted, phosphates = options(grid), _phosphates(grid, parsed)
    is_first = pl.col("row").is_first_distinct()
    rows = grid.cells.select("row").join(phosphates.filter(is_first), "row", how="left", maintain_order="left")
    has_unplaced = pl.col("count").cast(pl.Int64) > pl.col("places").list.len()
    rows = rows.with_columns(suffix=pl.when(has_unplaced).then(pl.format("_M{}", "count")))
    table = SiteTable(grid, parsed, rows, phosphates.filter(~is_first))
    table.drop(table.rows["count"].is_null(), "peptides without a phosphate")
    table.drop(
        table.rows["places"].list.len() == 0,
        f"peptides with no site that reaches a localisation probability of {wanted.min_localization:g}",
    )
    found = grid.take_matching(ABUNDANCES.get(wanted.quantity, ABUNDANCES["intensity"]))
    table.read({index: match[1] for index, match in found.items()}, merge=True, plex=TMT_PLEX)
    assume_linear(parsed)


REMEDY = "Export the peptide groups, with the column Modifications in Master Proteins."
KEYS = keys_named("modifications_in_master_proteins", "master_protein_accessions", "master_protein_descriptions")
LAYOUTS = (
    Layout("proteome_discoverer", vendor_header("modifications_in_master_proteins"), read_peptide_groups, KEYS),
    wrong_file(vendor_header("target_amino_acid", "site_probability"), "Proteome Discoverer's list of sites", REMEDY),
    wrong_file(vendor_header("accession", "sum_pep_score"), "Proteome Discoverer's table of proteins", REMEDY),
)
