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
        text("targets", "Its proteins, as a `;` list."),
        flag("is_shuffled", "Whether the prior's enzymes were permuted."),
        flag("is_declared", "Whether these are the targets that the treatments name, on the real prior."),
        integer("rank", "From 1, by `mean_score`, within the condition. Equal scores share a rank."),
        number("mean_score", "The last generation's mean under the paper's update. Lower is better."),
        number("sd_mean_score", "Its standard deviation between restarts.", optional=True),
        number("best_score", "The best model's score, which does not tell targets apart."),
        number("path_length", "The mean number of edges on the best paths to perturbed sites.", optional=True),
        integer("n_reachable", "Perturbed sites that have a path from the candidate."),
        integer("n_direct", "Those whose path ends under the candidate or an enzyme right below it."),
        number(
            "p",
            "The chance that the best of all candidates fits permuted hits as well. NULL on a shuffled prior.",
            optional=True,
        ),
    ),
    key=("condition", "candidate"),
)


class TargetTest(LogicSearch):
    tables = (TARGET_RANKINGS, SITE_MATCHES)

    prior: Name
    candidates: dict[Name, Names] | Names | None = None
    shuffles: int = Field(3, ge=0, le=1000)
    solver: Literal["sampler"] = "sampler"
    restarts: int = Field(2, ge=1, le=1000)

    def uses(self) -> list[Use]:
        return [*super().uses(), Use("prior", self.prior, ("prior",))]
