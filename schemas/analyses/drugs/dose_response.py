"""`kind: dose_response`: a Hill curve for each cell line and drug, of viability and of each measured feature."""

from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.shared_tables import SITE_MATCHES
from phosflow.schemas.analyses.viability import ViabilityAnalysis
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.inputs import CELL_LINE, SITE_ROLES
from phosflow.schemas.prepared import MEASURED
from phosflow.schemas.table import Column, Table, flag, integer, number, text

AGENT = text("agent", "The drug.")
TIME = number("time_min", "The time of the measurements, if they were taken at several.", optional=True)
CURVE = (CELL_LINE, AGENT, text("feature", "What was measured. NULL for viability.", optional=True), TIME)


def _estimate(name: str, unit: str, doc: str) -> tuple[Column, ...]:
    return (
        number(f"{name}{unit}", f"{doc} NULL unless the curve is responsive.", optional=True),
        number(
            f"{name}_low{unit}",
            "The lower end of the 95% interval. NULL if the data give no lower limit.",
            optional=True,
        ),
        number(
            f"{name}_high{unit}",
            "The upper end of the 95% interval. NULL if the data give no upper limit.",
            optional=True,
        ),
    )


DOSE_RESPONSE_FITS = Table(
    "dose_response_fits",
    "One row for each curve. Viability, or a feature's signal, is a fraction of the control's.",
    (
        *CURVE,
        flag("is_responsive", "Whether the curve beats a flat line at `alpha`, and changes by at least `min_effect`."),
        text("direction", "`falling`, `rising` or `no_effect`."),
        *_estimate("ec50", "_um", "The EC50, or potency: the dose midway between the two plateaus."),
        flag("is_extrapolated", "Whether the EC50 lies outside the tested doses.", optional=True),
        number(
            "ic50_um",
            "The dose at which the curve falls through 0.5. NULL unless that is within the tested doses.",
            optional=True,
        ),
        number("e0", "The plateau at dose 0."),
        *_estimate("e_inf", "", "Efficacy: the plateau at unlimited dose."),
        *_estimate("hill", "", "The Hill slope, which is positive for rising curves too."),
        number("e_max", "The fitted value at the highest tested dose."),
        number("effect", "`e_max` minus `e0`."),
        number("auc", "The area under the curve, as its mean over the tested range of log dose. 1 means no effect."),
        number("p", "The p-value of the F test against a flat line."),
        number(
            "adj_p",
            "The p-value adjusted for the false discovery rate (Benjamini-Hochberg), over the viability curves "
            "or over the features of one dose series.",
        ),
        number("r2", "The share of variance explained."),
        number("rmse", "The root mean square residual."),
        integer("n_points", "The number of points behind the curve."),
        number("min_dose_um", "The lowest dose above 0."),
        number("max_dose_um", "The highest dose."),
    ),
    key=("cell_line", "agent", "feature", "time_min"),
)

DOSE_RESPONSE_POINTS = Table(
    "dose_response_points",
    "The points behind each curve.",
    (
        *CURVE,
        number("dose_um", "The dose, in micromolar."),
        integer("replicate", "The point's number within its dose, from 1, in order of rising value."),
        number("viability", "The observed viability, as a fraction of the control's.", optional=True),
        number("ratio", "For a feature: its observed signal, divided by the control's.", optional=True),
        number("fitted", "The value of the fitted curve at this dose."),
        flag("is_anchor", "Whether this point is the control, added with the value 1 to a curve that has no dose 0."),
    ),
    key=("cell_line", "agent", "feature", "time_min", "dose_um", "replicate"),
)

TARGET_POTENCIES = Table(
    "target_potencies",
    "What each drug hits, and at what dose: the proteins that have a falling curve, and the kinases above them.",
    (
        CELL_LINE,
        AGENT,
        TIME,
        text("protein", "The protein. A kinase is named as in the prior."),
        flag("is_kinase", "Whether the prior gives it substrates. NULL without a prior.", optional=True),
        integer(
            "rank",
            "Kinases come first. Then come proteins whose own sites fall, and then those that lose half their "
            "signal. Within each class, the lower EC50 comes first.",
        ),
        number(
            "ec50_um",
            "The median EC50 of the protein's own falling sites or, if there are none, of its falling substrates.",
        ),
        number("fall", "The median share of their signal that those sites lose at the highest dose."),
        integer("n_own_curves", "The number of features on the protein itself that have a curve."),
        integer("n_own_falling", "The number of the protein's own features that fall."),
        number("own_ec50_um", "The median EC50 of the protein's own features that fall.", optional=True),
        integer("n_substrate_curves", "The number of features on its known substrate sites that have a curve."),
        integer("n_substrate_falling", "The number of its substrate features that fall."),
        number("substrate_ec50_um", "The median EC50 of its substrate features that fall.", optional=True),
        number("viability_ec50_um", "The same drug's EC50 for viability, if viability falls.", optional=True),
    ),
    key=("cell_line", "agent", "time_min", "protein"),
)

DRIVER_LEVELS = Table(
    "driver_levels",
    "The driver's level in each cell line.",
    (
        text("cell_line", CELL_LINE.doc),
        number("level", "The level that the study states, or else the mean log2 measurement."),
    ),
    key=("cell_line",),
)

DRIVER_DEPENDENCE = Table(
    "driver_dependence",
    "Whether a drug works better in cell lines with more of the driver.",
    (
        AGENT,
        text("measure", "`potency` (-log EC50), `efficacy` (fall at the highest dose) or `area` (1 - AUC)."),
        integer("n_cell_lines", "The number of cell lines with both a curve and a level of the driver."),
        integer("n_falling", "The number of those cell lines in which viability falls."),
        number(
            "rho",
            "Spearman's correlation with the driver's level. It is positive if the drug works better with more driver.",
            optional=True,
        ),
        number("p", "The two-sided p-value, which is exact for up to 8 cell lines.", optional=True),
        number(
            "adj_p",
            "The p-value adjusted for the false discovery rate (Benjamini-Hochberg), within the measure.",
            optional=True,
        ),
    ),
    key=("agent", "measure"),
)


class DoseResponse(ViabilityAnalysis):
    is_random = False
    tables = (
        DOSE_RESPONSE_FITS,
        DOSE_RESPONSE_POINTS,
        TARGET_POTENCIES,
        SITE_MATCHES,
        DRIVER_LEVELS,
        DRIVER_DEPENDENCE,
    )

    prior: Name | None = None
    """Known substrates, so that kinases are ranked by their substrates' curves too."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """A responsive curve must beat a flat line at this p-value. For features it applies to the adjusted p-value."""
    min_effect: float = Field(0.2, ge=0, le=1)
    """A responsive curve must also change by this share of the control between dose 0 and the highest dose."""
    driver: Name | None = None
    """A feature, site or protein. Each drug's effect is correlated with its level across the cell lines."""
    driver_dataset: Name | None = None
    """The dataset in which `driver` was measured, if it is another one."""
    driver_levels: dict[Name, float] = Field(default_factory=dict)
    """The driver's level in each cell line, in place of `driver`: `{A431: 100, MCF7: 1, HeLa: 10}`."""

    @model_validator(mode="after")
    def _check_driver(self) -> Self:
        if self.driver and self.driver_levels:
            raise ValueError("give `driver`, which is looked up in measurements, or `driver_levels`, not both.")
        if self.driver_dataset and not self.driver:
            raise ValueError("driver_dataset needs `driver`, the feature or protein to look up there.")
        return self

    def uses(self) -> list[Use]:
        measured = self.driver_dataset or self.dataset
        driver = Use("driver_dataset", measured, ("dataset",), MEASURED, ("control", *SITE_ROLES))
        data = self.use_of_viability(*MEASURED, "treatments", *SITE_ROLES)
        prior = [Use("prior", self.prior, ("prior",))] if self.prior else []
        return [replace(data, either=(*data.either, "measurements")), *prior, *([driver] if self.driver else [])]
