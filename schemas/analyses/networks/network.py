"""`kind: network`: which features and cues act on which features."""

from typing import Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.panel import PanelAnalysis
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.inputs import SITE_ROLES
from phosflow.schemas.table import Column, Table, integer, number, text

CELL_LINE = text("cell_line", "With `by_cell_line`: whose network it is.", optional=True)

NETWORK_NODES = Table(
    "network_nodes",
    "The features and cues that a network was fitted on.",
    (
        text("node", "The feature or cue."),
        text("node_type", "`feature` or `cue`."),
        number("q2", "DIONESUS: the share of a feature's variance predicted in left-out conditions.", optional=True),
        integer("n_filled", "How many of its values were missing and filled in."),
        integer("module", "The default method: its module in `network_modules`, if it has one.", optional=True),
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
        integer("n_observations", "Combinations of cell line, condition and time."),
        integer("n_features", "Features used."),
        integer("n_cues", "Cues used."),
        integer("n_edges", "Edges stored."),
        integer("n_selected", "Edges that pass the threshold."),
        number("threshold", "The lowest selected confidence.", optional=True),
        number("mean_q2", "Mean Q2 of the features, to choose `components` by.", optional=True),
        number("same_time_weight", "The default method's w. Near 1, most edges have no direction.", optional=True),
        number("loading_sd", "The loading error that was found and removed, as a relative s.d.", optional=True),
        number("expected_fdr", "The default method: 1 - the mean probability of the selected edges.", optional=True),
        number("prior_weight", "How far the prior was trusted: 0 is not at all, and 1 at face value.", optional=True),
        number("prior_p", "How often it agrees as well with the data when its names are shuffled.", optional=True),
        CELL_LINE,
    ),
    key=("cell_line",),
)

NETWORK_MODULES = Table(
    "network_modules",
    "Features that move together with no clear measured cause, as the substrates of an unmeasured kinase do.",
    (
        integer("module", "From 1, by falling size."),
        integer("n_features", "Its members."),
        number("mean_r", "Their mean correlation."),
        Column("features", "VARCHAR[]", "Their names."),
        text("kinase", "With a `prior`: the enzyme whose substrates it holds beyond chance.", optional=True),
        integer("n_substrates", "The members that are known substrates of it.", optional=True),
        number("p", "The exact hypergeometric chance of that many.", optional=True),
        number("adj_p", "Benjamini-Hochberg, over all modules and enzymes.", optional=True),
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
        number("confidence", "The highest among the records that join them, from 0 to 1."),
    ),
    key=("source", "target"),
)

ELIMINATED_EDGES = Table(
    "eliminated_edges",
    "Pairs that DIONESUS removed before its refit. Not stored where `max_parents` applies.",
    (
        text("source", "The predictor."),
        text("target", "The predicted feature."),
        number("vip_first", "The first-pass VIP, which is below 1."),
        CELL_LINE,
    ),
    key=("source", "target", "cell_line"),
)

EDGE_INTERACTIONS = Table(
    "edge_interactions",
    "Pairs of parents whose product helps to predict a target in left-out conditions.",
    (
        text("target", "The predicted feature."),
        text("first_source", "One parent."),
        text("second_source", "The other."),
        number("coefficient", "Of the product of their z-scores."),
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
    prior: Name | None = None
    fdr: float = Field(0.2, gt=0, lt=1)
    correct_loading: bool | None = None
    cell_line: Name | None = None
    by_cell_line: bool = False
    resamples: int = Field(0, ge=0, le=1000)
    cues: bool = True
    onset_min: dict[Name, float] = Field(default_factory=dict)
    components: int = Field(3, ge=1, le=20)
    refit: bool = True
    lags: bool = False
    interactions: bool = False
    trees: int = Field(100, ge=1, le=10_000)
    top_k: int | None = Field(None, ge=1)
    max_parents: int | None = Field(None, ge=1)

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
