"""Measurements and protein abundances, wide or long."""

import re
from functools import partial

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import FEATURES, MEASUREMENTS, PROTEINS, SAMPLES
from phosflow.schemas.table import Table
from phosflow.tasks.core.cells import as_numbers, as_text, loose_numbers
from phosflow.tasks.core.identifiers import ANTIBODY_NAME, is_date
from phosflow.tasks.ingest.readers.grid import Grid, Header, having
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed, Sheet, keys_of, read_sheet
from phosflow.tasks.ingest.readers.sites import DATED, STATED_KEYS, add_features, stated_sites, unstated_sites

SAMPLE_HEADINGS = ("sample", "sample_id", "sample_name")
FEATURE_HEADINGS = ("antibody", "id", "name", "protein", "gene", "site", "phosphosite", "peptide")
# Whole headings, since a sample may well be called `gene_ko`.
ANNOTATION = re.compile(
    r"(site_)?positions?(_(with)?in_.*)?|residue|amino_acid|((modified|annotated|peptide|flanking)_)?sequence"
    r"|(sequence_?)?window|peptide|(genes?|proteins?)(_?(names?|symbols?|ids?))?|symbol|description|uniprot(_?(id|acc(ession)?))?"
    r"|entrez(_?(gene_?)?id)?|ref(erence)?_?int(ensity)?(_.*)?|(best_)?locali[sz]ation_prob(ability)?"
    r"|(delta_)?score|pep|charge|mass|m_z|length|multiplicity|id|notes?|comments?"
)
# In log2: the median, and the lowest percentile, of intensities among which 0 cannot have been measured.
FAR_ABOVE_ZERO = {0.5: 8, 0.01: 3}
LOG2_PER_UNIT = {"log2": 1.0, "ln": 1.4427, "log10": 3.3219}


def _table(parsed: Parsed) -> Table:
    return PROTEINS if parsed.role == "proteins" else MEASUREMENTS


def stacked(grid: Grid, columns: list[int]) -> pl.DataFrame:
    """Stack columns of numbers into one long frame, with `row`, `column`, `value` and `value_text`."""
    headings = [grid.headings[index] for index in columns]
    cells = [grid.cells[str(index)] for index in columns]
    numbers = as_numbers(grid.cells["row"], cells, headings, grid.file.decimal)
    return numbers.rename({"text": "value_text"}).with_columns(
        row=repeated(grid.cells["row"], len(columns)), column=each_repeated(headings, grid.cells.height)
    )


def repeated(values: pl.Series, times: int) -> pl.Series:
    """The repeats share one piece of memory."""
    return pl.concat([values.rechunk()] * times, rechunk=False)


def each_repeated(names: list[str], times: int) -> pl.Series:
    every = pl.Series(names, dtype=pl.Categorical)
    return pl.concat([every.new_from_index(place, times) for place in range(len(names))] or [every], rechunk=False)


def _add_design(parsed: Parsed, samples: pl.DataFrame, stated: pl.DataFrame, n_values: pl.Series) -> None:
    has_design = parsed.role == "measurements"
    samples = samples.with_columns(condition="sample")
    parsed.sheets.append(Sheet(SAMPLES, samples, is_stored=has_design, names=("sample", "condition")))
    if has_design:
        add_features(parsed.results, stated, n_values)


def _has_samples_in_rows(grid: Grid, first: int) -> bool:
    """Follow the study's `orientation`. Without one, the samples are the rows if the first column is headed `sample`,
    or if the headings name phosphosites and the first column does not.
    """
    if orientation := getattr(grid.file, "orientation", None):
        return bool(orientation == "samples_in_rows")
    if grid.names[first] in (*SAMPLE_HEADINGS, "feature"):
        return grid.names[first] != "feature"
    names = pl.Series(grid.headings), as_text(grid.cells[str(first)])
    return [each.str.contains(ANTIBODY_NAME).any() for each in names] == [True, False]


def _read_transposed(grid: Grid, parsed: Parsed, first: int) -> None:
    columns = sample_columns(grid, grid.take_rest())
    names, samples = list(columns.values()), as_text(grid.cells[str(first)])
    cells = stacked(grid, list(columns)).with_columns(feature="column", sample=repeated(samples, len(names)))
    features = pl.DataFrame({"feature": names, "column": names, "row": grid.header_row})
    parsed.sheets += [
        Sheet(_table(parsed), cells, value="value", check_key=False),
        Sheet(FEATURES, features, is_stored=False),
    ]
    parsed.results.note("the samples were taken to be the rows (the option `orientation` changes that)")
    n_values = cells["value"].is_not_null().to_numpy().reshape(len(names), -1).sum(axis=1)
    # R puts an X before a name that starts with a digit.
    unmangled = features["feature"].str.extract(r"^X(\d\S*_p[STY]\d+)$")
    stated = unstated_sites(features["feature"]).with_columns(sites=unmangled)
    places = grid.cells.select("row", sample=samples, column=pl.lit(grid.headings[first]))
    _add_design(parsed, places, stated, pl.Series(n_values))


def sample_columns(grid: Grid, columns: list[int] | dict[int, str]) -> dict[int, str]:
    if not columns:
        raise InputError("There is no column of values.", "Export a column for each sample.", grid.header_row)
    return columns if isinstance(columns, dict) else {index: grid.headings[index] for index in columns}


def is_annotation(grid: Grid, index: int) -> bool:
    """`pos` is a position if it holds whole numbers and has no `neg` beside it."""
    if grid.names[index] == "pos" and "neg" not in grid.names:
        return bool((loose_numbers(grid.cells[str(index)]) % 1 == 0).all())
    return bool(ANNOTATION.fullmatch(grid.names[index]))


def _dates_apart(parsed: Parsed, features: pl.Series) -> pl.Series:
    """Number the genes that became the same date, as MARC1 and MARCH1 do.

    If most features are plain numbers, they are ids, and none is taken for a spreadsheet's day number.
    """
    name = pl.col(features.name)
    is_dated = is_date(name) & (name.str.contains(r"^\d+$").mean() <= 0.5)
    if not len(dated := features.to_frame().filter(is_dated).to_series()):
        return features
    parsed.results.note_each(DATED, dated)
    number = pl.int_range(1, pl.len() + 1).over(name)
    apart = pl.when(is_dated, number > 1).then(pl.format("{} #{}", name, number)).otherwise(name)
    return features.to_frame().select(apart).to_series()


def drop_zero_spike(parsed: Parsed) -> None:
    """Treat zeros far below the other log intensities as missing. Among log ratios, zero is a value."""
    sheet, is_zero = parsed.sheets[0], pl.col("value") == 0
    if parsed.scale not in LOG2_PER_UNIT or not (zeros := sheet.rows["value"] == 0).any():
        return
    others = sheet.rows["value"].filter(~zeros) * LOG2_PER_UNIT[parsed.scale]
    if all((others.quantile(share) or 0) > least for share, least in FAR_ABOVE_ZERO.items()):
        parsed.results.note("values of zero far below the other log intensities, taken as missing", int(zeros.sum()))
        sheet.rows = sheet.rows.with_columns(pl.when(~is_zero).then("value"))
        if (features := parsed.results.tables.get(FEATURES)) is not None:
            counts = sheet.rows.group_by("feature").agg(n_values=pl.col("value").count().cast(pl.Int64))
            parsed.results.tables[FEATURES] = features.update(counts.cast({"feature": pl.String}), on="feature")


def read_wide(grid: Grid, parsed: Parsed) -> None:
    grid.refuse_short_rows()
    index = grid.take("feature") or 0
    grid.taken.add(index)
    if _has_samples_in_rows(grid, index):
        _read_transposed(grid, parsed, index)
        return
    # Matrices that were made from MaxQuant's output may still hold its decoys and contaminants. A table that
    # is headed `feature` was prepared for us, and is read back as it was written.
    is_prepared = grid.names[index] == "feature"
    for what, prefix in (("decoys", "REV__"), ("contaminants", "CON__")):
        is_marked = as_text(grid.cells[str(index)]).str.starts_with(prefix).fill_null(False)
        note = f"features named like {what} ({prefix}), kept" if is_prepared else f"{what}, removed"
        parsed.results.note(note, int(is_marked.sum()))
        grid.cells = grid.cells.filter(~is_marked) if is_marked.any() and not is_prepared else grid.cells
    features = _dates_apart(parsed, as_text(grid.cells[str(index)]))
    stated = stated_sites(grid, features)
    columns = list(sample_columns(grid, [column for column in grid.free() if not is_annotation(grid, column)]))
    grid.taken.update(columns)
    names = [grid.headings[column] for column in columns]
    cells = stacked(grid, columns).with_columns(
        feature=repeated(features.cast(pl.Categorical), len(columns)), sample="column"
    )
    # With no feature and no sample repeated, no cell is: two short lists stand in for the long one.
    parsed.sheets.append(Sheet(_table(parsed), cells, value="value", check_key=False))
    parsed.sheets.append(
        Sheet(
            FEATURES,
            grid.cells.select("row", feature=features),
            {"feature": grid.headings[index]},
            is_stored=False,
        )
    )
    samples = pl.DataFrame({"sample": names, "column": names, "row": grid.header_row})
    n_values = cells["value"].is_not_null().to_numpy().reshape(len(columns), len(features)).sum(axis=0)
    _add_design(parsed, samples, stated, pl.Series(n_values))


def read_long(grid: Grid, parsed: Parsed) -> None:
    sheet = read_sheet(grid, _table(parsed), value="value")
    grid.refuse_short_rows()
    sheet.names = ()
    parsed.sheets.append(sheet)
    samples = sheet.rows.select("sample", "row", column=pl.lit(sheet.headings["sample"])).drop_nulls()
    stated = stated_sites(grid, sheet.rows["feature"])
    first_rows = samples.unique("sample", keep="first", maintain_order=True)
    _add_design(parsed, first_rows, stated, sheet.rows["value"].is_not_null())


def _holds_values(name: str) -> bool:
    return bool(name) and name != "feature" and not ANNOTATION.fullmatch(name)


matrix_header = partial(Header, holds_values=_holds_values)
# R and pandas write a matrix with nothing above its row names.
ROW_NAMES = matrix_header(
    "an empty first cell above the features", lambda cells: not cells[0] and len(cells) > 1 and all(cells[1:])
)

KEYS = (*keys_of(MEASUREMENTS), *STATED_KEYS)
WIDE_KEYS = (KEYS[0], *STATED_KEYS)
LAYOUTS = (
    Layout("long", Header("`feature`, `sample` and `value`", having("feature", "sample").matches), read_long, KEYS),
    Layout(
        "wide", matrix_header("`feature` and a column for each sample", having("feature").matches), read_wide, WIDE_KEYS
    ),
)
# Tried last, because many other tables start so too.
MATRICES = (
    Layout(
        "wide",
        matrix_header(None, lambda cells: cells[0] in (*FEATURE_HEADINGS, *SAMPLE_HEADINGS) and len(cells) > 1),
        read_wide,
    ),
    Layout("wide", ROW_NAMES, read_wide),
)
# Where the study states the orientation, the first heading does not matter.
ORIENTED = Layout("wide", matrix_header(None, lambda cells: len(cells) > 2 and all(cells[:3])), read_wide)
