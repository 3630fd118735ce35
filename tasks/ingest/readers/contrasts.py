"""Fold changes that were computed elsewhere: a plain table, the results of limma and similar tools, or KSEA input."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import CONTRASTS, FEATURES
from phosflow.tasks.ingest.readers.grid import Grid, Header, vendor_header
from phosflow.tasks.ingest.readers.parsed import (
    Layout,
    Parsed,
    Sheet,
    keys_named,
    keys_of,
    read_sheet,
    refuse_lookalikes,
)
from phosflow.tasks.ingest.readers.sites import STATED_KEYS, add_features, add_sites, stated_sites
from phosflow.tasks.ingest.readers.vendors.site_table import SiteTable, places_in

DEFAULT_CONDITION = "treated"
ALIASES = {
    "feature": ("id", "site", "phosphosite", "protein"),
    "condition": ("contrast", "comparison", "label"),
    "log2_fc": ("log2fc", "log2foldchange", "log2_fold_change", "logfc"),
    "adj_p": ("adj_p_val", "adj_p_value", "adj_pvalue", "padj", "p_adj", "fdr", "q_value", "qvalue"),
}
ONE_CONTRAST = replace(CONTRASTS, columns=tuple(column for column in CONTRASTS.columns if column.name != "condition"))


def _named(grid: Grid, parsed: Parsed) -> pl.Expr:
    condition = getattr(grid.file, "condition", None)
    if condition is None:
        parsed.results.note(
            f"the table names no condition, so its comparison is called {DEFAULT_CONDITION!r} (the option "
            "`condition` changes that)"
        )
    return pl.lit(condition or DEFAULT_CONDITION)


def read_contrasts(grid: Grid, parsed: Parsed) -> None:
    if not grid.names[0] and not {"feature", *ALIASES["feature"]} & set(grid.names):
        grid.headings[0] = grid.names[0] = "feature"
    has_conditions = bool({"condition", *ALIASES["condition"]} & set(grid.names))
    sheet = read_sheet(grid, CONTRASTS if has_conditions else ONE_CONTRAST, ALIASES, "log2_fc")
    if not has_conditions:
        grid.refuse_short_rows()
        rows = sheet.rows.with_columns(condition=_named(grid, parsed), column=pl.lit(sheet.headings["log2_fc"]))
        sheet = replace(sheet, table=CONTRASTS, rows=rows, names=("condition",))
    parsed.sheets.append(sheet)
    add_features(parsed.results, stated_sites(grid, sheet.rows["feature"]), sheet.rows["log2_fc"].is_not_null())
    refuse_lookalikes(grid, sheet, {})


def read_ksea(grid: Grid, parsed: Parsed) -> None:
    """`FC` is a linear ratio. `p` is not adjusted, and is left out."""
    rows = {"id": grid.text("protein"), "gene": grid.text("gene"), "places": places_in(grid.text("residue_both"))}
    table = SiteTable(grid, parsed, pl.DataFrame(rows | {"ratio": grid.numbers("fc")}))
    if (negative := table.rows.filter(pl.col("ratio") < 0)).height:
        raise InputError(
            "A ratio is negative.", "If these are logarithms, name the column log2_fc.", negative[0, "row"], "FC"
        )
    table.keep_confident()
    table.name_features(merge=False)
    change = pl.when(pl.col("ratio") > 0).then(pl.col("ratio").log(2))
    changes = table.rows.select("row", "feature", condition=_named(grid, parsed), log2_fc=change, column=pl.lit("FC"))
    parsed.sheets.append(Sheet(CONTRASTS, changes, value="log2_fc", names=("condition",)))
    parsed.results.add(FEATURES, changes.select("feature", n_values=pl.col("log2_fc").is_not_null()))
    add_sites(parsed.results, table.site_rows())


def _is_header(cells: Sequence[str]) -> bool:
    return bool({"log2_fc", *ALIASES["log2_fc"]} & set(cells))


LAYOUTS = (
    Layout(
        "ksea_app",
        vendor_header("gene", "residue_both", "fc"),
        read_ksea,
        keys_named("protein", "gene", "residue_both", "fc"),
    ),
    Layout(
        "long",
        Header("`feature`, `condition` and `log2_fc`", _is_header),
        read_contrasts,
        (*keys_of(CONTRASTS, ALIASES), *STATED_KEYS),
    ),
)
