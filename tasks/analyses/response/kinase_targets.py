"""The enzymes that act on the predictors of a phenotype, since drugs hit enzymes and not sites."""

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
    # A candidate counts once, and for less where the enzyme acts on only some of its members.
    weight = pl.col("stability") * pl.col("r") ** 2 / pl.col("n_alike")
    predictors = ranked.join(enzymes, "feature").join(of_substrates, "enzyme").sort("candidate", "feature")
    predictors = predictors.with_columns(score=weight.sum().over("enzyme") * pl.col("substrate_r").abs())
    # Priors list many enzymes for a site. Its action passes only to the likeliest kinase and phosphatase.
    is_likeliest = (pl.col("score") == pl.col("score").max().over("feature", "sign")) & pl.col(
        "direction"
    ).is_not_null()
    ways = (pl.col("direction") * pl.col("sign")).drop_nulls()
    rows = (
        predictors.with_columns(is_likeliest=is_likeliest)
        .group_by(kinase="enzyme")
        .agg(
            pl.col("score", "n_substrates", "substrate_r", "raising", "lowering").first(),
            predictors=pl.col("feature"),
            n_predictors=pl.len(),
            direction=pl.when(ways.n_unique() == 1, pl.col("is_likeliest").any()).then(ways.first()),
        )
    )
    share = pl.when(pl.col("direction") > 0).then("raising").otherwise("lowering")
    rows = rows.with_columns(action=action_for(pl.when(share >= AGREEING).then("direction"), goal))
    rows = rows.drop("direction", "raising", "lowering")
    rows = rows.sort(pl.col("action").is_null(), -pl.col("score"), "kinase").with_row_index("rank", 1)
    drugs = [sorted(agent for agent, targets in declared.items() if kinase in targets) for kinase in rows["kinase"]]
    results.add(KINASE_TARGETS, rows.with_columns(drugs=pl.Series(drugs, dtype=pl.List(pl.String))))
