"""A table of phosphopeptides: the peptide in any usual notation, perhaps its protein, and a column for each sample."""

from collections.abc import Sequence

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.tasks.core.identifiers import accession_in, organism_in
from phosflow.tasks.core.sequences import marked_peptides, peptide_sites
from phosflow.tasks.ingest.readers.grid import Grid, Header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named
from phosflow.tasks.ingest.readers.vendors.site_matrix import GENES, PROTEINS, names_sites, sample_headings
from phosflow.tasks.ingest.readers.vendors.site_table import SiteTable, options

PEPTIDES = ("modified_sequence", "modified_peptide", "phosphopeptide", "annotated_sequence", "peptide", "sequence")
ACCESSIONS = ("uniprotacc", "master_protein_accessions", *PROTEINS)
HEADERS = ("protein", "master_protein_descriptions", "fasta_headers", "description", "protein_description")


def _names_peptides(cells: Sequence[str]) -> bool:
    names = set(cells)
    has_protein = names & {*GENES, *ACCESSIONS, *HEADERS} or cells[0] in PEPTIDES[:3]
    return bool(has_protein and names & set(PEPTIDES)) and "feature" not in names and not names_sites(cells)


def read_peptides(grid: Grid, parsed: Parsed) -> None:
    """Rows of one peptide with the same phosphates are added up, whatever its other modifications."""
    written, gene = grid.text(*PEPTIDES), grid.text(*GENES)
    texts = [grid.text(name) for name in dict.fromkeys((*ACCESSIONS, *HEADERS)) if grid.has(name)] or [gene]
    ids, header = (
        pl.coalesce(accession_in(pl.lit(each).str.extract(r"^>?([^\s;]+)")) for each in texts),
        pl.concat_str(map(pl.lit, texts), separator=" ", ignore_nulls=True),
    )
    rows = pl.DataFrame({"gene": gene, "peptide": marked_peptides(written, options(grid).min_localization)})
    if not rows["peptide"].str.contains("[sty]").any():
        raise InputError(
            f"No peptide has a marked phosphate: the first is {written.drop_nulls().first()!r:.60}.",
            "Export the modified sequence, in which a site is written like y, pY, Y(ph) or Y[+80].",
            grid.header_row,
        )
    rows = rows.with_columns(gene=pl.coalesce("gene", header.str.extract(r"\bGN=(\S+)")))
    rows = rows.with_columns(
        id=pl.coalesce(ids, "gene", header.str.extract(r"^(\S+)$"), pl.lit("peptide")),
        description=pl.coalesce(pl.lit(each).str.extract(r"^(?:\S+\|\S+ )?(.+?) OS=") for each in texts),
        places=pl.col("peptide").str.extract_all("[sty]"),
    )
    parsed.organism = organism_in(*texts)
    table = SiteTable(grid, parsed, rows)
    table.keep_confident()
    protein = pl.coalesce("gene", "id")
    table.rows = table.rows.with_columns(feature=pl.format("{}_{}", protein, "peptide").str.strip_prefix("peptide_"))
    table.name_features(merge=True)
    columns = sample_headings(grid)
    sites = peptide_sites(table.rows.select("feature", "protein", "accession", "description", "peptide"))
    table.finish(table.cells(columns), table.sample_places(columns), sites, merge=True)


KEYS = keys_named(PEPTIDES, GENES, ACCESSIONS, HEADERS)
LAYOUTS = (Layout("peptide_table", Header(None, _names_peptides), read_peptides, KEYS),)
