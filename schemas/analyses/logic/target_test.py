"""`kind: target_test`: which candidate target explains a drug's effect most readily."""

from typing import Literal

from pydantic import Field

from phosflow.schemas.analyses.logic.search import POOLED_CONDITION, LogicSearch, Names
from phosflow.schemas.analyses.shared_tables import SITE_MATCHES
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.table import Table, flag, integer, number, text

TARGET_RANKINGS = Table(
    "target_rankings",
    "Candidate targets for each condition, ranked together with the best of them on each shuffled prior.",
    (
        POOLED_CONDITION,
        text("candidate", "The candidate's name. On a shuffled prior, followed by `(shuffled 1)` and so on."),
        text("targets", "The candidate's proteins, as a `;` list."),
        flag("is_shuffled", "Whether the prior's enzymes were permuted."),
        flag("is_declared", "Whether these are the targets that the treatments name, on the real prior."),
        integer("rank", "The rank within the condition, by `mean_score`, from 1. Equal scores share a rank."),
        number("mean_score", "The last generation's mean under the paper's update. Lower is better."),
        number("sd_mean_score", "The standard deviation of `mean_score` between restarts.", optional=True),
        number("best_score", "The best model's score, which does not tell targets apart."),
        number("path_length", "The mean number of edges on the best paths to perturbed sites.", optional=True),
        integer("n_reachable", "The number of perturbed sites that have a path from the candidate."),
        integer("n_direct", "The number of those sites whose enzyme is the candidate, or an enzyme directly below it."),
        number(
            "p",
            "The chance that the best of all candidates fits shuffled hits as well as this one fits the real "
            "hits. NULL on a shuffled prior.",
            optional=True,
        ),
    ),
    key=("condition", "candidate"),
)


class TargetTest(LogicSearch):
    tables = (TARGET_RANKINGS, SITE_MATCHES)

    prior: Name
    """The known substrates from which each candidate's network is built."""
    candidates: dict[Name, Names] | Names | None = None
    """The targets to compare: a list of proteins, or named sets as `{mek: [MAP2K1, MAP2K2]}`. By default, every set of
    targets in the treatments."""
    shuffles: int = Field(3, ge=0, le=1000)
    """The number of priors with shuffled enzymes that are ranked too, for comparison."""
    solver: Literal["sampler"] = "sampler"
    """Only the sampler can rank targets."""
    restarts: int = Field(2, ge=1, le=1000)
    """The number of independent runs of the sampler for each candidate."""

    def uses(self) -> list[Use]:
        return [*super().uses(), Use("prior", self.prior, ("prior",))]
