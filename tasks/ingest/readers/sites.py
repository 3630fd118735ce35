"""Site names, in the one spelling that the warehouse uses: `PROTEIN_S123`."""

import polars as pl

from phosflow.schemas.inputs import FEATURE_SITES, FEATURES
from phosflow.tasks.core.identifiers import ACCESSION, is_date
from phosflow.tasks.core.results import Results
from phosflow.tasks.ingest.readers.grid import Grid

# As stated in a column of sites: AKT1_S473, AKT1_pS473, AKT1-S473, AKT1 S473 or AKT1.S.473.
STATED_SITE = r"^(?<protein>\S+?|[\d-]+ 00:00:00)[_.: -]p?(?<residue>[A-Z])\.?(?<position>\d{1,6})$"
# A name that may or may not be a site is taken for one only in the warehouse's own spelling.
NAMED_SITE = r"^(?<protein>\S+?)_p?(?<residue>[A-Z])(?<position>\d{1,6})$"
# A feature may name several sites of one protein, as 4EBP1_pT37_pT46 does.
FEATURE_AS_SITES = r"^(?<protein>[^\s;]+?)(?<places>(?:_p?[STY]\d{1,6})+)$"
# PhosR's names: accession, gene, site and sequence window, of which the first and last may be absent.
FIELDS_AS_SITE = rf"^(?:({ACCESSION});)?([^\s;]+);([STY]\d{{1,6}})(?:;[A-Z_]*)?;?$"
DATED = "features whose gene symbol a spreadsheet has made a date, kept without a gene"


def site_name(protein: str = "protein") -> pl.Expr:
    return pl.format("{}_{}{}", protein, "residue", "position")


def split_sites(rows: pl.DataFrame, column: str, pattern: str = STATED_SITE) -> pl.DataFrame:
    """Add `protein`, `residue` and `position`, which are NULL where `column` is no site."""
    parts = pl.col(column).str.extract_groups(pattern).struct.unnest()
    return rows.with_columns(parts).with_columns(pl.col("position").cast(pl.Int64))


def stated_sites(grid: Grid, features: pl.Series) -> pl.DataFrame:
    """`feature`, `sites` and `accession` for each row of a file, from its optional columns."""
    return pl.DataFrame({"feature": features, "sites": grid.text("sites", "site"), "accession": grid.text("accession")})


def unstated_sites(features: pl.Series) -> pl.DataFrame:
    """The same, for features that are a file's columns."""
    return features.to_frame("feature").with_columns(sites=pl.lit(None, pl.String), accession=pl.lit(None, pl.String))


def add_features(results: Results, stated: pl.DataFrame, has_value: pl.Series) -> None:
    """Add the features and their sites. `has_value` counts the values in each row of `stated`."""
    stated = stated.with_columns(n_values=has_value).drop_nulls("feature")
    results.add(FEATURES, stated.group_by("feature", maintain_order=True).agg(pl.col("n_values").sum()))
    stated = stated.drop("n_values").unique(maintain_order=True)
    listed = (
        stated.drop_nulls("sites")
        .with_columns(pl.col("sites").str.split(";"))
        .explode("sites")
        .with_columns(pl.col("sites").str.strip_chars())
        .filter(pl.col("sites") != "")
    )
    listed = split_sites(listed, "sites")
    malformed = listed.filter(pl.col("protein").is_null())["sites"].unique(maintain_order=True)
    results.note_each("sites that are not written like PROTEIN_S123, left out", malformed)
    named = (
        stated.filter(pl.col("sites").is_null().all().over("feature"))
        .with_columns(
            pl.col("feature")
            .str.replace(FIELDS_AS_SITE, "${2}_${3}")
            .str.extract_groups(FEATURE_AS_SITES)
            .struct.unnest(),
            accession=pl.coalesce("accession", pl.col("feature").str.extract(FIELDS_AS_SITE)),
        )
        .drop_nulls("protein")
        .with_columns(pl.col("places").str.extract_all(r"[STY]\d+"))
        .explode("places")
        .with_columns(residue=pl.col("places").str.head(1), position=pl.col("places").str.slice(1).cast(pl.Int64))
    )
    columns = ["feature", "protein", "accession", "residue", "position"]
    add_sites(results, pl.concat(each.drop_nulls("protein").select(columns) for each in (listed, named)))


def add_sites(results: Results, sites: pl.DataFrame) -> None:
    """`sites` has `feature`, `protein`, `accession`, `residue` and `position`, and perhaps `row`."""
    dated = sites.filter(is_date(pl.col("protein")))["feature"].unique(maintain_order=True)
    results.note_each(DATED, dated)
    sites = sites.filter(~is_date(pl.col("protein"))).drop("row", strict=False).with_columns(site=site_name())
    results.add(FEATURE_SITES, sites.unique(FEATURE_SITES.key, keep="first", maintain_order=True))
