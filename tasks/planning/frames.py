"""Studies that are given in Python, with data frames in place of files."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from phosflow.models.dynamics.builtin import PREFIX
from phosflow.schemas.errors import StudyError
from phosflow.schemas.study import Dataset

SECTIONS = ("datasets", "priors", "gene_sets", "ode_models")


def _is_frame(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__")


SCRATCH = "phosflow-"


def is_scratch(study_path: Path) -> bool:
    """Whether a study was given as a mapping, and so has no files that last."""
    return study_path.name == "study.yaml" and bool(re.fullmatch(SCRATCH + "[a-z0-9_]{8}", study_path.parent.name))


def _write_frame(frame: Any, path: Path) -> None:
    import polars as pl

    try:
        if hasattr(frame, "reset_index"):
            # A pandas index of names is a column: the features or samples, if it has no name of its own.
            is_counting = frame.index.name is None and frame.index.dtype.kind == "i"
            first = {"samples": "sample"}.get(path.stem, "feature")
            frame = frame.reset_index(drop=is_counting, names=frame.index.name or first).rename(columns=str)
        pl.DataFrame(frame).rechunk().write_parquet(path, compression="uncompressed", statistics=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise StudyError(f"The frame for {path.stem} cannot be stored: {error}") from None


@contextmanager
def as_study_file(study: Mapping[str, Any]) -> Iterator[Path]:
    """Write the study, and each frame as Parquet, to a folder that lasts as long as the context.

    Frames then take the same way as files: hashed, read, validated. Paths are relative to the working folder.
    """
    with TemporaryDirectory(prefix=SCRATCH) as scratch:

        def as_file(role: str, value: Any) -> Any:
            if isinstance(value, Mapping):
                given = {"path" if key == "frame" else key: each for key, each in value.items()}
                return given | ({"path": as_file(role, given["path"])} if "path" in given else {})
            if _is_frame(value):
                folder = Path(scratch) / str(len(list(Path(scratch).iterdir())))
                folder.mkdir()
                _write_frame(value, folder / f"{role}.parquet")
                return str(folder / f"{role}.parquet")
            is_path = (
                role not in Dataset.SETTINGS
                and isinstance(value, str | os.PathLike)
                and not str(value).startswith(PREFIX)
            )
            return str(Path(value).expanduser().absolute()) if is_path else value

        def as_input(section: str, value: Any) -> Any:
            if section == "datasets" and isinstance(value, Mapping):
                return {role: as_file(str(role), each) for role, each in value.items()}
            return as_file(section, value)

        def with_problem(analysis: Any) -> Any:
            problem = analysis.get("petab") if isinstance(analysis, Mapping) else None
            is_path = isinstance(problem, str | os.PathLike) and problem not in (study.get("ode_models") or ())
            return {**analysis, "petab": as_file("petab", problem)} if is_path else analysis

        content = dict(study)
        for section in SECTIONS:
            if isinstance(inputs := content.get(section), Mapping):
                content[section] = {name: as_input(section, value) for name, value in inputs.items()}
        if isinstance(analyses := content.get("analyses"), Mapping):
            content["analyses"] = {name: with_problem(each) for name, each in analyses.items()}
        path = Path(scratch) / "study.yaml"
        try:
            path.write_text(json.dumps(content, ensure_ascii=False, default=lambda each: each.tolist()), "utf-8")
        except (TypeError, AttributeError) as error:
            raise StudyError(
                f"The study holds something that is not text, a number, a list or a mapping: {error}"
            ) from None
        yield path
