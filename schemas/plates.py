"""The input tables of plates: what the instrument read, what each well held, and which map a plate follows."""

from phosflow.schemas.table import Table, number, text

PLATE_ROLES = ("plates", "plate_maps", "plate_manifest")
NAMED_BY_FILE = ("plates", "plate_maps")
"""The roles whose rows may take their name from the file's, which is then part of the version."""

PLATE = text("plate", "The plate's barcode, else the name of its sheet or file.")
WELL = text("well", "The well, written like `A1`.")
HOURS = number(
    "hours",
    "How many hours the cells were treated. 0 marks a plate that was read when the drugs were added.",
    optional=True,
    minimum=0,
)
WELL_CONTENT = (
    text("cell_line", "The cell line.", optional=True),
    text("condition", "The condition, as the sample sheet names it.", optional=True),
    text("agent", "The drug, or `vehicle`, `untreated` or `blank`.", optional=True),
    number("dose_um", "The drug's dose, in micromolar.", optional=True, minimum=0),
    text("agent_2", "The second drug of a pair.", optional=True),
    number("dose_2_um", "The second drug's dose, in micromolar.", optional=True, minimum=0),
)

PLATE_READINGS = Table(
    "plate_readings",
    "What a plate reader measured. A well that was not read has no row.",
    (
        PLATE,
        WELL,
        number("signal", "The raw reading."),
        number("background", "The plate's background, where the instrument gives one.", optional=True),
    ),
    key=("plate", "well"),
    owner="version_id",
    roles=("plates",),
)

PLATE_MAPS = Table(
    "plate_maps",
    "What each well held. An empty well has no row.",
    (text("plate_map", "The map's file name, without its ending."), WELL, *WELL_CONTENT),
    key=("plate_map", "well"),
    owner="version_id",
    roles=("plate_maps",),
)

PLATE_MANIFEST = Table(
    "plate_manifest",
    "The map, cell line and duration of each plate.",
    (
        PLATE,
        text("plate_map", "The file name of the plate's map. It is needed if there are several maps.", optional=True),
        text("cell_line", "The cell line of the wells whose map names none.", optional=True),
        HOURS,
    ),
    key=("plate",),
    owner="version_id",
    roles=("plate_manifest",),
)

TABLES = (PLATE_READINGS, PLATE_MAPS, PLATE_MANIFEST)
