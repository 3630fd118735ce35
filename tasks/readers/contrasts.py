"""Fold changes that were computed elsewhere."""

from phosflow.schemas.inputs import CONTRASTS
from phosflow.tasks.readers.grid import Grid, having
from phosflow.tasks.readers.parsed import Layout, Parsed, read_sheet, refuse_lookalikes
from phosflow.tasks.readers.sites import add_features, stated_sites

ALIASES = {
    "log2_fc": ("log2fc", "log2foldchange", "log2_fold_change"),
    "adj_p": ("adj_p_val", "adj_p_value", "adj_pvalue", "padj", "p_adj", "fdr", "q_value", "qvalue"),
}


def read_contrasts(grid: Grid, parsed: Parsed) -> None:
    sheet = read_sheet(grid, CONTRASTS, ALIASES, "log2_fc")
    parsed.sheets.append(sheet)
    add_features(parsed.results, stated_sites(grid, sheet.rows["feature"]), sheet.rows["log2_fc"].is_not_null())
    refuse_lookalikes(grid, sheet, {})


TIDY = Layout("long", having("feature", "condition"), read_contrasts)
