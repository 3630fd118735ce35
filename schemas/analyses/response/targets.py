"""`kind: targets`: which features to activate or inhibit, to move a phenotype."""

from typing import Any, Literal

from pydantic import Field, field_validator

from phosflow.schemas.analyses.response.response import CANDIDATE
from phosflow.schemas.analyses.shared_tables import SITE_MATCHES
from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.inputs import FEATURE, SITE_ROLES
from phosflow.schemas.table import Column, Table, flag, integer, number, path_nodes, text

_EVIDENCE = (
    text("action", "`activate` or `inhibit` the feature, to reach the `goal`. NULL where in doubt.", optional=True),
    integer("rank", "Of its candidate within this table, from 1. Features that cannot be told apart share a rank."),
    number("vip", "In PLS-VIP, at its most important time. NULL if it only resembles a predictor.", optional=True),
    number("coefficient", "In that model, on z-scores.", optional=True),
    number("time_min", "That time.", optional=True),
    *CANDIDATE,
    flag("is_shared", "Whether the other selecting methods keep it too.", optional=True),
)

DRUG_TARGETS = Table(
    "drug_targets",
    "Features that lie downstream of the driver and predict the phenotype.",
    (
        FEATURE,
        *_EVIDENCE,
        text("path", "From the driver to the phenotype: `->` activates, `-|` inhibits, `--` has no sign."),
        path_nodes(" -[>|-] "),
        integer("depth", "The network's edges on the path."),
        number("path_confidence", "The confidence of the weakest of them."),
        integer(
            "driver_effect", "1 if the driver raises the feature along the path, -1 if it lowers it.", optional=True
        ),
    ),
    key=("feature",),
)

GENERAL_TARGETS = Table(
    "general_targets",
    "Features that predict the phenotype and are not downstream of the driver, or are the driver.",
    (FEATURE, *_EVIDENCE, flag("is_driver", "Whether it is one of the driver's own features.")),
    key=("feature",),
)

KINASE_TARGETS = Table(
    "kinase_targets",
    "With a `prior`: the enzymes that act on the predictors of the phenotype.",
    (
        text("kinase", "The kinase or phosphatase."),
        integer("rank", "Those with an action first, and then by falling score, from 1."),
        text("action", "`activate` or `inhibit` the enzyme. NULL unless its substrates agree.", optional=True),
        number("score", "Its predictors' summed stability times r squared, times the size of `substrate_r`."),
        Column("predictors", "VARCHAR[]", "Its substrates in `drug_targets` and `general_targets`, best first."),
        integer("n_predictors", "How many those are."),
        integer("n_substrates", "Its measured substrates."),
        number("substrate_r", "Their mean correlation with the phenotype, reversed for a phosphatase."),
        Column("drugs", "VARCHAR[]", "The study's agents that have it among their `targets`."),
    ),
    key=("kinase",),
)

NEGATIVE_CONTROLS = Table(
    "negative_controls",
    "Features that no selecting method keeps, and that predict nothing by themselves at any time.",
    (
        FEATURE,
        integer("rank", "By rising absolute correlation, from 1."),
        number("r", "Its strongest correlation with the phenotype."),
        flag("is_downstream", "Whether it lies downstream of the driver."),
    ),
    key=("feature",),
)

CUE_TARGETS = Table(
    "cue_targets",
    "The features that each cue acts on in the network.",
    (
        text("cue", "The drug or stimulus."),
        FEATURE,
        integer("rank", "Within the cue, by falling confidence."),
        number("confidence", "The edge's."),
        integer("sign", "1 raises the feature, -1 lowers it.", optional=True),
        text(
            "relation",
            "To the cue's declared targets: `target`, `substrate` (by the `prior`) or `off_target`. "
            "NULL where it has none, or the prior knows no enzyme for the feature.",
            optional=True,
        ),
    ),
    key=("cue", "feature"),
)

DRUG_TARGET_SUMMARIES = Table(
    "drug_target_summaries",
    "One row for each search for targets.",
    (
        text("drivers", "The driver's nodes, as a `;` list."),
        text("phenotype", "What is to be moved."),
        text("goal", "`lower` or `raise`."),
        number("q2", "The response model's nested Q2."),
        number("p", "Its permutation p."),
        flag("is_predictive", "Whether it beats chance. If not, no feature is ranked."),
        integer("n_downstream", "Features within `depth` edges of the driver."),
        integer("n_targets", "Rows of `drug_targets`."),
    ),
)


class Targets(Analysis):
    is_random = False
    tables = (
        DRUG_TARGETS,
        GENERAL_TARGETS,
        KINASE_TARGETS,
        NEGATIVE_CONTROLS,
        CUE_TARGETS,
        DRUG_TARGET_SUMMARIES,
        SITE_MATCHES,
    )

    network: Name
    response: Name
    driver: tuple[Name, ...] = Field(min_length=1)
    depth: int = Field(1, ge=1, le=10)
    goal: Literal["lower", "raise"] = "lower"
    min_confidence: float | None = Field(None, ge=0)
    prior: Name | None = None

    @field_validator("driver", mode="before")
    @classmethod
    def _accept_one(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    def uses(self) -> list[Use]:
        return [
            Use("network", self.network, ("network",)),
            Use("response", self.response, ("response",)),
            Use(
                "dataset",
                self.network,
                ("dataset",),
                ("measurements",),
                ("treatments", "control", *SITE_ROLES),
                behind=True,
            ),
            *([Use("prior", self.prior, ("prior",))] if self.prior else []),
        ]
