"""`kind: predict`: what untested agents, pairs and inhibitions would do, according to a network."""

from pydantic import Field

from phosflow.schemas.analyses.viability import VIABILITY_ROLES
from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.prepared import MEASURED
from phosflow.schemas.table import Table, flag, integer, number, text

PREDICTED_EFFECTS = Table(
    "predicted_effects",
    "The predicted change from no treatment. An agent acts at its largest dose; an inhibited feature is at its lowest.",
    (
        text("intervention", "The agents and inhibited features, joined by ` + `."),
        text("node", "The feature, or `viability`."),
        text("node_type", "`feature` or `phenotype`."),
        number("time_min", "In a time course, the time.", optional=True),
        number("log2_change", "The predicted log2 fold change against no treatment."),
        flag("is_tested", "Whether the dataset has a condition with exactly these agents."),
    ),
    key=("intervention", "node", "node_type", "time_min"),
)

PREDICTION_ACCURACY = Table(
    "prediction_accuracy",
    "How well conditions are predicted that were left out of both the network's inference and its fit.",
    (
        text("conditions", "`all`, or `combinations`: those with several agents that were each also tested alone."),
        text("node_type", "`feature`, pooled over features, or `phenotype`."),
        text("model", "`network`, or `sum_of_singles`: the log changes of the single agents, added up."),
        integer("n_conditions", "The number of conditions that were predicted."),
        number(
            "q2", "Q2: the share of the variance around each node's mean that is predicted, in log2.", optional=True
        ),
        number("rmse", "The root mean squared error, in log2."),
    ),
    key=("conditions", "node_type", "model"),
)


class Predict(Analysis):
    tables = (PREDICTED_EFFECTS, PREDICTION_ACCURACY)

    network: Name
    """The `network` analysis to predict from."""
    interventions: tuple[tuple[Name, ...], ...] | None = Field(None, min_length=1, max_length=10_000)
    """Lists of agents and features to inhibit, as `[[MEKi, AKTi], [MAPK1_T185]]`. By default: each agent, each pair of
    agents and, with up to 500 features, each feature."""
    hours: float | None = Field(None, gt=0)
    """Which duration of treatment to use, if the viability has several."""

    def uses(self) -> list[Use]:
        roles = (*MEASURED, "treatments")
        return [
            Use("network", self.network, ("network",)),
            Use("dataset", self.network, ("dataset",), roles, VIABILITY_ROLES, behind=True),
        ]
