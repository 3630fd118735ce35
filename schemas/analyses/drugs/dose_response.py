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
TIME = number("time_min", "For measurements that were taken at several times: which one.", optional=True)
CURVE = (CELL_LINE, AGENT, text("feature", "What was measured. NULL for viability.", optional=True), TIME)


def _estimate(name: str, unit: str, doc: str) -> tuple[Column, ...]:
    return (
        number(f"{name}{unit}", f"{doc} NULL unless responsive.", optional=True),
        number(f"{name}_low{unit}", "The lower end of its 95% interval. NULL: open.", optional=True),
        number(f"{name}_high{unit}", "The upper end. NULL: open.", optional=True),
    )


DOSE_RESPONSE_FITS = Table(
    "dose_response_fits",
    "One row for each curve. Viability, or a feature's signal, is a fraction of the control's.",
    (
        *CURVE,
        flag("is_responsive", "Whether p (for a feature, `adj_p`) is at most `alpha`, and the effect `min_effect`."),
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
        number("adj_p", "Benjamini-Hochberg, over the viability curves or over the features of one dose series."),
        number("r2", "The share of variance explained."),
        number("rmse", "The root mean square residual."),
        integer("n_points", "Rows of `dose_response_points`."),
        number("min_dose_um", "The lowest dose above 0."),
        number("max_dose_um", "The highest."),
    ),
    key=("cell_line", "agent", "feature", "time_min"),
)

DOSE_RESPONSE_POINTS = Table(
    "dose_response_points",
    "The points behind each curve.",
    (
        *CURVE,
        number("dose_um", "The dose."),
        integer("replicate", "Within the dose, by rising value, from 1."),
        number("viability", "Observed, as a fraction.", optional=True),
        number("ratio", "For a feature: its observed signal, over the control's.", optional=True),
        number("fitted", "On the least-squares curve."),
        flag("is_anchor", "Whether this is the control, at 1, added to a curve that has no dose 0."),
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
        text("protein", "The protein. A kinase has the prior's name."),
        flag("is_kinase", "Whether the prior gives it substrates. NULL without a prior.", optional=True),
        integer("rank", "Kinases first, then those whose own sites fall, and fall by half; among these, by EC50."),
        number("ec50_um", "That of its own sites or, if none falls, of its substrates."),
        number("fall", "The median share of the signal that those lose at the highest dose."),
        integer("n_own_curves", "The features on the protein itself."),
        integer("n_own_falling", "Those that fall."),
        number("own_ec50_um", "Their median EC50.", optional=True),
        integer("n_substrate_curves", "The features on its known substrate sites."),
        integer("n_substrate_falling", "Those that fall."),
        number("substrate_ec50_um", "Their median EC50.", optional=True),
        number("viability_ec50_um", "The same drug's EC50 for viability, where that falls.", optional=True),
    ),
    key=("cell_line", "agent", "time_min", "protein"),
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
    tables = (
        DOSE_RESPONSE_FITS,
        DOSE_RESPONSE_POINTS,
        TARGET_POTENCIES,
        SITE_MATCHES,
        DRIVER_LEVELS,
        DRIVER_DEPENDENCE,
    )

    prior: Name | None = None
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
        data = self.use_of_viability(*MEASURED, "treatments", *SITE_ROLES)
        prior = [Use("prior", self.prior, ("prior",))] if self.prior else []
        return [replace(data, either=(*data.either, "measurements")), *prior, *([driver] if self.driver else [])]
