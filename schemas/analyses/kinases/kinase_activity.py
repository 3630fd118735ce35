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
        number("score", "The weighted sum of the terms. Positive: more active than in the reference."),
        integer("n_substrates", "Measured curated substrates. Sites seen only on the same features count once."),
        number("p", "Two-sided, against proteins that change places at random."),
        number("adj_p", "Benjamini-Hochberg, within the contrast."),
        text(
            "support",
            "`curated` if curated sites point the same way as the score, else `motif` or `indirect`.",
            optional=True,
        ),
        text(
            "similar_kinases", "Where the support is a motif: the kinases that share it, as a `;` list.", optional=True
        ),
        number("curated_score", "The z-score of the curated substrates.", optional=True),
        number("motif_score", "The z-score of the other sites that fit the learned motif.", optional=True),
        integer("n_motif_sites", "The measured sites that fit it.", optional=True),
        number("library_score", "With `matrices`: the z-score of the sites that fit those.", optional=True),
        number("own_score", "The z-score of the sites on the kinase itself.", optional=True),
        number("downstream_score", "The mean score of the kinases that it phosphorylates.", optional=True),
    ),
    key=("kinase", "contrast"),
)

KINASE_SUBSTRATES = Table(
    "kinase_substrates",
    "The curated sites behind each score.",
    (
        KINASE,
        text("site", "The substrate site, as the prior names it."),
        FEATURE,
        integer("sign", "1, or -1 where the enzyme removes the phosphate."),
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
        text("protein", "Its protein."),
        KINASE,
        integer("rank", "From 1, within the site."),
        number("percentile", "The percentage of measured sites that fit this kinase's motif less well."),
        number("correlation", "Where it is used: the site's correlation with the kinase's activity.", optional=True),
        flag("is_curated", "Whether the prior already holds the pair."),
    ),
    key=("site", "kinase"),
)

PREDICTION_TRIALS = Table(
    "site_kinase_trials",
    "With many contrasts: whether a site's correlation with a kinase's activity helps to predict its kinases.",
    (
        integer("n_held_out", "The known pairs of kinase and site that were held out and predicted."),
        number("motif_rank", "By motif alone, the mean share of other kinases that the true one outscores."),
        number("combined_rank", "The same with the correlation, at its best weight."),
        number("weight", "The weight that `site_kinases` gives the correlation. 0: it did not clearly help."),
    ),
)


class KinaseActivity(FromFoldChanges):
    is_random = False
    tables = (KINASE_ACTIVITIES, KINASE_SUBSTRATES, SITE_KINASES, PREDICTION_TRIALS, SITE_MATCHES)

    dataset: Name | None = None
    prior: Name
    method: Literal["combined", "zscore"] = "combined"
    matrices: Name | None = None
    own_sites: bool = True
    downstream: bool = True
    min_substrates: int | None = Field(None, ge=1)
    center: bool | None = None
    use_predicted: bool = False
    kinases_per_site: int = Field(3, ge=1, le=50)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.contrasts is None) == (self.dataset is None):
            raise ValueError("give either `contrasts`, or `dataset` for a score in each sample.")
        if self.method == "zscore" and self.matrices:
            raise ValueError("`method: zscore` is the curated term alone. Remove it, or `matrices`.")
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
