"""From a file's bytes to rows of the input tables. A file's layout is recognised by its header."""

from phosflow.schemas.study import InputFile, TableFile
from phosflow.tasks.readers import contrasts, measurements, midas, priors, sheets
from phosflow.tasks.readers.formats import load_grid
from phosflow.tasks.readers.grid import Header
from phosflow.tasks.readers.parsed import Layout, Parsed

# The first layout whose header is found is used, so the more particular ones come first.
LAYOUTS: dict[str, tuple[Layout, ...]] = {
    "measurements": (midas.MIDAS, *measurements.LAYOUTS),
    "proteins": measurements.LAYOUTS,
    "contrasts": (contrasts.TIDY,),
    "samples": (sheets.SAMPLE_SHEET,),
    "treatments": (sheets.TREATMENT_SHEET,),
    "viability": (sheets.VIABILITY_SHEET,),
    "prior": (priors.ENZYME_SUBSTRATE, priors.SOURCE_TARGET),
}


def read_file(content: bytes, role: str, file: InputFile) -> Parsed:
    """Raises `InputError` if the file cannot be laid out at all. Faults in its cells are left to validation."""
    if not isinstance(file, TableFile):
        raise TypeError(f"no reader for {role}")
    layouts: dict[Header, Layout] = {layout.header: layout for layout in LAYOUTS[role]}
    grid = load_grid(content, file, list(layouts))
    layout = layouts[grid.header]
    parsed = Parsed(role, layout.name, getattr(file, "scale", None))
    layout.read(grid, parsed)
    parsed.results.note("rows above the header, skipped", grid.n_title_rows)
    parsed.results.note_each("columns not used", grid.unused())
    return parsed
