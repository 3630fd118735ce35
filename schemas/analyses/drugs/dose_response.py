"""`kind: dose_response`: a Hill curve for each cell line and drug."""

from typing import Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.viability import ViabilityAnalysis
from phosflow.schemas.analysis import Name, Use
from phosflow.schemas.inputs import CELL_LINE, SITE_ROLES
from phosflow.schemas.prepared import MEASURED
from phosflow.schemas.table import Column, Table, flag, integer, number, text

AGENT = text("agent", "The drug.")


def _estimate(name: str, unit: str, doc: str) -> tuple[Column, ...]:
    return (
        number(f"{name}{unit}", f"{doc} NULL unless responsive.", optional=True),
        number(f"{name}_low{unit}", "The lower end of its 95% interval. NULL: open.", optional=True),
        number(f"{name}_high{unit}", "The upper end. NULL: open.", optional=True),
    )


DOSE_RESPONSE_FITS = Table(
    "dose_response_fits",
    "One row for each curve. Viability is a fraction of the control's.",
    (
        CELL_LINE,
        AGENT,
        flag("is_responsive", "Whether p is at most `alpha` and the effect at least `min_effect`."),
        text("direction", "`falling`, `rising` or `no_effect`."),
        *_estimate("ec50", "_um", "Potency: the dose midway between the plateaus."),
        flag("is_extrapolated", "Whether the EC50 lies outside the tested doses.", optional=True),
        number("ic50_um", "Where the curve falls through 0.5. NULL unless within the tested doses.", optional=True),
        number("e0", "The plateau at dose 0."),
        *_estimate("e_inf", "", "Efficacy: the plateau at unlimited dose."),
        *_estimate("hill", "", "The slope, above 0 also for rising curves."),
        number("e_max", "The fit at the highest tested dose."),
        number("effect", "`e_max` less `e0`."),
        number("auc", "The mean of the fit over the tested range of log dose. 1: no effect."),
        number("p", "Of the F-test against a flat line."),
        number("adj_p", "Benjamini-Hochberg, over the run's curves."),
        number("r2", "The share of variance explained."),
        number("rmse", "The root mean square residual."),
        integer("n_points", "Rows of `dose_response_points`."),
        number("min_dose_um", "The lowest dose above 0."),
        number("max_dose_um", "The highest."),
    ),
    key=("cell_line", "agent"),
)

DOSE_RESPONSE_POINTS = Table(
    "dose_response_points",
    "The points behind each curve.",
    (
        CELL_LINE,
        AGENT,
        number("dose_um", "The dose."),
        integer("replicate", "Within the dose, by rising viability, from 1."),
        number("viability", "Observed, as a fraction."),
        number("fitted", "On the least-squares curve."),
        flag("is_anchor", "Whether this is the control, at 1, added to a curve that has no dose 0."),
    ),
    key=("cell_line", "agent", "dose_um", "replicate"),
)

DRIVER_LEVELS = Table(
    "driver_levels",
    "The driver's level in each cell line.",
    (text("cell_line", CELL_LINE.doc), number("level", "As the study states it, or the mean log2 measurement.")),
    key=("cell_line",),
)

DRIVER_DEPENDENCE = Table(
    "driver_dependence",
    "Whether a drug works better in cell lines with more of the driver.",
    (
        AGENT,
        text("measure", "`potency` (-log EC50), `efficacy` (fall at the highest dose) or `area` (1 - AUC)."),
        integer("n_cell_lines", "Those with a curve and a level."),
        integer("n_falling", "Those in which viability falls."),
        number("rho", "Spearman's, with the level. Above 0: stronger with more driver.", optional=True),
        number("p", "Two-sided; exact up to 8 cell lines.", optional=True),
        number("adj_p", "Benjamini-Hochberg, within the measure.", optional=True),
    ),
    key=("agent", "measure"),
)


class DoseResponse(ViabilityAnalysis):
    is_random = False
    tables = (DOSE_RESPONSE_FITS, DOSE_RESPONSE_POINTS, DRIVER_LEVELS, DRIVER_DEPENDENCE)

    alpha: float = Field(0.05, gt=0, lt=1)
    min_effect: float = Field(0.2, ge=0, le=1)
    driver: Name | None = None
    driver_dataset: Name | None = None
    driver_levels: dict[Name, float] = Field(default_factory=dict)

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
        return [self.use_of_viability(), *([driver] if self.driver else [])]
