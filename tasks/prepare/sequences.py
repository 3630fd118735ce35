"""What a dataset's FASTA adds to its sites: the positions of peptides, and windows, genes and descriptions."""

import polars as pl

from phosflow.tasks.core.results import Results
from phosflow.tasks.core.sequences import PAST_END, UNKNOWN, site_name, window_at

# A gene's reviewed, canonical entry goes before its isoforms and fragments.
PREFERENCE = (
    ~pl.col("is_reviewed"),
    pl.col("entry").str.contains("-"),
    -pl.col("sequence").str.len_bytes().cast(int),
    "entry",
)


def _alike(letters: pl.Expr) -> pl.Expr:
    """Make leucine and isoleucine the same letter, since a mass spectrometer cannot tell them apart."""
    return letters.str.to_uppercase().str.replace_all("I", "L", literal=True)


def _located(sites: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """Every entry that holds a site's peptide, with the site's position there."""
    sites = sites.with_columns(bare=_alike(pl.col("peptide")))
    peptides, sequence = sites["bare"].unique().to_list(), _alike(pl.col("sequence"))
    found = entries.with_columns(bare=sequence.str.extract_many(peptides, overlapping=True).list.unique())
    position = sequence.str.find(pl.col("bare"), literal=True) + pl.col("peptide").str.find("[sty]") + 1
    return sites.join(found.explode("bare"), "bare").with_columns(position=position.cast(pl.Int64))


def with_sequences(sites: pl.DataFrame, fasta: pl.DataFrame, results: Results) -> pl.DataFrame:
    """Rows of `feature_sites`, completed from rows of `protein_sequences`. What does not fit them stays as it is."""
    entries = fasta.select("gene", "is_reviewed", "sequence", entry="accession", entry_description="description")
    sites = sites.with_row_index()
    is_peptide, position = pl.col("position").is_null(), pl.col("position")
    known = sites.filter(~is_peptide)
    candidates = [
        known.join(entries, left_on=pl.col("accession").fill_null(pl.col("protein")), right_on="entry", coalesce=False),
        known.join(entries, left_on="protein", right_on="gene", coalesce=False),
    ]
    if (peptides := sites.filter(is_peptide).drop_nulls("peptide")).height:
        candidates.append(_located(peptides, entries))
    letter = pl.col("sequence").str.slice(position - 1, 1)
    fitting = pl.concat(candidates, how="diagonal").filter(
        (letter == pl.col("residue")).fill_null(letter.is_in(["S", "T", "Y"]))
    )
    is_stated = [pl.col("entry").eq_missing(pl.col("accession")), pl.col("gene").eq_missing(pl.col("protein"))]
    others = pl.when(pl.col("peptide").is_not_null()).then(pl.format("{}_{}{}", "entry", letter, position))
    best = (
        fitting.sort("index", *(~each for each in is_stated), *PREFERENCE)
        .with_columns(others=others.slice(1).drop_nulls().str.join(";").over("index").replace("", None))
        .unique("index", keep="first", maintain_order=True)
    )
    # A window that the search engine gave is that of the sequence which it searched.
    is_whole = ~pl.col("window").str.contains(UNKNOWN, literal=True)
    is_unnamed = pl.col("peptide").is_not_null() | (pl.col("protein") == pl.col("entry"))
    completed = best.with_columns(
        protein=pl.when(is_unnamed).then(pl.coalesce("gene", "entry")).otherwise("protein"),
        accession=pl.when(pl.col("peptide").is_null()).then(pl.col("accession")).fill_null(pl.col("entry")),
        residue=letter,
        window=pl.when(is_whole).then("window").otherwise(window_at(pl.col("sequence"), position, PAST_END)),
        description=pl.coalesce("description", "entry_description"),
        other_sites=pl.coalesce("other_sites", "others"),
    ).with_columns(site=site_name())
    rest = sites.join(completed, "index", how="anti")
    results.note(f"sites that were found in the FASTA, of {sites.height:,}", completed.height)
    results.note_each("sites that the FASTA lacks, or where it has another residue", rest["site"].unique().sort())
    whole = pl.concat([completed.select(sites.columns), rest]).sort("index").drop("index")
    whole = whole.with_columns(pl.col("organism").fill_null(pl.lit(fasta["organism"][0], pl.String)))
    return whole.unique(["feature", "site"], keep="first", maintain_order=True)
