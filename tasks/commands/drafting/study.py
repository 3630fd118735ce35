"""Write the drafts of a study and of its sample sheet."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phosflow.schemas.errors import PhosflowError, listing
from phosflow.schemas.inputs import FEATURE_SITES
from phosflow.tasks.commands.drafting.analyses import drafted_analyses
from phosflow.tasks.commands.drafting.design import GuessedDesign, guess_experiment
from phosflow.tasks.commands.drafting.recognition import Recognised, dataset_files, recognise_all
from phosflow.tasks.ingest.validation.files import SCALES

COLLECTIONS = re.compile("reactome|ptmsigdb|kegg|hallmark|wikipathways|biocarta|gobp")
SECTIONS = {"priors": ("prior", "prior"), "gene_sets": ("gene_sets", "sets"), "ode_models": ("ode_model", "model")}


@dataclass(frozen=True)
class Draft:
    files: list[Recognised]
    design: GuessedDesign | None
    guesses: list[str]
    """The lines of the study that hold a guess."""
    analyses: list[str]
    written: list[Path]


def _quoted(value: Any) -> str:
    """Quote a value as JSON, which is valid YAML and keeps any name as text."""
    return json.dumps(value, ensure_ascii=False)


def _seen_from(folder: Path, path: Path) -> str:
    """The path relative to the folder, or the absolute path if it is on another drive."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return path.absolute().as_posix()


def _entry(found: Recognised, folder: Path, **guessed: Any) -> str:
    role, guessed = found.parsed.role, found.options | {key: value for key, value in guessed.items() if value}
    options = (
        {"path": _seen_from(folder, found.path)} | ({"scale": found.parsed.scale} if role in SCALES else {}) | guessed
    )
    remark = found.parsed.layout + f"; GUESSED: {', '.join(guessed)}" * bool(guessed)
    if role in SCALES and not options["scale"]:
        remark = f"STATE THE SCALE: {SCALES[role]}"
    listed = ", ".join(f"{key}: {_quoted(value)}" for key, value in options.items())
    return f"{{{listed}}}  # {remark}" if len(options) > 1 else f"{_quoted(options['path'])}  # {remark}"


def _dataset_lines(data: dict[str, Recognised], design: GuessedDesign | None, folder: Path) -> list[str]:
    ratios = {"measurements": {"ratios": design and design.are_ratios}}
    lines = [f"{role}: {_entry(found, folder, **ratios.get(role, {}))}" for role, found in data.items()]
    if design is None:
        return lines
    if design.sheet is not None:
        unit = "; check the unit of the doses too" * ("dose_um" in design.sheet)
        lines.append(f"samples: samples.csv  # GUESSED from the samples' names{unit}")
    if design.reference:
        lines.append(f"reference: {_quoted(design.reference)}  # GUESSED: the channel that links the plexes")
    if design.control:
        lines.append(f"control: {_quoted(design.control)}  # GUESSED {design.control_reason}")
    return lines


def draft_study(paths: list[Path], folder: Path) -> Draft:
    """Write study.yaml, and samples.csv if it was guessed. No file is overwritten."""
    files = recognise_all(paths)
    data = dataset_files(files)
    design = guess_experiment(data)
    lines = [
        "# A draft: check it, then `phosflow run study.yaml`.",
        f"name: {_quoted(folder.resolve().name or 'study')}",
    ]
    if data:
        lines += ["datasets:", "  data:", *(f"    {line}" for line in _dataset_lines(data, design, folder))]
    # Sites with a sequence match the records of any organism, and the human ones are by far the most.
    has_windows = "fasta" in data or any(each.table(FEATURE_SITES)["window"].count() for each in data.values())
    organism = (
        None if has_windows else next((each.parsed.organism for each in data.values() if each.parsed.organism), None)
    )
    named: dict[str, Recognised] = {}
    for section, (role, stem) in SECTIONS.items():
        chosen = [found for found in files if found.parsed.role == role]
        lines += [f"{section}:"] * bool(chosen)
        for number, found in enumerate(chosen, 1):
            known = COLLECTIONS.search(re.sub(r"[\W_]", "", found.path.name.lower())) if role == "gene_sets" else None
            name = known[0] if known else stem
            named[name := name + f"_{number}" * (name in named)] = found
            lines.append(f"  {name}: {_entry(found, folder, organism=found.parsed.organism and organism)}")
    analyses = drafted_analyses(data, design, named)
    drafts = {} if design is None or design.sheet is None else {"samples.csv": design.sheet.write_csv()}
    drafts["study.yaml"] = "\n".join([*lines, "analyses:", *(f"  {line}" for line in analyses)]) + "\n"
    if taken := [name for name in drafts if (folder / name).exists()]:
        raise PhosflowError(f"{folder.resolve()} already has {listing(taken)}. Draft elsewhere with --folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in drafts.items():
        (folder / name).write_text(content, encoding="utf-8")
    guesses = [line.strip() for line in lines if "GUESSED" in line or "STATE THE SCALE" in line]
    return Draft(files, design, guesses, analyses, [folder / name for name in drafts])
