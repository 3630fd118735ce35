"""`phosflow init`: recognise some files, and draft a study and a sample sheet for them."""

import glob
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from phosflow.schemas.errors import InputError, PhosflowError, listing
from phosflow.schemas.inputs import SAMPLES, TREATMENTS
from phosflow.schemas.plates import NAMED_BY_FILE, PLATE_ROLES
from phosflow.schemas.study import Dataset, InputFile, PriorFile, TableFile
from phosflow.tasks.commands.sample_names import guess_control, guess_design
from phosflow.tasks.ingest.readers import LAYOUTS, read_file
from phosflow.tasks.ingest.readers.formats import load_grid
from phosflow.tasks.ingest.readers.measurements import MATRICES
from phosflow.tasks.ingest.readers.parsed import Parsed
from phosflow.tasks.ingest.readers.plates import names_wells
from phosflow.tasks.ingest.readers.sample_sheets import ANY_SHEET, is_design
from phosflow.tasks.ingest.readers.sif import SIF
from phosflow.tasks.ingest.validation.files import settle_scale
from phosflow.tasks.planning.scan import MAX_FILE_BYTES, matching

MODEL_ENDINGS = (".xml", ".sbml", ".ant", ".antimony")
# A header that fits several roles is taken for the first.
ROLES = ("contrasts", "viability", "samples", "treatments", "measurements", "prior", "sites", "plate_manifest")
LARGEST_PLATE_FILE = 5_000_000
SCALES = {"measurements": "linear, log2, log10 or ln", "viability": "fraction, percent, log2 or raw"}


@dataclass(frozen=True)
class Recognised:
    path: Path
    parsed: Parsed


def _options(role: str) -> InputFile:
    if role in ("prior", "ode_model"):
        return PriorFile(path="-") if role == "prior" else InputFile(path="-")
    if role in PLATE_ROLES:
        return TableFile(path="-")
    options: InputFile = getattr(Dataset.model_validate({"measurements": "-", role: "-"}), role)
    return options


def _read_as(content: bytes, role: str, path: Path) -> Parsed:
    return read_file(content, role, _options(role).model_copy(update={"path": path.name}), path.name)


def _as_plates(content: bytes, path: Path) -> Parsed | None:
    """A map goes first, since its grid of doses would pass for readings."""
    for role in reversed(NAMED_BY_FILE):
        with suppress(InputError):
            return _read_as(content, role, path)
    return None


def _as_table(content: bytes, path: Path) -> Parsed:
    layouts = [(layout, each) for each in ROLES for layout in LAYOUTS[each]]
    layouts.sort(key=lambda pair: (pair[0] == SIF, pair[0] == ANY_SHEET, pair[0] in MATRICES))
    grid = load_grid(content, PriorFile(path=path.name), [layout.header for layout, _ in layouts])
    layout, role = next(pair for pair in layouts if pair[0].header == grid.header)
    if layout in MATRICES and ANY_SHEET.header.matches(grid.names) and is_design(grid):
        role = "samples"
    return _read_as(content, role, path)


def _parse(content: bytes, path: Path) -> Parsed:
    """A grid of readings can look like a matrix of measurements, and the other way round if it has no labels."""
    if path.suffix.lower() in MODEL_ENDINGS:
        return _read_as(content, "ode_model", path)
    if len(content) <= LARGEST_PLATE_FILE and names_wells(content) and (plates := _as_plates(content, path)):
        return plates
    try:
        return _as_table(content, path)
    except InputError:
        if plates := _as_plates(content, path):
            return plates
        raise


def recognise(path: Path) -> Recognised:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise PhosflowError(f"{path} is past the limit of 4 GB.")
    try:
        parsed = _parse(path.read_bytes(), path)
    except InputError as error:
        place = f", row {error.row}" * bool(error.row) + f", column {error.column!r}" * bool(error.column)
        raise PhosflowError(f"{path}{place}: {error}") from None
    with suppress(InputError):
        settle_scale(parsed)
    return Recognised(path, parsed)


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _as_one(files: list[Recognised]) -> Recognised:
    """Files of plates, or of their maps, as a pattern that matches them and no other."""
    paths = sorted({each.path.resolve() for each in files})
    if len(paths) == 1:
        return files[0]
    names, role = [path.name for path in paths], files[0].parsed.role
    start = os.path.commonprefix(names)  # noqa: RUF071
    end = os.path.commonprefix([name.removeprefix(start)[::-1] for name in names])[::-1]  # noqa: RUF071
    pattern = paths[0].parent / f"{glob.escape(start)}*{glob.escape(end)}"
    if set(matching(pattern)) != set(paths):
        raise PhosflowError(f"No pattern matches just the {role} {listing(names)}. Put them in a folder of their own.")
    return Recognised(pattern, files[0].parsed)


def _seen_from(folder: Path, path: Path) -> str:
    """No relative path leads to another drive."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return path.absolute().as_posix()


def _entry(found: Recognised, folder: Path, organism: str | None = None) -> str:
    path, role = _quoted(_seen_from(folder, found.path)), found.parsed.role
    if role in SCALES:
        hint = found.parsed.layout if found.parsed.scale else f"STATE THE SCALE: {SCALES[role]}"
        return f"{{path: {path}, scale: {found.parsed.scale or 'null'}}}  # {hint}"
    return (f"{{path: {path}, organism: {organism}}}" if organism else path) + f"  # {found.parsed.layout}"


def _analyses(
    data: dict[str, Recognised], design: pl.DataFrame | None, control: str | None, has_prior: bool
) -> list[str]:
    lines, changes = [], "data" if "contrasts" in data else None
    if "measurements" in data and design is not None:
        has_cues = "treatments" in data or any(each.table == TREATMENTS for each in data["measurements"].parsed.sheets)
        # A line that lacks something is drafted as a comment.
        lines.append(f"{'' if control else '# '}changes: {{kind: differential, dataset: data}}")
        lines.append(f"{'' if has_cues else '# '}signalling: {{kind: network, dataset: data}}")
        changes = "changes" if control else changes
    if "plates" in data:
        has_doses = any("dose_um" in sheet.headings for sheet in data["plate_maps"].parsed.sheets)
        lines.append("wells: {kind: plates, dataset: data}")
        lines.append(f"{'' if has_doses else '# '}curves: {{kind: dose_response, dataset: data}}")
    if has_prior:
        lines.append(
            f"{'' if changes else '# '}kinases: "
            f"{{kind: kinase_activity, contrasts: {changes or 'changes'}, prior: prior}}"
        )
    return lines


def draft_study(paths: list[Path], folder: Path) -> tuple[list[Recognised], list[Path]]:
    """Return what each file is, and the files written. No file is overwritten."""
    # Windows' shells leave patterns to the program.
    files = [recognise(each) for path in paths for each in ([] if path.exists() else matching(path)) or [path]]
    data: dict[str, Recognised] = {}
    for found in files:
        if (role := found.parsed.role) in NAMED_BY_FILE:
            data[role] = data.get(role) or _as_one([each for each in files if each.parsed.role == role])
        elif role not in ("prior", "ode_model") and data.setdefault(role, found) != found:
            raise PhosflowError(
                f"{data[role].path} and {found.path} are both {role}. "
                "Draft with one, then add the other as a dataset of its own or through a pattern."
            )
    if data.keys() & set(PLATE_ROLES) and not data.keys() >= set(NAMED_BY_FILE):
        raise PhosflowError(f"There are only {listing(data)}. Plates need both their readings and a map of the wells.")
    if data and not data.keys() & {"measurements", "contrasts", "viability", "plates"}:
        raise PhosflowError(f"There are only {listing(data)}. Add the measurements, contrasts or viability.")
    drafts, lines = (
        {},
        ["# A draft: check it, then `phosflow run study.yaml`.", f"name: {_quoted(folder.resolve().name or 'study')}"],
    )
    design = control = None
    if data:
        lines += ["datasets:", "  data:", *(f"    {role}: {_entry(found, folder)}" for role, found in data.items())]
    if source := data.get("samples") or data.get("measurements"):
        design = next(sheet.rows for sheet in source.parsed.sheets if sheet.table == SAMPLES)
        if "samples" not in data and (design["sample"] == design["condition"]).all():
            plexes = design.select("sample", "batch") if "batch" in design.columns else None
            design = guess_design(design["sample"].drop_nulls().to_list())
            if plexes is not None and plexes["batch"].count():
                design = design.join(plexes, "sample", maintain_order="left")
            drafts["samples.csv"] = design.write_csv()
            lines.append("    samples: samples.csv  # GUESSED from the samples' names: correct it")
        conditions = design["condition"].drop_nulls().unique(maintain_order=True).to_list()
        control = guess_control(conditions)
        lines.append(
            f"    control: {_quoted(control)}  # guessed" if control else "    # control: name the control condition"
        )
    organism = next((found.parsed.organism for found in data.values() if found.parsed.organism), None)
    for section, role in (("priors", "prior"), ("ode_models", "ode_model")):
        if chosen := [found for found in files if found.parsed.role == role]:
            lines.append(f"{section}:")
            for number, found in enumerate(chosen, 1):
                name = role.removeprefix("ode_") + (f"_{number}" if number > 1 else "")
                lines.append(f"  {name}: {_entry(found, folder, found.parsed.organism and organism)}")
    has_prior = any(found.parsed.role == "prior" for found in files)
    lines += ["analyses:", *(f"  {line}" for line in _analyses(data, design, control, has_prior))]
    drafts["study.yaml"] = "\n".join(lines) + "\n"
    if taken := [name for name in drafts if (folder / name).exists()]:
        raise PhosflowError(f"{folder.resolve()} already has {listing(taken)}. Draft elsewhere with --folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in drafts.items():
        (folder / name).write_text(content, encoding="utf-8")
    return files, [folder / name for name in drafts]
