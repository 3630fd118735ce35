"""`kind: kinase_activity`: which kinases gained or lost activity, judged by their substrates and their motifs."""

from typing import Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.changes.fold_changes import CONTRAST_COLUMNS, FromFoldChanges
from phosflow.schemas.analyses.shared_tables import SITE_MATCHES
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.inputs import FEATURE, SITE_ROLES
from phosflow.schemas.prepared import MEASURED
from phosflow.schemas.table import Table, flag, integer, number, text

KINASE = text("kinase", "The enzyme, as the prior names it.")

KINASE_ACTIVITIES = Table(
    "kinase_activities",
    "Each kinase that can be scored, in each contrast or sample. A term is NULL where it has no measured site.",
    (
        KINASE,
        *CONTRAST_COLUMNS,
        text("sample", "With `dataset`: the sample, which `contrast` then names too.", optional=True),
        number("score", "The activity score. It is positive if the kinase is more active than in the reference."),
        integer(
            "n_substrates",
            "The number of known substrates that were measured. Sites that were seen only on the same features "
            "count once.",
        ),
        number(
            "p", "The two-sided p-value, against what the score would be if proteins swapped their changes at random."
        ),
        number("adj_p", "The p-value adjusted for the false discovery rate (Benjamini-Hochberg), within the contrast."),
        text(
            "support",
            "`curated` if known substrates point the same way as the score, `motif` if only the motif does, and "
            "otherwise `indirect`.",
            optional=True,
        ),
        text(
            "similar_kinases",
            "If the support is a motif: the other kinases that have a similar motif, as a `;` list.",
            optional=True,
        ),
        number("curated_score", "The z-score of the known substrates.", optional=True),
        number("motif_score", "The z-score of the other sites that fit the learned motif.", optional=True),
        integer("n_motif_sites", "The number of measured sites that fit the motif.", optional=True),
        number(
            "library_score", "With `matrices`: the z-score of the sites that fit the kinase's matrix.", optional=True
        ),
        number("own_score", "The z-score of the sites on the kinase itself.", optional=True),
        number("downstream_score", "The mean score of the kinases that it phosphorylates.", optional=True),
    ),
    key=("kinase", "contrast"),
)

KINASE_SUBSTRATES = Table(
    "kinase_substrates",
    "The known substrates behind each score.",
    (
        KINASE,
        text("site", "The substrate site, as the prior names it."),
        FEATURE,
        integer("sign", "1, or -1 if the enzyme removes the phosphate."),
        *CONTRAST_COLUMNS,
        number("log2_fc", "The feature's fold change, or its bound."),
        flag("is_bound", "Whether `log2_fc` is the bound of a feature that appears or disappears."),
    ),
    key=("kinase", "contrast", "site", "feature"),
)

SITE_KINASES = Table(
    "site_kinases",
    "The likeliest kinases of each measured site, among those whose motif it fits better than 90% of the sites.",
    (
        text("site", "The site, as the data name it."),
        text("protein", "The site's protein."),
        KINASE,
        integer("rank", "The kinase with rank 1 is the site's likeliest."),
        number("percentile", "The percentage of measured sites that fit this kinase's motif less well."),
        number(
            "correlation",
            "The site's correlation with the kinase's activity, if that was used for the ranking.",
            optional=True,
        ),
        flag("is_curated", "Whether the prior already holds the pair."),
    ),
    key=("site", "kinase"),
)

PREDICTION_TRIALS = Table(
    "site_kinase_trials",
    "With many contrasts: whether a site's correlation with a kinase's activity helps to predict its kinases.",
    (
        integer("n_held_out", "The number of known pairs of kinase and site that were held out and predicted."),
        number("motif_rank", "The mean share of other kinases that the true one outranks, by its motif alone."),
        number(
            "combined_rank",
            "The mean share of other kinases that the true one outranks, by its motif and the correlation at its "
            "best weight.",
        ),
        number(
            "weight",
            "The weight that `site_kinases` gives the correlation. It is 0 unless the correlation clearly helped.",
        ),
    ),
)


class KinaseActivity(FromFoldChanges):
    is_random = False
    tables = (KINASE_ACTIVITIES, KINASE_SUBSTRATES, SITE_KINASES, PREDICTION_TRIALS, SITE_MATCHES)

    dataset: Name | None = None
    """In place of `contrasts`: score each sample against its cell line's control, or else against the mean of all
    samples."""
    prior: Name
    """The known substrates."""
    method: Literal["combined", "zscore"] = "combined"
    """`combined` adds motifs and further evidence. `zscore` uses only the known substrates of the prior's main
    organism."""
    matrices: Name | None = None
    """A prior that holds the matrices of The Kinase Library."""
    own_sites: bool = True
    """Whether `combined` counts the sites on the kinase itself."""
    downstream: bool = True
    """Whether `combined` counts the kinases that this one phosphorylates."""
    min_substrates: int | None = Field(None, ge=1)
    """With fewer measured known substrates, their term is left out. By default it is 1, or 5 for `zscore`."""
    center: bool | None = None
    """Subtract the mean change of all sites, so that a general shift is not read as activity. By default this is done
    unless the shift is taken as real, as in a phosphotyrosine enrichment."""
    use_predicted: bool = False
    """Also use the prior's predicted records. A prior that has no others is always used whole."""
    kinases_per_site: int = Field(3, ge=1, le=50)
    """How many predicted kinases are kept for each site."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.contrasts is None) == (self.dataset is None):
            raise ValueError("give either `contrasts`, or `dataset` for a score in each sample.")
        if self.method == "zscore" and self.matrices:
            raise ValueError("`method: zscore` uses only known substrates, and no `matrices`. Remove one of the two.")
        return self

    @property
    def fewest_substrates(self) -> int:
        return self.min_substrates or (5 if self.method == "zscore" else 1)

    def uses(self) -> list[Use]:
        priors = {"prior": self.prior, "matrices": self.matrices}
        uses = [*super().uses(), *(Use(slot, name, ("prior",)) for slot, name in priors.items() if name)]
        if self.dataset:
            uses.append(Use("dataset", self.dataset, ("dataset",), MEASURED, ("control", *SITE_ROLES)))
        return uses
