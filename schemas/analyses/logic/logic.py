"""`kind: logic`: the paths from inhibited kinases to perturbed sites."""

from typing import Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.logic.search import POOLED_CONDITION, LogicSearch, Names
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES, SITE_MATCHES
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.table import Table, flag, integer, number, path_nodes, text

LOGIC_FITS = Table(
    "logic_fits",
    "One row for each logic network. A lower score is better.",
    (
        text("solver", "`sampler` or `exact`: the one whose models are reported."),
        number("best_score", "The score of the best model."),
        number("mean_score", "The mean over the last generations, or over the exact solver's solutions."),
        number("empty_score", "The score of a model that turns nothing on."),
        number("gap", "How far `best_score` may be above the optimum, by the exact solver's bound.", optional=True),
        flag("is_converged", "Whether every restart settled, or the optimum was proved."),
        integer("n_models", "The models behind the confidences."),
        integer("n_nodes", "Nodes of the background network."),
        integer("n_edges", "Its edges."),
        integer("n_selected", "Edges of the consensus."),
        integer("n_perturbed", "Rows of `logic_sites`."),
        integer("n_explained", "Those that the best model turns on."),
        number("p", "The chance that routes from the targets fit permuted hits as well.", optional=True),
    ),
)

LOGIC_EDGES = Table(
    "logic_edges",
    "Every edge of the background network. Its confidence is in `edge_confidences`.",
    (
        text("source", "An enzyme, or a site."),
        text("target", "A site, or the site's protein."),
        number("frequency", "The share of the final models that hold it, whether or not it carries an effect."),
        flag("is_in_best", "Whether the best model holds it."),
        flag("is_forced", "Whether it is a curated record from a target to a site perturbed under that target."),
        integer("n_curated", "Its curated records. 1 for an edge from a site to its protein."),
        integer("n_predicted", "Its predicted records."),
    ),
    key=("source", "target"),
)

LOGIC_NODES = Table(
    "logic_nodes",
    "Every node of the background network.",
    (
        text("node", "The protein or site."),
        text("node_type", "`protein` or `site`."),
        flag("is_target", "Whether a drug inhibits it."),
        flag("is_perturbed", "Whether it is a site of a hit in any condition."),
        text("gate", "`and` or `or` in the best model. NULL with under two inputs.", optional=True),
        number("no_input", "The share of the final models that give it no input."),
    ),
    key=("node",),
)

LOGIC_GENERATIONS = Table(
    "logic_generations",
    "The sampler's scores in each generation.",
    (
        integer("restart", "The independent run, from 1."),
        integer("generation", "From 1."),
        number("mean_score", "The population's mean."),
        number("sd_score", "Its standard deviation."),
        number("best_score", "Its best."),
        integer("n_kept", "The models that the update learnt from."),
        number("mean_edges", "The mean size of a model, as the size penalty counts it."),
    ),
    key=("restart", "generation"),
)

LOGIC_SITES = Table(
    "logic_sites",
    "Every perturbed site, with its best path from a target, and why it is unexplained if it is.",
    (
        POOLED_CONDITION,
        text("site", "The site, as the prior names it."),
        number("log2_fc", "The mean fold change of its hits."),
        flag("is_explained", "Whether the best model turns it on."),
        text(
            "reason",
            "If not: `not_in_prior`, `only_predicted`, `unreachable`, `other_site` or `outweighed`.",
            optional=True,
        ),
        text("path", "The nodes from a target to the site, joined by ` > `. NULL without one.", optional=True),
        path_nodes(" > ", optional=True),
        integer("path_length", "The edges on the path.", optional=True),
        number("path_confidence", "The confidence of its weakest edge in this condition.", optional=True),
    ),
    key=("condition", "site"),
)

LOGIC_PLACEMENTS = Table(
    "logic_placements",
    "For sites with only predicted enzymes: the candidates that the consensus holds.",
    (
        POOLED_CONDITION,
        text("site", "The perturbed site."),
        text("enzyme", "A predicted enzyme of it."),
        integer("n_candidates", "The site's predicted enzymes in the whole prior."),
        integer("activity", "The enzyme's inferred change: 1 up, -1 down. NULL: unknown.", optional=True),
        flag("agrees", "Whether that would move the site as it moved. NULL: unknown.", optional=True),
        flag("is_placed", "Whether the site is given to this enzyme."),
        text("path", "The nodes from a target through the enzyme to the site, joined by ` > `."),
        path_nodes(" > "),
    ),
    key=("condition", "site", "enzyme"),
)

PAPER_ONLY = ("cap", "selection_tolerance", "is_tolerance_relative")
ELITE_ONLY = ("elite_fraction", "learning_rate")
SAMPLER_ONLY = ("update", "models", "generations", "restarts", "stop_early", *PAPER_ONLY, *ELITE_ONLY)
EXACT_ONLY = ("confidence", "solutions", "time_limit")
SEARCH_ONLY = ("predicted", "target_path_length", "site_path_length", "keep_contested")


class Logic(LogicSearch):
    tables = (
        EDGE_CONFIDENCES,
        LOGIC_FITS,
        LOGIC_EDGES,
        LOGIC_NODES,
        LOGIC_GENERATIONS,
        LOGIC_SITES,
        LOGIC_PLACEMENTS,
        SITE_MATCHES,
    )

    prior: Name | None = None
    background: Name | None = None
    regulatory_sites: Name | None = None
    targets: Names | dict[Name, Names] | None = None
    forced_edges: Literal["always", "first", "never"] = "always"
    free_integrators: bool = False
    tolerance: float = Field(0.2, ge=0, le=1)

    solver: Literal["auto", "sampler", "exact"] = "auto"
    update: Literal["elite", "paper"] = "elite"
    stop_early: bool = True
    elite_fraction: float = Field(0.05, gt=0, lt=1)
    learning_rate: float = Field(0.5, gt=0, le=1)

    confidence: Literal["optima", "resampling"] = "optima"
    solutions: int = Field(40, ge=0, le=10_000)
    time_limit: float = Field(60, gt=0, le=1e6)

    @property
    def is_checked(self) -> bool:
        """Whether the exact solver follows the sampler. The paper's settings ask for the paper's result."""
        return self.solver == "auto" and self.update == "elite" and self.forced_edges != "first"

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.prior is None and self.background is None:
            raise ValueError("name a `prior` to build the network from, or a `background` to take as it is.")
        if self.solver == "exact" and self.forced_edges == "first":
            raise ValueError("the exact solver has no generations. Set forced_edges to always or never.")
        idle = {
            "solver: exact": SAMPLER_ONLY * (self.solver == "exact"),
            "solver: sampler": EXACT_ONLY * (self.solver == "sampler"),
            "update: paper or forced_edges: first": EXACT_ONLY * (self.solver == "auto" and not self.is_checked),
            f"update: {self.update}": PAPER_ONLY if self.update == "elite" else ELITE_ONLY,
            "a background": SEARCH_ONLY * (self.background is not None),
        }
        for setting, names in idle.items():
            for name in names:
                if getattr(self, name) != type(self).model_fields[name].default:
                    raise ValueError(f"{name} has no effect with {setting}. Remove one of them.")
        return self

    def uses(self) -> list[Use]:
        priors = {"prior": self.prior, "background": self.background, "regulatory_sites": self.regulatory_sites}
        return [*super().uses(), *(Use(slot, name, ("prior",)) for slot, name in priors.items() if name)]
