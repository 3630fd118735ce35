"""MaxQuant's `Phospho (STY)Sites.txt`: label-free, SILAC and TMT."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.study import TableFile
from phosflow.tasks.core.cells import loose_numbers
from phosflow.tasks.core.identifiers import accession_in, first_listed, organism_in
from phosflow.tasks.ingest.readers.grid import Grid, vendor_header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, keys_named, wrong_file
from phosflow.tasks.ingest.readers.vendors.site_table import (
    FLAG_COLUMNS,
    SiteTable,
    assume_linear,
    is_phosphorylation,
    options,
    place_of,
)

SPLIT = r"(?:___(?P<multiplicity>\d))?"
# The first of these that has columns is read. `Intensity` alone is a total, unless there is nothing else.
INTENSITIES = (
    r"reporter intensity corrected (?P<sample>.+?)",
    r"reporter intensity (?P<sample>\d.*?)",
    r"intensity (?P<sample>[LMH] .+?)",
    r"intensity (?P<sample>[LMH])",
    r"intensity (?P<sample>.+?)",
    r"(?P<sample>intensity)",
)
RATIOS = (r"ratio (?P<sample>[MH]/[LM] normalized .+?)", r"ratio (?P<sample>[MH]/[LM] normalized)")
WANTED = (
    r"(proteins?|leading_proteins|positions?|positions_within_proteins|gene_names|fasta_headers|localization_prob|amino_acid|score_diff)$"
    rf"|.*score_diffs|intensity|reporter_intensity_(?!count)|ratio_._._normalized|{FLAG_COLUMNS}"
)


def _sample_columns(grid: Grid) -> dict[int, re.Match[str]]:
    """Either the plain columns or those that split a sample by its peptides' number of phosphates."""
    wanted = options(grid)
    # A label-free experiment may be named `L 1`. Only SILAC has the total of its light channel.
    patterns = [each for each in INTENSITIES if "LMH" not in each or "intensity_l" in grid.names]
    for pattern in RATIOS if wanted.quantity == "ratio" else patterns:
        if found := grid.take_matching(pattern + SPLIT):
            # With experiments, TMT's bare channel numbers are totals.
            found = {
                index: match for index, match in found.items() if " " in match["sample"] or "reporter" not in pattern
            } or found
            split = {index: match for index, match in found.items() if match["multiplicity"]}
            if wanted.multiplicity and not split:
                raise InputError(
                    "No column is split by multiplicity (___1).", "Remove `multiplicity`.", grid.header_row
                )
            return split if wanted.multiplicity else {i: m for i, m in found.items() if i not in split} or split
    raise InputError(f"There is no {wanted.quantity} column.", "Use MaxQuant's own file.", grid.header_row)


def _genes(headers: pl.Series) -> dict[str, str]:
    """Each accession's gene, from the `GN=` of FASTA headers."""
    entries = (
        headers.unique().str.extract_all(r"(?:sp|tr)\|[^|]+\|[^|]*?GN=[^\s;]+").explode().drop_nulls().unique().sort()
    )
    return dict(zip(entries.str.extract(r"\|([^|]+)\|"), entries.str.extract(r"GN=(\S+)$"), strict=True))


def _other_sites(grid: Grid) -> pl.Series:
    """The site in each isoform and protein that holds the peptide."""
    listed, positions = pl.col("listed"), pl.col("positions")
    rows = grid.cells.select(
        "row",
        listed=grid.text("proteins").str.split(";"),
        positions=grid.text("positions_within_proteins").str.split(";"),
    )
    pairs = rows.filter(listed.list.len() > 1, listed.list.len() == positions.list.len()).explode("listed", "positions")
    sites = pairs.group_by("row").agg(pl.format("{}_{}", accession_in(listed), positions).str.join(";"))
    return rows.select("row").join(sites, "row", how="left", maintain_order="left").to_series(1).replace("", None)


def _note_damage(grid: Grid, parsed: Parsed) -> None:
    """Warn if a spreadsheet has moved decimal marks.

    `Score diff` is also written inside the peptide's text, which no spreadsheet changes, so the two can be compared.
    """
    if (inside := grid.take_matching(r".*score diffs")) and "score_diff" in grid.names:
        listed = grid.cells[str(next(iter(inside)))].head(1000).str.extract_all(r"[\d.]+")
        largest = listed.list.eval(pl.element().cast(pl.Float64, strict=False)).list.max()
        n_off = int((loose_numbers(grid.text("score_diff").head(1000)) > 2 * largest + 1).sum())
        if n_off > 0.2 * len(largest):
            parsed.results.note(
                "DISTRUST THE VALUES: a spreadsheet seems to have moved decimal marks. "
                "Rows whose Score diff contradicts their peptide",
                n_off,
            )


def read_maxquant(grid: Grid, parsed: Parsed) -> None:
    columns = _sample_columns(grid)
    _note_damage(grid, parsed)
    headers = grid.text("fasta_headers")
    genes = _genes(headers)
    names = {"id": "protein", "listed": "gene_names", "residue": "amino_acid", "position": "position"}
    rows = pl.DataFrame({name: grid.text(heading) for name, heading in names.items()}).with_columns(
        leading=grid.text("leading_proteins").str.split(";"),
        positions=grid.text("positions").str.split(";"),
        probability=grid.numbers("localization_prob"),
        other_sites=_other_sites(grid),
        header_gene=headers.str.extract(r"GN=([^\s;]+)"),
    )
    gene = accession_in(pl.col("id")).replace_strict(genes, default=None, return_dtype=pl.String)
    rows = rows.with_columns(gene=pl.coalesce(gene, first_listed(pl.col("listed")), "header_gene"), places=place_of())
    searched = next(
        (name.removeprefix("number_of_") for name in grid.names if name.startswith("number_of_")), "phospho"
    )
    if not rows.with_columns(name=pl.lit(searched)).select(is_phosphorylation(pl.col("name"), pl.col("residue")))[0, 0]:
        raise InputError("The sites are of another modification.", "Use Phospho (STY)Sites.txt.", grid.header_row)

    # A peptide that several proteins share stands for a site on each.
    shared = rows.with_columns(grid.cells["row"]).filter(pl.col("leading").list.len() == pl.col("positions").list.len())
    shared = shared.explode("leading", "positions").filter(pl.col("leading") != pl.col("id"))
    shared = shared.with_columns(id="leading").filter(accession_in(pl.col("id")).is_not_null())
    table = SiteTable(grid, parsed, rows, shared.select("row", "id", gene=gene, places=place_of(position="positions")))
    table.keep_confident()
    table.name_features(merge=False)
    parsed.organism = organism_in(headers, table.rows["id"])
    sites = table.site_rows()

    cells = table.cells({index: match["sample"] for index, match in columns.items()})
    is_split, keeps_split = any(match["multiplicity"] for match in columns.values()), options(grid).multiplicity
    if keeps_split:
        cells = cells.with_columns(
            whole=pl.col("feature").cast(pl.String),
            feature=pl.format("{}_M{}", "feature", pl.col("column").cast(pl.String).str.tail(1)).cast(pl.Categorical),
        ).filter(((pl.col("value") != 0) | pl.col("value_text").is_not_null()).any().over("feature"))
        parts = cells.select("whole", pl.col("feature").cast(pl.String)).unique(maintain_order=True)
        sites = parts.join(sites.rename({"feature": "whole"}), "whole", maintain_order="left_right").drop("whole")
    first = {index: match["sample"] for index, match in columns.items() if match["multiplicity"] in (None, "1")}
    plex = r"^\d+ (.+)$" if any(grid.names[index].startswith("reporter") for index in columns) else None
    table.finish(cells, table.sample_places(first, plex), sites, merge=is_split and not keeps_split)
    if options(grid).quantity == "ratio":
        parsed.scale = parsed.scale or "linear"
    assume_linear(parsed)


def _split_with_a_total(headings: Sequence[str], file: TableFile) -> set[str]:
    present = set() if getattr(file, "multiplicity", False) else set(headings) - {""}
    return {heading for heading in headings if heading.rpartition("___")[0] in present}


SITES = vendor_header("localization_prob", "amino_acid", "protein", "position", wanted=WANTED)
REMEDY = "Use Phospho (STY)Sites.txt, from the same folder."
KEYS = keys_named(
    "protein",
    "amino_acid",
    "position",
    "localization_prob",
    "gene_names",
    "fasta_headers",
    "leading_proteins",
    "positions",
    "proteins",
    "positions_within_proteins",
)
LAYOUTS = (
    Layout(
        "maxquant",
        replace(SITES, unwanted=_split_with_a_total),
        read_maxquant,
        KEYS,
    ),
    wrong_file(vendor_header("majority_protein_ids", wanted="majority"), "MaxQuant's table of protein groups", REMEDY),
    wrong_file(
        vendor_header("sequence", "leading_razor_protein", wanted="sequence"), "MaxQuant's table of peptides", REMEDY
    ),
)
