"""`kind: plates`: every well's viability, and each plate's quality."""

from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.plates import HOURS, PLATE, WELL, WELL_CONTENT
from phosflow.schemas.table import Table, integer, number, text

PLATE_WELLS = Table(
    "plate_wells",
    "Every well that was read, normalised within its plate.",
    (
        PLATE,
        WELL,
        HOURS,
        *WELL_CONTENT,
        text("well_type", "`treated`, `vehicle`, `untreated`, `blank`, or `unmapped` where the map says nothing."),
        number("signal", "The raw reading."),
        number(
            "background", "The mean of the plate's blanks. Without blanks it is the instrument's figure, or else 0."
        ),
        number(
            "viability",
            "The signal minus the background, as a fraction of the same for the plate's controls.",
            optional=True,
        ),
        number(
            "growth_rate",
            "The growth rate GR: 1 means growth like the control's, 0 no growth, and below 0 death.",
            optional=True,
        ),
    ),
    key=("plate", "well"),
)

PLATE_CONTROLS = Table(
    "plate_controls",
    "The controls of each cell line on each plate.",
    (
        PLATE,
        WELL_CONTENT[0],
        HOURS,
        text("well_type", "`vehicle`, or `untreated` where there is no vehicle."),
        integer("n_wells", "The number of control wells."),
        number("signal", "The mean of the control wells, minus the background."),
        number(
            "cv", "The coefficient of variation: the controls' standard deviation divided by `signal`.", optional=True
        ),
        number(
            "z_prime",
            "The plate's Z' factor, 1 - 3 (SD of controls + SD of blanks) / signal. Over 0.5 is good.",
            optional=True,
        ),
        number(
            "doublings", "How often the control cells doubled, compared with the plates read at 0 hours.", optional=True
        ),
    ),
    key=("plate", "cell_line"),
)


class Plates(Analysis):
    is_random = False
    tables = (PLATE_WELLS, PLATE_CONTROLS)

    dataset: Name
    """A dataset with `plates` and `plate_maps`."""

    def uses(self) -> list[Use]:
        return [Use("dataset", self.dataset, ("dataset",), ("plates", "plate_maps"), ("plate_manifest", "control"))]
