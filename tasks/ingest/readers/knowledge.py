"""Protein sequences (FASTA), sets of genes or sites (GMT), and kinases' position-specific matrices."""

import re

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import KINASE_MATRICES, PROTEIN_SEQUENCES, SET_MEMBERS
from phosflow.tasks.core.cells import as_numbers, as_text, whole_number
from phosflow.tasks.core.identifiers import ACCESSION, accession_in, is_date, organism_in
from phosflow.tasks.core.sequences import as_window
from phosflow.tasks.ingest.readers.decoding import decoded
from phosflow.tasks.ingest.readers.formats import unzipped
from phosflow.tasks.ingest.readers.grid import Grid, Header, vendor_header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, Sheet, keys_named
from phosflow.tasks.ingest.readers.vendors.site_table import FLAG_PREFIXES

MAX_BYTES = {"FASTA": 500_000_000, "GMT": 100_000_000}
MAX_ENTRIES = 10_000_000
MATRIX_HEADING = re.compile(r"(-?[0-7])([A-Z])")


def _lines(content: bytes, encoding: str | None, what: str) -> pl.DataFrame:
    """`row` and `line`, without the empty ones."""
    content = unzipped(content, MAX_BYTES[what])
    if len(content) > MAX_BYTES[what] or max(map(content.count, (b"\n", b"\r", b"\t"))) > MAX_ENTRIES:
        raise InputError(
            f"The {what} file is past the limit of {MAX_BYTES[what]:,} bytes, or of {MAX_ENTRIES:,} lines or members.",
            "Keep only what the study needs.",
        )
    lines = pl.Series("line", decoded(content, encoding).splitlines(), pl.String).str.strip_chars()
    return lines.to_frame().with_row_index("row", 1).filter(pl.col("line") != "")


def read_fasta(content: bytes, encoding: str | None) -> Parsed:
    lines, line, header = _lines(content, encoding, "FASTA"), pl.col("line"), pl.col("header")
    is_header = line.str.starts_with(">")
    if lines.is_empty() or not lines["line"][0].startswith(">"):
        raise InputError(
            "The file is not a FASTA, because it does not start with `>`.",
            "Give the FASTA file that the search engine used.",
            1,
        )
    for row, text in lines.filter(~is_header, line.str.contains(r"[^A-Za-z*\s-]")).head(1).rows():
        raise InputError(f"{text!r:.40} is not a protein sequence.", "Start each protein's header with `>`.", row)
    entries = lines.group_by(entry=is_header.cum_sum(), maintain_order=True).agg(
        pl.col("row").first(), header=line.first().str.slice(1).str.strip_chars(), sequence=line.slice(1).str.join("")
    )
    name, parsed = header.str.extract(r"^(\S+)"), Parsed("fasta", "fasta", None)
    is_dropped = name.is_null() | (pl.col("sequence") == "") | name.str.contains("|".join(FLAG_PREFIXES.values()))
    parsed.results.note("decoys, contaminants and empty entries, removed", entries.filter(is_dropped).height)
    rows = entries.filter(~is_dropped).select(
        "row",
        accession=pl.coalesce(accession_in(name), name),
        gene=header.str.extract(r"(?:\bGN=|gene_symbol:|\[gene=)([^\s\]]+)"),
        description=header.str.extract(r"^\S+\s+(.+?)(?:\s+(?:OS|GN|OX)=.*)?$"),
        is_reviewed=name.str.starts_with("sp|"),
        sequence=pl.col("sequence").str.to_uppercase().str.replace_all("[^A-Z]", ""),
        organism=pl.lit(organism_in(entries["header"]), pl.String),
    )
    if rows.is_empty():
        raise InputError("The FASTA holds no protein sequence.", "Give the FASTA file that the search engine used.")
    parsed.sheets.append(
        Sheet(PROTEIN_SEQUENCES, rows.unique(["accession", "sequence"], keep="first", maintain_order=True))
    )
    return parsed


def read_gmt(content: bytes, encoding: str | None) -> Parsed:
    """A line has a name, a description and the members, separated by tabs. PTMsigDB ends a site in `;u` or `;d`."""
    lines, cells, member = _lines(content, encoding, "GMT"), pl.col("line").str.split("\t"), pl.col("member")
    sets = lines.select("row", gene_set=cells.list.first().str.strip_chars(' "'), member=cells.list.slice(2))
    rows = sets.explode("member").with_columns(member.str.strip_chars(' "')).filter(member != "")
    if rows.is_empty():
        raise InputError(
            "No line has members.",
            "In a GMT file, each line has a set's name, a description and the members, separated by tabs.",
            1,
        )
    parsed = Parsed("gene_sets", "gmt", None)
    parsed.results.note_each("sets with no members", sets.join(rows, "row", how="anti")["gene_set"])
    for row, name in sets.filter(~pl.col("gene_set").is_first_distinct()).select("row", "gene_set").head(1).rows():
        raise InputError(f"The set {name!r} is listed twice.", "Give each set a name of its own.", row)

    rows = rows.with_columns(
        sign=member.str.extract(";([ud])$").replace_strict({"u": 1, "d": -1}, default=None),
        member=member.str.replace(r"(;[ud]|,[\d.]+)$", ""),
    )
    place = member.str.extract_groups(r"^(?<protein>\S+?)[;_](?<residue>[STY])(?<position>\d{1,6})(?:-p)?$").struct
    is_window = member.str.contains(r"^[A-Za-z_]{3,}[STYsty][A-Za-z_]{3,}-p$|^[A-Za-z_]{7}[STYsty][A-Za-z_]{7}$")
    rows = rows.with_columns(place.unnest(), window=pl.when(is_window).then(as_window(member, pl.lit(None, pl.String))))
    is_other = pl.col("protein").is_null() & pl.col("window").is_null()
    is_unusable = is_other & (
        member.str.contains(r"-(p|ac|ub|m\d?|sm|gl)$") | is_date(member) & ~member.str.contains(r"^\d+$")
    )
    unusable = rows.filter(is_unusable)["member"]
    if len(unusable) == rows.height:
        raise InputError(
            f"{unusable[0]!r} is neither a gene nor a phosphosite.", "Use PTMsigDB's flanking or UniProt file.", 1
        )
    parsed.results.note_each("members that are neither a gene nor a phosphosite, dropped", unusable)
    rows = rows.filter(~is_unusable).with_columns(
        pl.col("position").cast(pl.Int64),
        protein=pl.when(is_other).then(member).otherwise("protein"),
        accession=pl.coalesce("protein", member).str.extract(f"^({ACCESSION})$"),
    )
    # A site that a set lists as both up and down says nothing.
    is_contested = pl.col("sign").n_unique().over("gene_set", "member") > 1
    parsed.results.note("members that a set lists with both signs, dropped", rows.filter(is_contested).height)
    rows = rows.filter(~is_contested).unique(SET_MEMBERS.key, keep="first", maintain_order=True)
    parsed.sheets.append(Sheet(SET_MEMBERS, rows, check_key=False))
    return parsed


def _read_long_matrices(grid: Grid, parsed: Parsed) -> None:
    rows = grid.cells.select(
        "row",
        **{name: grid.text(name) for name in ("kinase", "acceptor", "position", "residue")},
        log2_weight=grid.numbers("log2_weight"),
    )
    rows = rows.with_columns(pl.col("acceptor").fill_null("ST"), position=whole_number("position"))
    parsed.sheets.append(Sheet(KINASE_MATRICES, rows))


def _read_wide_matrices(grid: Grid, parsed: Parsed) -> None:
    """Read The Kinase Library's tables, which have a row for each kinase and columns such as `-3R`.

    A table that reaches position +5 is for tyrosine kinases. If no weight is negative, the logarithms are taken here.
    """
    places = {index: found for index in grid.free() if (found := MATRIX_HEADING.fullmatch(grid.headings[index]))}
    grid.taken.update({0, *places})
    headings = [grid.headings[index] for index in places]
    read = as_numbers(grid.cells["row"], [grid.cells[str(index)] for index in places], headings, grid.file.decimal)
    if read["text"].count():
        raise InputError(
            f"{read['text'].drop_nulls()[0]!r:.40} is not a number, so it cannot be a weight.",
            "Use the published file.",
        )
    cells = pl.DataFrame([(int(each[1]), each[2]) for each in places.values()], ["position", "residue"], orient="row")
    rows = cells.join(
        grid.cells.select("row", kinase=as_text(grid.cells["0"])), how="cross", maintain_order="left_right"
    )
    weights = read["value"] if (read["value"] < 0).any() else read["value"].clip(2**-10).log(2)
    rows = rows.with_columns(acceptor=pl.lit("Y" if 5 in cells["position"] else "ST"), log2_weight=weights)
    parsed.sheets.append(Sheet(KINASE_MATRICES, rows, value="log2_weight"))


MATRICES = (
    Layout(
        "kinase_matrices",
        vendor_header("kinase", "position", "residue", "log2_weight"),
        _read_long_matrices,
        keys_named("kinase", "acceptor", "position", "residue", "log2_weight"),
    ),
    Layout("kinase_matrices", Header(None, lambda cells: {"5p", "3r", "1p", "4k"} <= set(cells)), _read_wide_matrices),
)
