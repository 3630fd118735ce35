"""The enzymes that act on the predictors of a phenotype, since it is those that drugs hit."""

import polars as pl

from phosflow.schemas.analyses.response.targets import KINASE_TARGETS
from phosflow.tasks.core.results import Results

# Of an enzyme's measured substrates, this share must follow the phenotype the way that its action implies.
AGREEING = 2 / 3


def action_for(direction: pl.Expr, goal: str) -> pl.Expr:
    """What to do to something that raises (1) or lowers (-1) the phenotype."""
    raising, lowering = ("inhibit", "activate") if goal == "lower" else ("activate", "inhibit")
    return direction.replace_strict({1: raising, -1: lowering}, default=None, return_dtype=pl.String)


def add_kinase_targets(
    ranked: pl.DataFrame,
    singles: pl.DataFrame,
    enzymes: pl.DataFrame,
    declared: dict[str, set[str]],
    goal: str,
    results: Results,
) -> None:
    """`enzymes` has `feature`, `enzyme` and `sign`, and `declared` each agent's targets."""
    strongest = singles.sort(pl.col("r").abs(), "time_min").unique("feature", keep="last").select("feature", "r")
    effect = pl.col("r") * pl.col("sign")
    substrates = enzymes.join(strongest, "feature").sort("enzyme", "feature")
    of_substrates = substrates.group_by("enzyme").agg(
        n_substrates=pl.len(), substrate_r=effect.mean(), raising=(effect > 0).mean(), lowering=(effect < 0).mean()
    )
    predictors = ranked.join(enzymes, "feature").sort("candidate", "feature")
    ways = (pl.col("direction") * pl.col("sign")).drop_nulls()
    # A candidate counts once, and for less where the enzyme acts on only some of its members.
    weight = pl.col("stability") * pl.col("r") ** 2 / pl.col("n_alike")
    rows = predictors.group_by("enzyme").agg(
        predictors=pl.col("feature"),
        n_predictors=pl.len(),
        weight=weight.sum(),
        direction=pl.when(ways.n_unique() == 1).then(ways.first()),
    )
    share = pl.when(pl.col("direction") > 0).then("raising").otherwise("lowering")
    rows = rows.join(of_substrates, "enzyme").select(
        "predictors",
        "n_predictors",
        "n_substrates",
        "substrate_r",
        kinase="enzyme",
        score=pl.col("weight") * pl.col("substrate_r").abs(),
        action=action_for(pl.when(share >= AGREEING).then("direction"), goal),
    )
    rows = rows.sort(pl.col("action").is_null(), -pl.col("score"), "kinase").with_row_index("rank", 1)
    drugs = [sorted(agent for agent, targets in declared.items() if kinase in targets) for kinase in rows["kinase"]]
    results.add(KINASE_TARGETS, rows.with_columns(drugs=pl.Series(drugs, dtype=pl.List(pl.String))))
