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
        text("solver", "The solver whose models are reported: `sampler` or `exact`."),
        number("best_score", "The score of the best model."),
        number("mean_score", "The mean score of the last generations, or of the exact solver's solutions."),
        number("empty_score", "The score of a model that turns nothing on."),
        number("gap", "How far `best_score` may be above the optimum, by the exact solver's bound.", optional=True),
        flag("is_converged", "Whether every restart settled, or the optimum was proved."),
        integer("n_models", "The number of models behind the confidences."),
        integer("n_nodes", "The number of nodes in the background network."),
        integer("n_edges", "The number of edges in the background network."),
        integer("n_selected", "The number of selected edges."),
        integer("n_perturbed", "The number of perturbed sites."),
        integer("n_explained", "The number of perturbed sites that the best model explains."),
        number(
            "p",
            "The chance that routes from the targets fit shuffled hits as well as they fit the real ones.",
            optional=True,
        ),
    ),
)

LOGIC_EDGES = Table(
    "logic_edges",
    "Every edge of the background network. Its confidence is in `edge_confidences`.",
    (
        text("source", "An enzyme, or a site."),
        text("target", "A site, or the site's protein."),
        number(
            "frequency", "The share of the final models that contain the edge, whether or not it carries an effect."
        ),
        flag("is_in_best", "Whether the best model contains the edge."),
        flag(
            "is_forced", "Whether the edge is a curated record from a drug's target to a site that the drug perturbs."
        ),
        integer(
            "n_curated", "The number of curated records of the edge. It is 1 for an edge from a site to its protein."
        ),
        integer("n_predicted", "The number of predicted records of the edge."),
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
        text(
            "gate",
            "How the best model combines the node's inputs: `and` or `or`. NULL with fewer than two inputs.",
            optional=True,
        ),
        number("no_input", "The share of the final models that give it no input."),
    ),
    key=("node",),
)

LOGIC_GENERATIONS = Table(
    "logic_generations",
    "The sampler's scores in each generation.",
    (
        integer("restart", "The independent run, from 1."),
        integer("generation", "The generation, from 1."),
        number("mean_score", "The mean score of the generation's models."),
        number("sd_score", "The standard deviation of their scores."),
        number("best_score", "The best of their scores."),
        integer("n_kept", "The number of models that the update learnt from."),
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
        number("log2_fc", "The mean log2 fold change of the site's hits."),
        flag("is_explained", "Whether the best model turns it on."),
        text(
            "reason",
            "Why the site is not explained: `not_in_prior`, `only_predicted`, `unreachable`, `other_site` or "
            "`outweighed`.",
            optional=True,
        ),
        text("path", "The nodes from a target to the site, joined by ` > `. NULL without one.", optional=True),
        path_nodes(" > ", optional=True),
        integer("path_length", "The number of edges on the path.", optional=True),
        number("path_confidence", "The confidence of the path's weakest edge in this condition.", optional=True),
    ),
    key=("condition", "site"),
)

LOGIC_PLACEMENTS = Table(
    "logic_placements",
    "For each site that has only predicted enzymes: those of them that are in the selected network.",
    (
        POOLED_CONDITION,
        text("site", "The perturbed site."),
        text("enzyme", "A predicted enzyme of the site."),
        integer("n_candidates", "The number of the site's predicted enzymes in the whole prior."),
        integer(
            "activity",
            "The inferred change in the enzyme's activity: 1 for up, -1 for down, NULL if unknown.",
            optional=True,
        ),
        flag(
            "agrees",
            "Whether that change would move the site in the observed direction. NULL if unknown.",
            optional=True,
        ),
        flag("is_placed", "Whether the site is assigned to this enzyme."),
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
    """The known substrates from which the background network is built."""
    background: Name | None = None
    """A prior to use whole as the background network, so that `prior` is not needed. If it has rows from a site to its
    protein, no others are added."""
    regulatory_sites: Name | None = None
    """A prior with signed rows from a site to its own protein, such as `GSK3B_S9,GSK3B,-1`."""
    targets: Names | dict[Name, Names] | None = None
    """The inhibited kinases: one list for all conditions, or a list for each. By default they come from the treatments,
    without the agents that the control also has."""
    forced_edges: Literal["always", "first", "never"] = "always"
    """When a model must hold the known edges from a target to its perturbed sites. `first` means in the first
    generation only."""
    free_integrators: bool = False
    """Let a protein choose any subset of its inputs, as a site on a kinase does."""
    tolerance: float = Field(0.2, ge=0, le=1)
    """The consensus follows each node's inputs whose confidence is within this of its best one."""

    solver: Literal["auto", "sampler", "exact"] = "auto"
    """`auto` runs the sampler and then tries to prove the optimum with the exact solver."""
    update: Literal["elite", "paper"] = "elite"
    """How the sampler learns from each generation. `paper` is the update of Terfve et al. 2015."""
    stop_early: bool = True
    """Stop the sampler once its generations no longer change."""
    elite_fraction: float = Field(0.05, gt=0, lt=1)
    """For `elite`: the share of the best models that the next generation learns from."""
    learning_rate: float = Field(0.5, gt=0, le=1)
    """For `elite`: how far the probabilities move towards those models."""

    confidence: Literal["optima", "resampling"] = "optima"
    """Where the exact solver's confidences come from: equally good and equally small models (`optima`), or the optima
    of bootstrap samples of the features (`resampling`)."""
    solutions: int = Field(40, ge=0, le=10_000)
    """How many such models the exact solver finds."""
    time_limit: float = Field(60, gt=0, le=1e6)
    """The seconds that the exact solver may take in all."""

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
