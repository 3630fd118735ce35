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
        integer("cluster", "The cluster, if clusters were tested.", optional=True),
        number(
            "score",
            "For a contrast, a z-score that is positive if the members rise, or move as a signature expects. For "
            "a cluster, log2 of the members found divided by those expected.",
        ),
        number("p", "The p-value: two-sided for a contrast, and for a cluster the chance of finding as many members."),
        number(
            "adj_p",
            "The p-value adjusted for the false discovery rate (Benjamini-Hochberg), within the collection and "
            "the contrast.",
        ),
        integer("n_members", "The number of the set's proteins or sites that were measured."),
        integer("n_in_cluster", "The number of the set's members that are in the cluster.", optional=True),
        text(
            "leading_members",
            "If p is at most 0.05: the ten members that add most to the score, as a `;` list.",
            optional=True,
        ),
    ),
    key=("collection", "gene_set", "contrast"),
)

ENRICHMENT_MEMBERS = Table(
    "enrichment_members",
    "The measured features behind each set's scores.",
    (
        *SET,
        text("member", "The protein or site."),
        FEATURE,
        integer("sign", "1, or -1 if the set expects this member to fall."),
    ),
    key=("collection", "gene_set", "member", "feature"),
)


class Enrichment(FromFoldChanges):
    is_random = False
    tables = (ENRICHMENTS, ENRICHMENT_MEMBERS)
    stores_names = True

    clusters: Name | None = None
    """A `dynamic_clusters` or `explore` analysis whose groups are tested, in place of `contrasts`."""
    gene_sets: OneOrMore = Field(min_length=1)
    """One or more of the study's `gene_sets`. A prior may be listed too, and gives one set for each kinase."""
    min_members: int = Field(5, ge=1)
    """A set is tested only if at least this many of its proteins or sites were measured."""
    max_members: int = Field(500, ge=1)
    """A set with more measured members than this is not tested."""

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
