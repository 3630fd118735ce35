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
        number("background", "The mean of the plate's blanks, else the instrument's figure, else 0."),
        number("viability", "Signal less background, over that of the plate's controls.", optional=True),
        number("growth_rate", "GR: 1 grows like the control, 0 stands still, below 0 dies.", optional=True),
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
        integer("n_wells", "How many there are."),
        number("signal", "Their mean, less the background."),
        number("cv", "Their standard deviation over that mean.", optional=True),
        number("z_prime", "1 - 3 (SD of controls + SD of blanks) / signal. Over 0.5 is good.", optional=True),
        number("doublings", "log2 of the signal over that of the plates read at 0 hours.", optional=True),
    ),
    key=("plate", "cell_line"),
)


class Plates(Analysis):
    is_random = False
    tables = (PLATE_WELLS, PLATE_CONTROLS)

    dataset: Name

    def uses(self) -> list[Use]:
        return [Use("dataset", self.dataset, ("dataset",), ("plates", "plate_maps"), ("plate_manifest", "control"))]
