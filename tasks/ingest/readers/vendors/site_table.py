"""What every site table needs: drop and count the doubtful rows, name the rest, and stack the values."""

import re
from dataclasses import dataclass

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import FEATURES, MEASUREMENTS, SAMPLES
from phosflow.schemas.study import MeasurementsFile
from phosflow.tasks.core.cells import whole_number
from phosflow.tasks.core.identifiers import ACCESSION, accession_in, first_listed, is_date
from phosflow.tasks.ingest.readers.grid import DESCRIPTIONS, WINDOWS, Grid
from phosflow.tasks.ingest.readers.measurements import each_repeated, repeated, sample_columns, stacked
from phosflow.tasks.ingest.readers.parsed import Parsed, Sheet
from phosflow.tasks.ingest.readers.sites import add_sites, with_places

# Vendors rename their flag columns, so any column with one of these words counts, and so does an id's prefix.
FLAG_WORDS = {"decoys": "reverse|decoy", "contaminants": "contaminant"}
FLAG_PREFIXES = {"decoys": r"(?i)^(rev_|decoy_|##)", "contaminants": r"(?i)^((sp|tr)\|)?(con_|cont_|contam_|crap)"}
FLAG_COLUMNS = rf".*({'|'.join(FLAG_WORDS.values())})"
YES = ("+", "true", "yes", "x", "1")
LARGEST_LOG2 = 64
PHOSPHORYLATION = r"(?i)phos|79\.96|unimod.21$"
# The other modifications that sit on serine, threonine or tyrosine.
NO_PHOSPHORYLATION = (
    r"(?i)hex|nac|glyc|gal|fuc|sulf|nitr|iod|ribos|adp|acet|methyl|oxid|hydr|tmt|itraq|biotin|palm|unimod"
)


def options(grid: Grid) -> MeasurementsFile:
    return grid.file if isinstance(grid.file, MeasurementsFile) else MeasurementsFile(path=grid.file.path)


def places_in(text: pl.Series) -> pl.Series:
    """The sites in texts such as `S50S57`, `S240|S244` or `pY1068`, as lists."""
    return text.str.extract_all(r"[A-Z]\d{1,6}")


def is_phosphorylation(name: pl.Expr, residue: pl.Expr) -> pl.Expr:
    """Recognise it by its name or, since users name their own modifications, by its sitting only on S, T and Y."""
    on_sty = residue.is_in(["S", "T", "Y"]).all().over(name) & ~name.str.contains(NO_PHOSPHORYLATION)
    return name.str.contains(PHOSPHORYLATION) | on_sty


def place_of(residue: str = "residue", position: str = "position") -> pl.Expr:
    """A column of residues and one of positions, as `places`."""
    return pl.concat_list(pl.format("{}{}", residue, whole_number(position))).list.drop_nulls()


@dataclass
class SiteTable:
    """`rows` describes each row of the grid.

    It has `id`, the protein; `gene`, which may be NULL; and `places`, a list like ["S473"]. It may have
    `probability`, `suffix` for the feature's name, and `feature` to replace that name. `shared` has
    `row`, `id`, `gene` and `places` for each further protein that a row's peptide belongs to.
    """

    grid: Grid
    parsed: Parsed
    rows: pl.DataFrame
    shared: pl.DataFrame | None = None

    def __post_init__(self) -> None:
        self.grid.refuse_short_rows()
        found = {"window": WINDOWS, "description": DESCRIPTIONS}
        self.rows = self.rows.with_columns(
            first_listed(pl.col("id", "gene")),
            self.grid.cells["row"],
            accessions=pl.col("id").str.extract_all(rf"\b{ACCESSION}\b").list.join(";"),
            **{name: self.grid.text(*headings) for name, headings in found.items() if name not in self.rows.columns},
        ).with_columns(first_listed(pl.col("description")))

    def drop(self, is_dropped: pl.Series, what: str) -> None:
        is_dropped = is_dropped.fill_null(False)
        self.parsed.results.note(f"{what}, removed", int(is_dropped.sum()))
        if is_dropped.all():
            raise InputError(f"No phosphosite is left after removing the {what}.", "Is this a whole-proteome report?")
        if is_dropped.any():
            self.rows, self.grid.cells = self.rows.filter(~is_dropped), self.grid.cells.filter(~is_dropped)

    def keep_confident(self) -> None:
        for what, words in FLAG_WORDS.items():
            is_flagged = self.rows["id"].str.contains(FLAG_PREFIXES[what])
            for index in self.grid.take_matching(rf".*({words}).*"):
                is_flagged |= self.grid.cells[str(index)].cast(pl.String).str.to_lowercase().is_in(YES)
            self.drop(is_flagged, what)
        if "probability" in self.rows.columns:
            if (past := self.rows.filter(pl.col("probability") > 1 + 1e-6)).height:
                problem = f"The localisation probability {past[0, 'probability']:g} is over 1."
                raise InputError(
                    problem, "A spreadsheet may have lost decimal marks. Use the original file.", past[0, "row"]
                )
            cut = options(self.grid).min_localization
            self.drop(
                self.rows["probability"].fill_null(0) < cut, f"sites with a localisation probability under {cut:g}"
            )
        has_site = (self.rows["places"].list.len() > 0).fill_null(False) & self.rows["id"].is_not_null()
        if "feature" not in self.rows.columns:
            self.drop(~has_site, "rows that name no site")

    def name_features(self, *, merge: bool) -> None:
        """Name each row like its sites. Rows of one name are told apart by their protein, then merged or numbered."""
        accession = accession_in(pl.col("id"))
        is_mended = is_date(pl.col("gene")) & accession.is_not_null()
        self.parsed.results.note_each(
            "gene symbols that a spreadsheet has turned into dates, replaced by the accession",
            self.rows.filter(is_mended)["gene"].unique(maintain_order=True),
        )
        self.rows = self.rows.with_columns(gene=pl.when(~is_mended).then("gene"))
        protein = pl.coalesce(
            pl.col("gene").str.extract(r"^(\S+|[\d-]+ 00:00:00)$"), accession, pl.col("id").str.strip_prefix("lcl|")
        )
        self.rows = self.rows.with_columns(accession=accession, protein=protein)
        self.parsed.results.note(
            "rows with no gene symbol, named by their protein's id",
            self.rows.select((pl.col("protein") != pl.col("gene").fill_null("")).sum()).item(),
        )
        if "feature" in self.rows.columns:
            return
        suffix = pl.col("suffix").fill_null("") if "suffix" in self.rows.columns else pl.lit("")
        feature = pl.col("feature")
        rows = self.rows.with_columns(feature=pl.format("{}_{}{}", "protein", pl.col("places").list.join("_"), suffix))
        with_id = pl.format("{} ({})", feature, pl.coalesce("accession", "id"))
        rows = rows.with_columns(
            feature=pl.when(pl.col("id").n_unique().over(feature) > 1).then(with_id).otherwise(feature)
        )
        repeats = rows["feature"].filter(~rows["feature"].is_first_distinct())
        if not merge:
            self.parsed.results.note_each("rows that repeat a site, kept as numbered features", repeats)
            number = pl.int_range(1, pl.len() + 1).over(feature)
            rows = rows.with_columns(
                feature=pl.when(number > 1).then(pl.format("{} #{}", feature, number)).otherwise(feature)
            )
        self.rows = rows

    def site_rows(self) -> pl.DataFrame:
        is_listed = pl.col("accession").is_not_null() & pl.col("accessions").str.contains(";")
        rows = self.rows.with_columns(accession=pl.when(is_listed).then("accessions").otherwise("accession"))
        rows = rows.select(
            "row",
            "feature",
            "protein",
            "accession",
            "places",
            "window",
            "description",
            "^other_sites$",
            pl.col("^probability$").alias("localization"),
        )
        if self.shared is not None:
            accession = accession_in(pl.col("id"))
            protein = pl.coalesce(pl.when(~is_date(pl.col("gene"))).then("gene"), accession, "id")
            further = rows.select("row", "feature").join(self.shared, "row", maintain_order="left_right")
            further = further.select("row", "feature", "places", protein=protein, accession=accession)
            rows = pl.concat([rows, further], how="diagonal")
        return with_places(rows.drop_nulls("protein"))

    def cells(self, columns: dict[int, str]) -> pl.DataFrame:
        """A row for each cell of the sample columns, which `columns` names."""
        columns = sample_columns(self.grid, columns)
        return stacked(self.grid, list(columns)).with_columns(
            feature=repeated(self.rows["feature"].cast(pl.Categorical), len(columns)),
            sample=each_repeated(list(columns.values()), self.rows.height),
        )

    def finish(
        self,
        cells: pl.DataFrame,
        samples: pl.DataFrame,
        sites: pl.DataFrame,
        *,
        merge: bool = False,
        floor: float | None = 0,
    ) -> None:
        """Linear values up to `floor` are missing. With `merge`, the values of one feature and sample are added."""
        parsed, value = self.parsed, pl.col("value")
        if floor is not None and parsed.scale in (None, "linear"):
            is_floor = value.is_between(0, floor)
            what = "values of zero" if floor == 0 else f"values of {floor:g} or less"
            parsed.results.note(f"{what}, taken as not measured", cells.select(is_floor.sum()).item())
            cells = cells.with_columns(pl.when(~is_floor).then(value))
        if merge:
            n_values = cells["value"].count()
            total = value.sum() if parsed.scale in (None, "linear") else value.mean()
            cells = cells.group_by("feature", "sample", maintain_order=True).agg(
                pl.col("row", "column").sort_by(pl.col("value_text").is_null(), maintain_order=True).first(),
                pl.col("value_text").drop_nulls().first(),
                value=pl.when(value.count() > 0).then(total),
            )
            parsed.results.note(
                "values that were added to another value of the same site and sample", n_values - cells["value"].count()
            )
        features = cells.group_by("feature", maintain_order=True).agg(pl.col("row").first(), n_values=value.count())
        features = features.cast({"feature": pl.String})
        parsed.sheets += [
            Sheet(MEASUREMENTS, cells, value="value", check_key=False),
            Sheet(FEATURES, features.drop("n_values"), is_stored=False),
            Sheet(SAMPLES, samples, names=("sample", "condition")),
        ]
        parsed.results.add(FEATURES, features.drop("row").drop_nulls())
        add_sites(parsed.results, sites)

    def sample_places(self, columns: dict[int, str], plex: str | None = None) -> pl.DataFrame:
        """`plex` is a pattern that finds a sample's plex in its name. Where there are several, each is a batch."""
        headings = [self.grid.headings[index] for index in columns]
        names = list(columns.values())
        rows = pl.DataFrame({"sample": names, "condition": names, "column": headings, "row": self.grid.header_row})
        if plex and (plexes := rows["sample"].str.extract(plex)).drop_nulls().n_unique() > 1:
            self.parsed.results.note_each("plexes, each taken as a batch", plexes.unique(maintain_order=True))
            rows = rows.with_columns(batch=plexes)
        return rows

    def read(
        self, columns: dict[int, str], *, merge: bool = False, floor: float | None = 0, plex: str | None = None
    ) -> None:
        """All the steps, for a table with a column for each sample."""
        self.keep_confident()
        self.name_features(merge=merge)
        self.finish(self.cells(columns), self.sample_places(columns, plex), self.site_rows(), merge=merge, floor=floor)

    def read_long(self, samples: pl.DataFrame, quantity: int, floor: float = 0) -> None:
        """The steps after `keep_confident`, for a table whose `rows` have a `sample` each."""
        self.name_features(merge=True)
        cells = self.cells({quantity: ""}).with_columns(self.rows["sample"])
        samples = samples.unique(["sample", "condition"], keep="first", maintain_order=True)
        self.finish(cells, samples, self.site_rows(), merge=True, floor=floor)


def assume_linear(parsed: Parsed) -> None:
    """Take the values as linear, as the vendor writes them. If all are small, logs may have been taken, so the scale
    stays open.
    """
    if parsed.scale is None and (parsed.sheets[0].rows["value"] > LARGEST_LOG2).any():
        parsed.scale = "linear"


def run_names(paths: dict[int, str]) -> dict[int, str]:
    """Raw files' names without folder and extension, as long as that keeps them apart."""
    short = {index: run_name(path) for index, path in paths.items()}
    return short if len(set(short.values())) == len(set(paths.values())) else paths


def run_name(path: str) -> str:
    return re.sub(r"(?i)^.*[\\/]|(\.(raw|d|mzml|mzxml|wiff2?|dia|htrms))+$", "", path)
