"""`kind: network`: which features and cues act on which features."""

from typing import Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.panel import PanelAnalysis
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.table import Table, integer, number, text

CELL_LINE = text("cell_line", "With `by_cell_line`: whose network it is.", optional=True)

NETWORK_NODES = Table(
    "network_nodes",
    "The features and cues that a network was fitted on.",
    (
        text("node", "The feature or cue."),
        text("node_type", "`feature` or `cue`."),
        number("q2", "DIONESUS: the share of a feature's variance predicted in left-out conditions.", optional=True),
        integer("n_filled", "How many of its values were missing and filled in."),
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
        CELL_LINE,
    ),
    key=("cell_line",),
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
    "components": "dionesus",
    "refit": "dionesus",
    "lags": "dionesus",
    "interactions": "dionesus",
    "trees": "genie3",
}


class Network(PanelAnalysis):
    tables = (EDGE_CONFIDENCES, NETWORK_NODES, NETWORK_FITS, ELIMINATED_EDGES, EDGE_INTERACTIONS)

    method: Literal["blend", "dionesus", "spearman", "genie3", "tigress", "inferelator"] = "blend"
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
        return [
            self.use_of_dataset(optional=("treatments",) * self.cues + ("control",) * (self.cues or self.uses_time))
        ]
