"""`kind: network`: which features and cues act on which features."""

from typing import Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.panel import PanelAnalysis
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.inputs import SITE_ROLES
from phosflow.schemas.table import Column, Table, integer, number, text

CELL_LINE = text("cell_line", "With `by_cell_line`: the cell line of this network.", optional=True)

NETWORK_NODES = Table(
    "network_nodes",
    "The features and cues that a network was fitted on.",
    (
        text("node", "The feature or cue."),
        text("node_type", "`feature` or `cue`."),
        number("q2", "DIONESUS: the share of a feature's variance predicted in left-out conditions.", optional=True),
        integer("n_filled", "How many of the node's values were missing and were filled in."),
        integer(
            "module", "For the default method: the node's module in `network_modules`, if it has one.", optional=True
        ),
        CELL_LINE,
    ),
    key=("node", "cell_line"),
)

NETWORK_FITS = Table(
    "network_fits",
    "One row for each network.",
    (
        text("method", "The method."),
        text("transform", "The transform that was applied."),
        integer("n_observations", "The number of combinations of cell line, condition and time."),
        integer("n_features", "The number of features used."),
        integer("n_cues", "The number of drugs and stimuli used."),
        integer("n_edges", "The number of edges stored."),
        integer("n_selected", "The number of edges selected."),
        number("threshold", "The lowest selected confidence.", optional=True),
        number("mean_q2", "The mean Q2 of the features, which helps to choose `components`.", optional=True),
        number(
            "same_time_weight",
            "For the default method: nears 1 if signalling is faster than the sampling. Most edges then have no "
            "direction.",
            optional=True,
        ),
        number(
            "loading_sd",
            "The unequal loading that was found and removed, as a relative standard deviation.",
            optional=True,
        ),
        number(
            "expected_fdr",
            "For the default method: the expected share of false edges among those selected.",
            optional=True,
        ),
        number(
            "prior_weight", "How far the prior was trusted: 0 means not at all, and 1 at face value.", optional=True
        ),
        number(
            "prior_p", "How often the prior agrees as well with the data when its names are shuffled.", optional=True
        ),
        CELL_LINE,
    ),
    key=("cell_line",),
)

NETWORK_MODULES = Table(
    "network_modules",
    "Features that move together with no clear measured cause, as the substrates of an unmeasured kinase do.",
    (
        integer("module", "The module. The largest is 1."),
        integer("n_features", "The number of features in the module."),
        number("mean_r", "The mean correlation between the module's features."),
        Column("features", "VARCHAR[]", "The names of the module's features."),
        text(
            "kinase",
            "With a `prior`: the enzyme that has more known substrates in the module than chance would give.",
            optional=True,
        ),
        integer(
            "n_substrates",
            "The number of the module's features that are known substrates of that enzyme.",
            optional=True,
        ),
        number("p", "The exact hypergeometric chance of finding that many substrates.", optional=True),
        number(
            "adj_p",
            "The p-value adjusted for the false discovery rate (Benjamini-Hochberg), over all modules and enzymes.",
            optional=True,
        ),
        CELL_LINE,
    ),
    key=("module", "cell_line"),
)

NETWORK_PRIOR_EDGES = Table(
    "network_prior_edges",
    "The `prior` that a network was given, as edges between measured features.",
    (
        text("source", "The feature that acts."),
        text("target", "The feature that is acted on."),
        number("confidence", "The highest confidence among the records that join the two, from 0 to 1."),
    ),
    key=("source", "target"),
)

ELIMINATED_EDGES = Table(
    "eliminated_edges",
    "Pairs that DIONESUS removed before its refit. Not stored where `max_parents` applies.",
    (
        text("source", "The predictor."),
        text("target", "The predicted feature."),
        number("vip_first", "The variable importance in projection (VIP) in the first pass, which is below 1."),
        CELL_LINE,
    ),
    key=("source", "target", "cell_line"),
)

EDGE_INTERACTIONS = Table(
    "edge_interactions",
    "Pairs of parents whose product helps to predict a target in left-out conditions.",
    (
        text("target", "The predicted feature."),
        text("first_source", "The first parent."),
        text("second_source", "The second parent."),
        number("coefficient", "The coefficient of the product of their z-scores."),
        number("q2_gain", "How much the product raises the target's nested Q2."),
        CELL_LINE,
    ),
    key=("target", "first_source", "second_source", "cell_line"),
)
ONLY_FOR = {
    "prior": "blend",
    "fdr": "blend",
    "components": "dionesus",
    "refit": "dionesus",
    "lags": "dionesus",
    "interactions": "dionesus",
    "trees": "genie3",
}


class Network(PanelAnalysis):
    tables = (
        EDGE_CONFIDENCES,
        NETWORK_NODES,
        NETWORK_FITS,
        NETWORK_MODULES,
        NETWORK_PRIOR_EDGES,
        ELIMINATED_EDGES,
        EDGE_INTERACTIONS,
    )

    method: Literal["blend", "dionesus", "spearman", "genie3", "tigress", "inferelator"] = "blend"
    """`blend` gives each edge a probability. The others are published methods, for comparison."""
    prior: Name | None = None
    """For `blend`: known edges, which are trusted as far as the data agree with them."""
    fdr: float = Field(0.2, gt=0, lt=1)
    """For `blend`: the share of the selected edges that may be false."""
    correct_loading: bool | None = None
    """Estimate unequal loading from the data and remove it. By default `blend` does so on a panel that `normalize:
    auto` left alone."""
    cell_line: Name | None = None
    """Use only this cell line. By default the lines are moved to a common mean and pooled, as are batches that each
    hold their own conditions."""
    by_cell_line: bool = False
    """Infer a network for each cell line."""
    resamples: int = Field(0, ge=0, le=1000)
    """Infer the network again from this many random draws of 80% of the conditions, to give each edge a `stability`."""
    cues: bool = True
    """Add each drug or stimulus as a node, which is 1 while it acts and 0 otherwise. No edge leads into a cue."""
    onset_min: dict[Name, float] = Field(default_factory=dict)
    """Replace an agent's `start_min`, as `{EGF: 1}`. A stimulus that was added at time 0 has not yet acted on the
    sample taken at time 0."""
    components: int = Field(3, ge=1, le=20)
    """For `dionesus`: the number of PLS components. Compare choices by `network_fits.mean_q2`."""
    refit: bool = True
    """For `dionesus`: fit again without the weak predictors. Turn it off for small panels, where a lone remaining
    predictor always gets a VIP of 1."""
    lags: bool = False
    """For `dionesus`: use the order in time. There is then no Q2."""
    interactions: bool = False
    """For `dionesus`: also test the products of each target's five best parents."""
    trees: int = Field(100, ge=1, le=10_000)
    """For `genie3`: the number of trees in each random forest."""
    top_k: int | None = Field(None, ge=1)
    """Select this many best edges, in place of selecting by `fdr` or at the elbow."""
    max_parents: int | None = Field(None, ge=1)
    """How many of its best parents are stored for each target. By default all are, or 50 if there are over 500
    nodes."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.onset_min and not self.cues:
            raise ValueError("onset_min has no effect with cues: false. Remove one of them.")
        if self.cell_line and self.by_cell_line:
            raise ValueError("choose cell_line or by_cell_line, not both.")
        if self.top_k and self.fdr != type(self).model_fields["fdr"].default:
            raise ValueError("choose top_k or fdr, not both.")
        for name, method in ONLY_FOR.items():
            if self.method != method and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} belongs to `method: {method}`. Name that method, or remove it.")
        return self

    @property
    def transformed_by(self) -> str:
        return "sqrt" if self.transform == "auto" and (self.method == "blend" or self.lags) else super().transformed_by

    @property
    def uses_seed(self) -> bool:
        return bool(self.resamples or self.interactions or not (self.method == "spearman" or self.lags))

    @property
    def uses_time(self) -> bool:
        return self.lags or self.method in ("blend", "inferelator")

    def uses(self) -> list[Use]:
        optional = ("treatments",) * self.cues + ("control",) * (self.cues or self.uses_time)
        dataset = self.use_of_dataset(optional=optional + SITE_ROLES * bool(self.prior))
        return [dataset, *([Use("prior", self.prior, ("prior",))] if self.prior else [])]
