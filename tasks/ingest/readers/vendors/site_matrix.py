"""A supplementary table: columns for the gene or protein and the site, annotations, and a column for each sample."""

import re
from collections.abc import Sequence

import polars as pl

from phosflow.tasks.core.cells import MISSING_NUMBERS, loose_numbers, whole_number
from phosflow.tasks.ingest.readers.grid import Grid, Header
from phosflow.tasks.ingest.readers.measurements import is_annotation
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named
from phosflow.tasks.ingest.readers.vendors.site_table import FLAG_COLUMNS, SiteTable, options

GENES = ("gene", "gene_name", "gene_names", "gene_symbol", "genes", "symbol")
PROTEINS = (
    "accession",
    "swiss_prot_protein_id",
    "uniprot",
    "uniprot_id",
    "uniprot_protein_id",
    "protein_id",
    "protein",
    "proteins",
    "protein_ids",
)
SITES = ("site", "phosphosite", "swiss_prot_phosphosite", "sites", "phosphosites", "modified_residue")
RESIDUES = ("amino_acid", "residue", "aa")
POSITIONS = ("position", "positions_within_proteins", "positions", "site_position", "pos")
PROBABILITIES = ("localization_prob", "localization_probability", "localisation_probability")
# Words that mark a column of numbers as something other than a sample.
ANNOTATION = re.compile(
    r"(^|_)(score|average|avg|mean|median|sd|stdev|cv|cluster|regulated|pep|p_?val(ue)?|q_?value|fdr|adj|prob(ability)?"
    r"|charge|mass|m_z|length|count|number|position|id|multiplicity|interactors|family|significant)(_|$)"
    rf"|{FLAG_COLUMNS}"
)


def names_sites(cells: Sequence[str]) -> bool:
    names = set(cells)
    has_site = names & set(SITES) or (names & set(POSITIONS) and "neg" not in names)
    return "feature" not in names and bool(has_site and names & {*GENES, *PROTEINS})


def _is_mostly_numbers(cells: pl.Series) -> bool:
    """Whether most cells are numbers. A sample with one stray word is read, so that validation can name it."""
    text = cells.drop_nulls().head(1000).cast(pl.String)
    present = text.filter(~text.str.to_lowercase().is_in(MISSING_NUMBERS))
    return 2 * loose_numbers(present).count() > len(present)


def _places(text: pl.Expr) -> pl.Expr:
    """The sites in `S473`, `pS9/pS21` or `S100A4_S80`, or a position with the row's residue, if it has one."""
    # A site may be written with its gene, which may itself look like one.
    named = text.str.replace_all(r"[^\s;,|]+?_(p?[STY]\d)", "$1").str.replace_all(r"(?i)\b([STY])(er|hr|yr)-?", "$1")
    named = named.str.extract_all(r"[A-Z]\d{1,6}")
    whole = pl.when(whole_number("text").is_not_null()).then(pl.concat_list(whole_number("text").cast(pl.String)))
    numbers = whole.otherwise(text.str.extract_all(r"\d{1,6}").list.head(1))
    placed = pl.concat_list(pl.col("residue").str.head(1).str.to_uppercase().fill_null("") + numbers.list.first())
    return pl.when(named.list.len() > 0).then(named).otherwise(placed.list.drop_nulls())


def site_table(grid: Grid, parsed: Parsed) -> SiteTable:
    """Where a row lists as many sites as proteins, with `;`, each site is on its own protein."""
    gene, sites, positions = grid.text(*GENES), grid.text(*SITES), grid.text(*POSITIONS)
    residue = grid.text(*RESIDUES)
    rows = grid.cells.select(
        "row",
        id=grid.text(*PROTEINS).fill_null(gene),
        gene=gene,
        residue=residue,
        text=positions.fill_null(sites) if residue.count() else sites.fill_null(positions),
    )
    parts = {name: pl.col(name).str.extract_all(r"[^;\s]([^;]*[^;\s])?") for name in ("id", "gene", "residue", "text")}
    n_proteins = parts["id"].list.len()
    is_paired = (n_proteins > 1) & (parts["text"].list.len() == n_proteins)
    shared = rows.filter(is_paired).with_columns(nth=pl.int_ranges(1, n_proteins)).explode("nth")
    own = {
        name: pl.when(part.list.len() == n_proteins).then(part.list.get("nth", null_on_oob=True))
        for name, part in parts.items()
    }
    shared = shared.with_columns(**own | {"residue": own["residue"].otherwise("residue")})
    rows = rows.with_columns(text=pl.when(is_paired).then(parts["text"].list.first()).otherwise("text"))
    rows, shared = (each.with_columns(places=_places(pl.col("text"))) for each in (rows, shared))
    if grid.has(*PROBABILITIES):
        rows = rows.with_columns(probability=grid.numbers(*PROBABILITIES))
    if grid.has("multiplicity"):
        count = pl.lit(grid.text("multiplicity").str.extract(r"(\d)$"))
        is_marked = (count != "1") | options(grid).multiplicity
        rows = rows.with_columns(suffix=pl.when(is_marked).then(pl.format("_M{}", count)))
    return SiteTable(grid, parsed, rows, shared)


def sample_headings(grid: Grid) -> dict[int, str]:
    """Take the columns of numbers that are not annotations."""
    columns = {
        index: grid.headings[index]
        for index in grid.free()
        if not (ANNOTATION.search(grid.names[index]) or is_annotation(grid, index))
        and _is_mostly_numbers(grid.cells[str(index)])
    }
    grid.taken.update(columns)
    return columns


def read_site_matrix(grid: Grid, parsed: Parsed) -> None:
    site_table(grid, parsed).read(sample_headings(grid), floor=None)


KEYS = keys_named(GENES, PROTEINS, SITES, RESIDUES, POSITIONS, PROBABILITIES, "multiplicity")
LAYOUTS = (
    Layout(
        "site_matrix",
        Header("a gene or protein, a site and a column for each sample", names_sites),
        read_site_matrix,
        KEYS,
    ),
)
