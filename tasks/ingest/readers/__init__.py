"""From a file's bytes to rows of the input tables. A file's layout is recognised by its header."""

import polars as pl

from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import FEATURE_SITES, SAMPLES
from phosflow.schemas.kinds import require_ode_libraries
from phosflow.schemas.plates import NAMED_BY_FILE
from phosflow.schemas.study import InputFile, TableFile
from phosflow.tasks.core.identifiers import organism_in
from phosflow.tasks.ingest.readers import (
    anndata,
    contrasts,
    knowledge,
    measurements,
    midas,
    plates,
    priors,
    sample_sheets,
    sheets,
    sif,
    site_map,
)
from phosflow.tasks.ingest.readers.formats import load_grid
from phosflow.tasks.ingest.readers.grid import Header
from phosflow.tasks.ingest.readers.parsed import Layout, Parsed
from phosflow.tasks.ingest.readers.vendors import (
    curve_curator,
    databases,
    diann,
    fragpipe,
    gct,
    maxquant,
    peptide_table,
    perseus,
    proteome_discoverer,
    sdrf,
    site_matrix,
    spectronaut,
)

_ENGINES = (maxquant, diann, spectronaut, fragpipe, proteome_discoverer)
SEARCH_ENGINES = sorted(
    (each for engine in _ENGINES for each in engine.LAYOUTS), key=lambda each: each.name == "wrong_file"
)

# The first layout whose header is found is used, so the more particular ones come first.
LAYOUTS: dict[str, tuple[Layout, ...]] = {
    "measurements": (
        midas.MIDAS,
        *gct.LAYOUTS,
        *perseus.LAYOUTS,
        *curve_curator.LAYOUTS,
        *measurements.LAYOUTS,
        *SEARCH_ENGINES,
        *site_matrix.LAYOUTS,
        *peptide_table.LAYOUTS,
        *measurements.MATRICES,
    ),
    "proteins": (*perseus.LAYOUTS, *measurements.LAYOUTS, *measurements.MATRICES),
    "contrasts": contrasts.LAYOUTS,
    "sites": site_map.LAYOUTS,
    "samples": (sample_sheets.LAYOUTS[0], sdrf.SDRF, *sample_sheets.LAYOUTS[1:], sample_sheets.ANY_SHEET),
    "treatments": (sheets.TREATMENT_SHEET,),
    "viability": (sheets.VIABILITY_SHEET,),
    "plate_manifest": (plates.MANIFEST,),
    "prior": (*knowledge.MATRICES, *databases.LAYOUTS, priors.ENZYME_SUBSTRATE, priors.SOURCE_TARGET, sif.SIF),
}


def read_file(content: bytes, role: str, file: InputFile, file_name: str = "") -> Parsed:
    """Raise `InputError` if the file has no known layout. Faults in single cells are left to validation."""
    if role in ("fasta", "gene_sets"):
        return (knowledge.read_fasta if role == "fasta" else knowledge.read_gmt)(content, file.encoding)
    if not isinstance(file, TableFile):
        require_ode_libraries()
        from phosflow.tasks.ingest.readers.ode_models import read_model

        return read_model(content, file.encoding)
    if role in NAMED_BY_FILE:
        return plates.read_plate_file(content, role, file, file_name or file.path)
    if content.startswith(anndata.HDF5_START) and role in ("measurements", "proteins", "samples"):
        return _read_anndata(anndata.unpack_anndata(content), role, file)
    layouts: dict[Header, Layout] = {layout.header: layout for layout in LAYOUTS[role]}
    if getattr(file, "orientation", None):
        layouts[measurements.ORIENTED.header] = measurements.ORIENTED
    grid = load_grid(content, file, list(layouts))
    del content  # It can be as large as the table.
    grid.check_options()
    layout = layouts[grid.header]
    parsed = Parsed(role, layout.name, getattr(file, "scale", None))
    layout.read(grid, parsed)
    parsed.results.note("rows above the header, skipped", len(grid.title_rows) - max(0, grid.header.rows_above))
    if role in ("measurements", "proteins"):
        measurements.drop_zero_spike(parsed)
    if grid.header.description or layout.name == "wide":
        parsed.results.note_each("columns not used", grid.unused())
    _add_organism(parsed, getattr(file, "organism", None))
    return parsed


def _read_anndata(found: anndata.Annotated, role: str, file: TableFile) -> Parsed:
    """Read an AnnData file in the given role. When it is read as measurements, its `obs` gives the design too."""
    if role == "samples":
        if not found.sheet:
            raise InputError("The AnnData's `obs` has no columns.", "Give a sample sheet as a file of its own.")
        return read_file(found.sheet, role, file)
    parsed = read_file(found.measurements, role, file)
    parsed.layout, parsed.scale = "anndata", parsed.scale or found.scale
    if found.sheet and role == "measurements":
        design = read_file(found.sheet, "samples", TableFile(path=file.path))
        parsed.sheets = [design.sheets[0] if sheet.table == SAMPLES else sheet for sheet in parsed.sheets]
        parsed.results.tables |= design.results.tables
        parsed.results.notes += design.results.notes
    return parsed


def _add_organism(parsed: Parsed, stated: str | None) -> None:
    if stated and parsed.organism and stated != parsed.organism:
        raise InputError(f"The file is from {parsed.organism}, and the study says {stated}.", "Correct `organism`.")
    if (sites := parsed.results.tables.get(FEATURE_SITES)) is not None:
        parsed.organism = stated or parsed.organism or organism_in(sites["protein"])
        parsed.results.tables[FEATURE_SITES] = sites.with_columns(organism=pl.lit(parsed.organism, pl.String))
