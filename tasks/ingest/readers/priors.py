"""Prior knowledge. Users cannot correct a database's flaws, so bad records are dropped and counted."""

import polars as pl

from phosflow.schemas.errors import InputError, suggest
from phosflow.schemas.inputs import ORTHOLOGUE_EDGES, PRIOR_EDGES
from phosflow.tasks.core.cells import as_numbers, as_text, loose_numbers, whole_number
from phosflow.tasks.core.identifiers import is_date, organism_in, organism_names
from phosflow.tasks.core.sequences import as_window, site_name
from phosflow.tasks.ingest.readers.grid import WINDOWS, Grid, Header, having
from phosflow.tasks.ingest.readers.parsed import Key, Layout, Parsed, Sheet
from phosflow.tasks.ingest.readers.sites import NAMED_SITE, WINDOW_KEY, split_sites

YES_OR_NO = {
    "true": True,
    "t": True,
    "yes": True,
    "1": True,
    "false": False,
    "f": False,
    "no": False,
    "0": False,
}
# The first that gives a record a sign decides: what an enzyme does to a site goes before its effect on the protein.
STATED_SIGNS = ("sign", "mor")
MODIFICATIONS = ("modification", "mechanism")
SIGN_HEADINGS = (*STATED_SIGNS, *MODIFICATIONS, "interaction", "interaction_type", "relation", "effect", "weight")
NEGATIVE = r"(?i)^(de-?phosph|phosphatase|inhib|down|repress|suppress|(in|de)activ|negativ|-*\|$)"
POSITIVE = r"(?i)^(phosphoryl|kinase|activ|up([^a-z]|reg|$)|stimul|induc|positiv|\+$|-*>$)"
# A kinase of one organism that was tested on a protein of another.
IS_MIXED = pl.any_horizontal(False, "^is_mixed$")


def signs_of(cells: pl.Series) -> pl.Series:
    """Numbers, and words such as `inhibits`, as -1, 0 or 1. NULL for anything else."""
    text, number = pl.lit(cells.cast(pl.String)), pl.lit(loose_numbers(cells))
    # Without a plus beside it, a dash may as well mean that the sign is not known.
    by_word = (
        pl.when(text.str.contains(NEGATIVE) | ((text == "-") & (text == "+").any()))
        .then(-1)
        .when(text.str.contains(POSITIVE))
        .then(1)
    )
    return pl.select(pl.when(number.is_finite()).then(number.sign()).otherwise(by_word).cast(pl.Int64)).to_series()


def _signs(grid: Grid, parsed: Parsed) -> pl.Series:
    """Each record's sign as text, from whichever column gives it. A word that is not understood is kept, so that the
    record is dropped later.
    """
    signs = pl.repeat(None, grid.cells.height, dtype=pl.String, eager=True)
    for name in filter(grid.has, SIGN_HEADINGS):
        cells = grid.text(name)
        read = signs_of(cells).cast(pl.String)
        if name in (*STATED_SIGNS, *MODIFICATIONS):
            read = read.fill_null(cells)
        else:
            unsigned = cells.filter(read.is_null() & signs.is_null()).drop_nulls().unique(maintain_order=True)
            parsed.results.note_each(f"words under `{name}` that give no sign", unsigned)
        signs = signs.fill_null(read)
    if grid.has("is_stimulation") and grid.has("is_inhibition"):
        up, down = (
            grid.text(name).str.to_lowercase().replace_strict(YES_OR_NO, default=False).cast(pl.Int64)
            for name in ("is_stimulation", "is_inhibition")
        )
        signs = signs.fill_null((up - down).cast(pl.String))
    for index in [] if signs.count() else grid.free():
        values = signs_of(as_text(grid.cells[str(index)], optional=True).drop_nulls().unique())
        if (values < 0).any() and 2 * values.count() > len(values):
            heading = grid.headings[index]
            remedy = f"If so, say `columns: {{sign: {heading}}}`. If not, list it in `ignore_columns`."
            raise InputError("The column looks like the records' signs.", remedy, grid.header_row, heading)
    return signs


def _confidences(grid: Grid, parsed: Parsed) -> pl.Series:
    """Read the confidences. Some databases grade their records with words or letters, which are noted and ignored."""
    read = as_numbers(grid.cells["row"], [grid.text("confidence")], ["confidence"], grid.file.decimal)
    parsed.results.note_each(
        "words under `confidence`, not read", read["text"].drop_nulls().unique(maintain_order=True)
    )
    return read["value"]


def columns(grid: Grid, **names: tuple[str, ...]) -> pl.DataFrame:
    """`row`, and as text each named column under the first heading that the file has for it."""
    return grid.cells.select("row", **{name: grid.text(*headings) for name, headings in names.items()})


def keep(parsed: Parsed, records: pl.DataFrame, is_kept: pl.Expr, otherwise: str) -> pl.DataFrame:
    dropped = records.filter(~is_kept.fill_null(False))["row"]
    parsed.results.note(f"records with {otherwise}, dropped", len(dropped), (f"row {row}" for row in dropped.head(5)))
    if len(dropped) == records.height:
        raise InputError(f"No record is usable: they have {otherwise}.", "Is it the right file?", dropped[0])
    return records.filter(is_kept)


def _of_one_organism(grid: Grid, parsed: Parsed, records: pl.DataFrame) -> pl.DataFrame:
    """Keep the records of the study's `organism`. If it states none, keep all, and take the main organism to be human,
    or the only one present.
    """
    present = records["organism"].drop_nulls().unique().sort().to_list()
    if not present:
        parsed.organism = organism_in(records["substrate"])
        return records
    wanted = getattr(grid.file, "organism", None) or (present[0] if len(present) == 1 else "human")
    if wanted not in present:
        raise InputError(f"No record is from {wanted}.", f"Choose with `organism`. {suggest(wanted, present)}")
    parsed.organism = wanted
    if not getattr(grid.file, "organism", None):
        return records.with_columns(pl.col("organism").fill_null("unknown"))
    return keep(
        parsed,
        records,
        (pl.col("organism") == wanted) & ~IS_MIXED,
        f"an organism other than {wanted} (the option `organism`)",
    )


def add_records(grid: Grid, parsed: Parsed, records: pl.DataFrame, *, needs_site: bool = True) -> None:
    """Keep the sound records. `sign` and `is_predicted`, if there, are still text."""
    absent = [name for name in ("sign", "is_predicted", "organism") if name not in records.columns]
    records = _of_one_organism(
        grid, parsed, records.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    )
    records, sign = records.with_columns(signed=signs_of(records["sign"])), pl.col("signed")
    is_predicted = pl.col("is_predicted").fill_null("no").str.to_lowercase().replace_strict(YES_OR_NO, default=None)
    has_site = pl.col("residue").str.contains("^[A-Z]$") & (pl.col("position") > 0)
    needs = {
        "no enzyme or source": pl.col("enzyme").is_not_null(),
        "no substrate or target": pl.col("substrate").is_not_null(),
        "a missing or malformed residue or position": has_site.fill_null(False) | (not needs_site),
        "a gene symbol that a spreadsheet has turned into a date": ~is_date(pl.col("enzyme"))
        & ~is_date(pl.col("substrate")),
        "a sign or modification that is not understood": pl.col("sign").is_null() | sign.is_not_null(),
        "a `predicted` that is neither true nor false": is_predicted.is_not_null(),
    }
    for fault, is_sound in needs.items():
        records = keep(parsed, records, is_sound, fault)
    organism = getattr(grid.file, "organism", None) or parsed.organism
    records = records.with_columns(
        site=pl.when(pl.col("residue").is_not_null()).then(site_name("substrate")),
        sign=sign.replace(0, None),
        is_predicted=is_predicted,
        organism=pl.col("organism").fill_null(pl.lit(organism, pl.String)),
        applies_to=pl.lit(getattr(grid.file, "apply_to", None), pl.String),
    ).drop("signed")
    windows = grid.cells.select("row", window=grid.text(*WINDOWS, "sequence"))
    records = records.join(
        windows.with_columns(confidence=_confidences(grid, parsed)), "row", how="left", maintain_order="left"
    )
    records = records.with_columns(window=as_window(pl.col("window"), pl.col("residue")))
    is_main = pl.col("organism").eq_missing(organism) & ~IS_MIXED
    parsed.sheets.append(Sheet(PRIOR_EDGES, records.filter(is_main)))
    if (others := records.filter(~is_main)).height:
        parsed.results.note(
            f"records with a kinase or substrate that is not {organism}, kept in orthologue_edges", others.height
        )
        parsed.sheets.append(Sheet(ORTHOLOGUE_EDGES, others, check_key=False))


def add_pairs(grid: Grid, parsed: Parsed, records: pl.DataFrame) -> None:
    """Records whose `target` is a site or a whole protein."""
    records = split_sites(records, "target", NAMED_SITE).with_columns(substrate=pl.coalesce("protein", "target"))
    add_records(grid, parsed, records, needs_site=False)


def read_enzyme_substrate(grid: Grid, parsed: Parsed) -> None:
    has_substrate = "substrate" in grid.names
    if "site" not in grid.names and not (has_substrate and {"residue", "position"} <= set(grid.names)):
        raise InputError(
            "The records name no site.",
            "Add a column `site`, or the columns `substrate`, `residue` and `position`.",
            grid.header_row,
        )
    records = columns(
        grid,
        enzyme=("enzyme", "kinase"),
        **{name: (name,) for name in ("substrate", "site", "enzyme_accession", "substrate_accession")},
        stated_residue=("residue",),
        stated_position=("position",),
        is_predicted=("predicted", "is_predicted"),
        database=("database", "source"),
        organism=("organism",),
    ).with_columns(sign=_signs(grid, parsed))
    # Beside a substrate, a site may be given as S473 alone.
    site = pl.when(pl.col("site").str.contains(r"^p?[A-Z]\d+$")).then(pl.format("{}_{}", "substrate", "site"))
    records = split_sites(records.with_columns(site=site.otherwise("site")), "site").with_columns(
        substrate=pl.col("substrate" if has_substrate else "protein"),
        residue=pl.coalesce(pl.col("stated_residue").str.to_uppercase(), "residue"),
        position=pl.coalesce(whole_number("stated_position"), "position"),
    )
    add_records(grid, parsed, records.with_columns(organism_names(pl.col("organism"))))


def read_source_target(grid: Grid, parsed: Parsed) -> None:
    records = columns(
        grid,
        enzyme=("source_genesymbol", "source"),
        target=("target_genesymbol", "target"),
        is_predicted=("predicted", "is_predicted"),
        database=("database",),
    ).with_columns(sign=_signs(grid, parsed))
    add_pairs(grid, parsed, records)


RECORD_KEYS = (
    Key(
        "sign",
        SIGN_HEADINGS[1:],
        "A number or a word, such as `inhibits`. The first of these that gives a sign decides.",
    ),
    Key("is_stimulation", (), "With `is_inhibition`: the sign, as two columns of true and false."),
    Key("is_inhibition", (), "See `is_stimulation`."),
    Key("confidence", (), "How sure the record is, as a number that is not negative."),
    Key("predicted", ("is_predicted",), "True if the record is a prediction and not an observation."),
    Key("database", (), "Where the record comes from."),
    WINDOW_KEY,
)
ENZYME_KEYS = (
    Key("enzyme", ("kinase",), "The kinase or phosphatase."),
    Key("site", (), "The site, as `AKT1_S473`, or as `S473` beside a `substrate`."),
    Key("substrate", (), "The protein that is acted on."),
    Key("residue", (), "With `position`, in place of `site`: the amino acid, as one letter."),
    Key("position", (), "The site's position in the substrate."),
    Key("enzyme_accession", (), "The enzyme's UniProt accession."),
    Key("substrate_accession", (), "The substrate's UniProt accession."),
    Key("organism", (), "The record's organism."),
)
PAIR_KEYS = (
    Key("source", ("source_genesymbol",), "The protein that acts."),
    Key("target", ("target_genesymbol",), "The protein or site that is acted on."),
)
ENZYME_SUBSTRATE = Layout(
    "enzyme_substrate",
    Header("`enzyme`", lambda cells: "enzyme" in cells or {"kinase", "site"} <= set(cells)),
    read_enzyme_substrate,
    (*ENZYME_KEYS, *RECORD_KEYS),
)
SOURCE_TARGET = Layout("source_target", having("source", "target"), read_source_target, (*PAIR_KEYS, *RECORD_KEYS))
