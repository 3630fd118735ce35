"""`kind: enrichment`: which pathways and signatures change, or gather in a cluster."""

from typing import Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.changes.fold_changes import CONTRAST_COLUMNS, FromFoldChanges
from phosflow.schemas.analysis import Name, OneOrMore, Use
from phosflow.schemas.inputs import FEATURE, SITE_ROLES
from phosflow.schemas.table import Table, integer, number, text

SET = (text("collection", "The study's name for the file of sets."), text("gene_set", "The set, or the kinase."))

ENRICHMENTS = Table(
    "enrichments",
    "Each set with enough measured members, in each contrast or cluster.",
    (
        *SET,
        *CONTRAST_COLUMNS,
        integer("cluster", "The cluster, where clusters were tested.", optional=True),
        number(
            "score",
            "A z-score: above 0, members rise, or move as the set says. For a cluster: log2 of found over expected.",
        ),
        number("p", "Two-sided for a contrast. For a cluster: the chance of as many members."),
        number("adj_p", "Benjamini-Hochberg, within the collection and the contrast."),
        integer("n_members", "The set's measured proteins or sites."),
        integer("n_in_cluster", "Those in the cluster.", optional=True),
        text("leading", "Where p is at most 0.05: the ten members that add most, as a `;` list.", optional=True),
    ),
    key=("collection", "gene_set", "contrast"),
)

ENRICHMENT_MEMBERS = Table(
    "enrichment_members",
    "The measured features behind each set's scores.",
    (*SET, text("member", "The protein or site."), FEATURE, integer("sign", "1, or -1 where the set expects a fall.")),
    key=("collection", "gene_set", "member", "feature"),
)


class Enrichment(FromFoldChanges):
    is_random = False
    tables = (ENRICHMENTS, ENRICHMENT_MEMBERS)
    stores_names = True

    clusters: Name | None = None
    gene_sets: OneOrMore = Field(min_length=1)
    min_members: int = Field(5, ge=1)
    max_members: int = Field(500, ge=1)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.contrasts is None) == (self.clusters is None):
            raise ValueError("give either `contrasts` or `clusters`.")
        if len(set(self.gene_sets)) < len(self.gene_sets):
            raise ValueError("gene_sets lists a name twice. List each once.")
        return self

    def uses(self) -> list[Use]:
        uses = [Use(f"gene_sets.{place}", name, ("gene_sets", "prior")) for place, name in enumerate(self.gene_sets)]
        if self.clusters:
            uses.append(Use("clusters", self.clusters, ("explore", "dynamic_clusters")))
            uses.append(Use("dataset", self.clusters, ("dataset",), ("measurements",), SITE_ROLES, behind=True))
        return uses + super().uses()
