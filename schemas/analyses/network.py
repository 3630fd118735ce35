"""`kind: network`: which features and cues act on which features."""

from typing import Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.panel import PanelAnalysis
from phosflow.schemas.results import EDGE_CONFIDENCES
from phosflow.schemas.table import Table, integer, number, text

NETWORK_NODES = Table(
    "network_nodes",
    "The features and cues that a network was fitted on.",
    (
        text("node", "The feature or cue."),
        text("node_type", "`feature` or `cue`."),
        number("q2", "Share of its variance predicted in left-out conditions. NULL for a cue.", optional=True),
        integer("n_filled", "How many of its values were missing and filled in."),
    ),
    key=("node",),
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
        number("threshold", "The lowest selected confidence."),
        number("mean_q2", "Mean Q2 of the features, to choose `components` by.", optional=True),
    ),
)

ELIMINATED_EDGES = Table(
    "eliminated_edges",
    "Pairs that DIONESUS removed before its refit. Not stored where `max_parents` applies.",
    (
        text("source", "The predictor."),
        text("target", "The predicted feature."),
        number("vip_first", "The first-pass VIP, which is below 1."),
    ),
    key=("source", "target"),
)


class Network(PanelAnalysis):
    version = 1
    tables = (EDGE_CONFIDENCES, NETWORK_NODES, NETWORK_FITS, ELIMINATED_EDGES)

    method: Literal["dionesus"] = "dionesus"
    cues: bool = True
    onset_min: dict[Name, float] = Field(default_factory=dict)
    components: int = Field(3, ge=1, le=20)
    refit: bool = True
    top_k: int | None = Field(None, ge=1)
    max_parents: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.onset_min and not self.cues:
            raise ValueError("onset_min has no effect with cues: false. Remove one of them.")
        return self

    def uses(self) -> list[Use]:
        return [self.use_of_dataset(optional=("treatments",) * self.cues)]
