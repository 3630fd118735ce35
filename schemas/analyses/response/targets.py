"""`kind: targets`: which features to activate or inhibit, to move a phenotype."""

from typing import Literal

from pydantic import Field

from phosflow.schemas.analyses.response.response import CANDIDATE
from phosflow.schemas.analyses.shared_tables import SITE_MATCHES
from phosflow.schemas.analysis import Analysis, Name, OneOrMore, Use
from phosflow.schemas.inputs import FEATURE, SITE_ROLES
from phosflow.schemas.table import Column, Table, flag, integer, number, path_nodes, text

_EVIDENCE = (
    text(
        "action",
        "Whether to `activate` or `inhibit` the feature to reach the `goal`. NULL if the evidence is weak or "
        "does not agree.",
        optional=True,
    ),
    integer("rank", "The rank within this table, from 1. Features that cannot be told apart share a rank."),
    number(
        "vip",
        "The variable importance in PLS-VIP, at the feature's most important time. NULL if the feature only "
        "resembles a predictor.",
        optional=True,
    ),
    number("coefficient", "The coefficient in PLS-VIP, on z-scores.", optional=True),
    number("time_min", "The feature's most important time, in minutes.", optional=True),
    *CANDIDATE,
    flag("is_shared", "Whether the other selecting methods keep it too.", optional=True),
)

DRUG_TARGETS = Table(
    "drug_targets",
    "Features that lie downstream of the driver and predict the phenotype.",
    (
        FEATURE,
        *_EVIDENCE,
        text("path", "The path from the driver to the phenotype: `->` activates, `-|` inhibits, and `--` has no sign."),
        path_nodes(" -[>|-] "),
        integer("depth", "The number of the network's edges on the path."),
        number("path_confidence", "The confidence of the path's weakest edge."),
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
        integer("rank", "The rank, from 1. Enzymes with an action come first, and then those with the higher score."),
        text(
            "action", "Whether to `activate` or `inhibit` the enzyme. NULL unless its substrates agree.", optional=True
        ),
        number(
            "score",
            "The sum of stability times r squared over its `predictors`, multiplied by the absolute `substrate_r`.",
        ),
        Column(
            "predictors", "VARCHAR[]", "The enzyme's substrates in `drug_targets` and `general_targets`, best first."
        ),
        integer("n_predictors", "The number of `predictors`."),
        integer("n_substrates", "The number of the enzyme's substrates that were measured."),
        number(
            "substrate_r",
            "The mean correlation of its measured substrates with the phenotype, with the sign reversed for a "
            "phosphatase.",
        ),
        Column("drugs", "VARCHAR[]", "The study's drugs that have the enzyme among their `targets`."),
    ),
    key=("kinase",),
)

NEGATIVE_CONTROLS = Table(
    "negative_controls",
    "Features that no selecting method keeps, and that predict nothing by themselves at any time.",
    (
        FEATURE,
        integer("rank", "The rank by absolute correlation. 1 is the weakest."),
        number("r", "The feature's strongest correlation with the phenotype."),
        flag("is_downstream", "Whether it lies downstream of the driver."),
    ),
    key=("feature",),
)

CUE_TARGETS = Table(
    "cue_targets",
    "The features that each drug or stimulus acts on in the network.",
    (
        text("cue", "The drug or stimulus."),
        FEATURE,
        integer("rank", "The rank among the cue's edges. 1 is the most confident."),
        number("confidence", "The edge's confidence."),
        integer("sign", "1 if the cue raises the feature, and -1 if it lowers it.", optional=True),
        text(
            "relation",
            "Whether the feature is a declared `target` of the cue, a `substrate` of one in the `prior`, or an "
            "`off_target`. NULL if the cue has no targets, or the prior knows no enzyme for the feature.",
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
        text("phenotype", "The phenotype that is to be changed."),
        text("goal", "`lower` or `raise`."),
        number("q2", "The response model's nested Q2."),
        number("p", "The response model's p-value, from shuffled phenotypes."),
        flag("is_predictive", "Whether the response model beats chance. If not, no feature is ranked."),
        integer("n_downstream", "The number of features within `depth` edges of the driver."),
        integer("n_targets", "The number of rows in `drug_targets`."),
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
    """A `network` analysis."""
    response: Name
    """A `response` analysis that includes `pls_vip`."""
    driver: OneOrMore = Field(min_length=1)
    """Where the search starts: a feature, a site, a protein with all its features, a drug or stimulus, or a list of
    these."""
    depth: int = Field(1, ge=1, le=10)
    """How many edges downstream of the driver to look."""
    goal: Literal["lower", "raise"] = "lower"
    """Whether you want to lower or to raise the phenotype."""
    min_confidence: float | None = Field(None, ge=0)
    """Follow exactly the edges with at least this confidence. By default, the selected edges and each feature's best
    parent are followed."""
    prior: Name | None = None
    """Known substrates, to rank kinases and to recognise the substrates of a drug's targets."""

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
