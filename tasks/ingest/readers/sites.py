"""Site names, in the one spelling that the warehouse uses: `PROTEIN_S123`."""

from dataclasses import replace

import polars as pl

from phosflow.schemas.inputs import FEATURE_SITES, FEATURES
from phosflow.tasks.core.identifiers import ACCESSION, first_listed, is_date
from phosflow.tasks.core.results import Results, conform
from phosflow.tasks.core.sequences import FLANK, as_window, marked_peptides, peptide_sites, site_name
from phosflow.tasks.ingest.readers.grid import WINDOWS, Grid
from phosflow.tasks.ingest.readers.parsed import Key

# As stated in a column of sites: AKT1_S473, AKT1_pS473, AKT1-S473, AKT1 S473 or AKT1.S.473.
STATED_SITE = r"^(?<protein>\S+?|[\d-]+ 00:00:00)[_.: -]p?(?<residue>[A-Z])\.?(?<position>\d{1,6})$"
# A name that may or may not be a site is taken for one only in the warehouse's own spelling.
NAMED_SITE = r"^(?<protein>\S+?)_p?(?<residue>[A-Z])(?<position>\d{1,6})$"
# A feature may name several sites of one protein, as 4EBP1_pT37_pT46 does.
FEATURE_AS_SITES = r"^(?<protein>[^\s;]+?)(?<places>(?:_p?[STY]\d{1,6})+|;\d+)$"
# PhosR's names: accession, gene, site and sequence window, of which the first and last may be absent.
FIELDS_AS_SITE = rf"^(?:({ACCESSION});)?([^\s;]+);([STY]?\d{{1,6}})(?:;([A-Za-z_]*)[A-Za-z_;|]*)?$"
FEATURE_AS_PEPTIDE = r"^(?:([^\s_;]+)[_; ]+)?((?:[A-Za-z*#]|[(\[][^ ]*[)\]]){6,})_?(?:-\d)?$"
SITE_COLUMNS = [column.name for column in FEATURE_SITES.columns]
LENIENT_SITES = replace(FEATURE_SITES, columns=tuple(replace(each, optional=True) for each in FEATURE_SITES.columns))
WINDOW_KEY = Key(WINDOWS[0], WINDOWS[1:], "The residues around the site, centred on it.")
STATED_KEYS = (
    Key("sites", ("site",), "The feature's sites, as a `;` list of names like `AKT1_S473`."),
    Key("accession", (), "The protein's UniProt accession."),
    WINDOW_KEY,
    Key("peptide", (), "The peptide, with its phosphates marked."),
)
DATED = "features whose gene symbol a spreadsheet has turned into a date, kept without a gene"


def split_sites(rows: pl.DataFrame, column: str, pattern: str = STATED_SITE) -> pl.DataFrame:
    """Add `protein`, `residue` and `position`, which are NULL where `column` is no site."""
    parts = pl.col(column).str.extract_groups(pattern).struct.unnest()
    return rows.with_columns(parts).with_columns(pl.col("position").cast(pl.Int64))


def stated_sites(grid: Grid, features: pl.Series) -> pl.DataFrame:
    """`feature`, `sites`, `accession`, `window` and `peptide` for each row of a file, from its optional columns."""
    return pl.DataFrame({"feature": features} | {key.name: grid.text(key.name, *key.aliases) for key in STATED_KEYS})


def unstated_sites(features: pl.Series) -> pl.DataFrame:
    """The same, for features that are a file's columns."""
    return features.to_frame("feature").with_columns(sites=pl.lit(None, pl.String))


def add_features(results: Results, stated: pl.DataFrame, has_value: pl.Series) -> None:
    """Add the features and their sites. `has_value` counts the values in each row of `stated`."""
    stated = stated.with_columns(n_values=has_value).drop_nulls("feature")
    results.add(FEATURES, stated.group_by("feature", maintain_order=True).agg(pl.col("n_values").sum()))
    absent = [pl.lit(None, pl.String).alias(name) for name in ("accession", "window", "peptide") if name not in stated]
    stated = stated.drop("n_values").with_columns(absent).unique(maintain_order=True)
    sites, windows = (pl.col(name).str.split(";") for name in ("sites", "window"))
    # A row with several sites may list a window for each.
    own = pl.when(windows.list.len() == sites.list.len()).then(windows.list.get("nth", null_on_oob=True))
    listed = (
        stated.drop_nulls("sites")
        .with_columns(nth=pl.int_ranges(sites.list.len()))
        .explode("nth")
        .with_columns(
            sites=sites.list.get("nth").str.strip_chars(), window=own.when(sites.list.len() == 1).then("window")
        )
        .filter(pl.col("sites") != "")
    )
    listed = split_sites(listed, "sites")
    malformed = listed.filter(pl.col("protein").is_null())["sites"].unique(maintain_order=True)
    results.note_each("sites that are not written like PROTEIN_S123, left out", malformed)
    named = (
        stated.filter(pl.col("sites").is_null().all().over("feature"))
        .with_columns(
            pl.col("feature")
            .str.replace(FIELDS_AS_SITE, "${2};${3}")
            .str.replace(r"^([^;]+);([STY]\d+)$", "${1}_${2}")
            .str.extract_groups(FEATURE_AS_SITES)
            .struct.unnest(),
            accession=pl.coalesce("accession", pl.col("feature").str.extract(FIELDS_AS_SITE)),
            window=pl.coalesce("window", pl.col("feature").str.extract(FIELDS_AS_SITE, 4)),
        )
        .drop_nulls("protein")
        .with_columns(pl.col("places").str.extract_all(r"[STY]?\d+"))
    )
    columns = ["feature", "protein", "accession", "residue", "position", "window"]
    placed = pl.concat(each.drop_nulls("protein").select(columns) for each in (listed, with_places(named)))
    add_sites(results, pl.concat([placed, _peptides(stated.join(placed, "feature", how="anti"))], how="diagonal"))


def with_places(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each of the `places`, such as S473 or 473. The `window` is dropped if a row has several places."""
    place = pl.col("places")
    rows = (
        rows.with_columns(window=pl.when(place.list.len() == 1).then("window")).explode("places").drop_nulls("places")
    )
    return rows.with_columns(residue=place.str.extract("^([A-Z])"), position=place.str.extract(r"(\d+)").cast(pl.Int64))


def _peptides(stated: pl.DataFrame) -> pl.DataFrame:
    """The sites of features that have a `peptide` or a `window` alone, or that are named like `LYN_VIEDNEyTAR`."""
    parts = pl.col("feature").str.extract_groups(FEATURE_AS_PEPTIDE).struct
    rows = stated.select(
        "feature",
        "accession",
        "window",
        protein=pl.coalesce(parts[0], "accession", pl.when(parts[1].is_null()).then("feature"), pl.lit("peptide")),
        peptide=pl.coalesce("peptide", pl.when(parts[1].str.count_matches("[A-Z]") >= 5).then(parts[1])),
    )
    middle = pl.col("window").str.len_chars() // 2
    left, centre, right = (pl.col("window").str.slice(*each) for each in ((0, middle), (middle, 1), (middle + 1,)))
    from_window = (left.str.to_uppercase() + centre.str.to_lowercase() + right.str.to_uppercase()).str.replace_all(
        "[^A-Za-z]", ""
    )
    written = rows.drop_nulls("peptide")
    windowed = rows.filter(pl.col("peptide").is_null()).drop_nulls("window").with_columns(peptide=from_window)
    if 2 * (written.height + windowed.height) < stated.height:
        return windowed.clear()
    return peptide_sites(pl.concat([written.with_columns(peptide=marked_peptides(written["peptide"])), windowed]))


def add_sites(results: Results, sites: pl.DataFrame) -> None:
    """`sites` has `feature`, `protein` and any other columns of `feature_sites`. An `accession` may be a `;` list."""
    dated = sites.filter(is_date(pl.col("protein")))["feature"].unique(maintain_order=True)
    results.note_each(DATED, dated)
    sites = sites.filter(~is_date(pl.col("protein")))
    sites = conform(LENIENT_SITES, sites.select(name for name in sites.columns if name in SITE_COLUMNS))
    window = as_window(pl.col("window"), pl.col("residue"))
    misfits = sites.filter(pl.col("window").is_not_null(), window.is_null())["feature"]
    results.note_each("sequence windows that are not centred on their site's residue, left out", misfits)
    sites = sites.with_columns(window=window, residue=pl.coalesce("residue", window.str.slice(FLANK, 1)))
    # Where a row gives its other proteins no positions of their own, they are tried at the same one.
    others = pl.col("accession").str.replace_all(r"\s", "").str.extract(r";(.+?);?$")
    place = pl.format("_{}{}", pl.col("residue").fill_null(""), "position")
    rows = sites.with_row_index().select("index", place=place, other=others.str.split(";")).explode("other")
    listed = rows.group_by("index", maintain_order=True).agg((pl.col("other") + pl.col("place")).str.join(";"))["other"]
    sites = sites.with_columns(
        site=pl.coalesce(site_name(), pl.format("{}_{}", "protein", "peptide")),
        accession=first_listed(pl.col("accession")),
        other_sites=pl.coalesce("other_sites", listed.replace("", None)),
    )
    results.add(FEATURE_SITES, sites.unique(FEATURE_SITES.key, keep="first", maintain_order=True))
