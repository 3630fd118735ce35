"""A supplementary table: columns for the gene or protein and the site, annotations, and a column for each sample."""

import re
from collections.abc import Sequence

import polars as pl

from phosflow.tasks.core.cells import MISSING_NUMBERS, whole_number
from phosflow.tasks.ingest.readers.grid import Grid, Header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed
from phosflow.tasks.ingest.readers.vendors.site_table import FLAG_COLUMNS, SiteTable, places_in

GENES = ("gene", "gene_name", "gene_names", "gene_symbol", "genes", "symbol")
PROTEINS = (
    "accession",
    "swiss_prot_protein_id",
    "uniprot",
    "uniprot_id",
    "uniprot_protein_id",
    "protein_id",
    "protein",
)
SITES = ("site", "phosphosite", "swiss_prot_phosphosite", "sites", "phosphosites", "modified_residue")
RESIDUES = ("amino_acid", "residue")
PROBABILITIES = ("localization_prob", "localization_probability", "localisation_probability")
# Words that mark a column of numbers as something other than a sample.
ANNOTATION = re.compile(
    r"(^|_)(score|average|avg|mean|median|sd|stdev|cv|cluster|regulated|pep|p_?val(ue)?|q_?value|fdr|adj|prob(ability)?"
    r"|charge|mass|m_z|length|count|number|position|id|multiplicity|interactors|family|significant)(_|$)"
    rf"|{FLAG_COLUMNS}"
)


def _is_header(cells: Sequence[str]) -> bool:
    names = set(cells)
    has_site = names & set(SITES) or ("position" in names and names & set(RESIDUES))
    return "feature" not in names and bool(has_site and names & {*GENES, *PROTEINS})


def _is_mostly_numbers(cells: pl.Series) -> bool:
    """A stray word must not hide a sample: it is left for validation to name."""
    text = cells.cast(pl.String).drop_nulls()
    present = text.filter(~text.str.to_lowercase().is_in(MISSING_NUMBERS))
    return 2 * present.str.contains(r"^[-+\u2212]?[\d.,][\d.,'\s]*([eE][-+]?\d+)?$").sum() > len(present)


def read_site_matrix(grid: Grid, parsed: Parsed) -> None:
    gene, sites = grid.text(*GENES), grid.text(*SITES)
    apart = pl.DataFrame({"residue": grid.text(*RESIDUES), "position": grid.text("position").fill_null(sites)})
    joined = apart.select(pl.format("{}{}", "residue", whole_number("position"))).to_series()
    # A site may be written with its gene, which may itself look like one: S100A4_S80.
    places = places_in(joined.fill_null(sites.str.replace_all(r"[^\s;,|]+?_(p?[STY]\d)", "$1")))
    rows = pl.DataFrame({"id": grid.text(*PROTEINS).fill_null(gene), "gene": gene, "places": places})
    if set(PROBABILITIES) & set(grid.names):
        rows = rows.with_columns(probability=grid.numbers(*PROBABILITIES))
    columns = {
        index: grid.headings[index]
        for index in grid.free()
        if not ANNOTATION.search(grid.names[index]) and _is_mostly_numbers(grid.cells[str(index)])
    }
    grid.taken.update(columns)
    SiteTable(grid, parsed, rows).read(columns, floor=None)


LAYOUTS = (
    Layout(
        "site_matrix", Header("a gene or protein, a site and a column for each sample", _is_header), read_site_matrix
    ),
)
