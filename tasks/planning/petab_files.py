"""Which files a PEtab problem is made of."""

from pathlib import Path
from typing import Any

import yaml

from phosflow.schemas.errors import InputError

MAX_BYTES = 1_000_000
TABLES = ("parameter", "observable", "measurement", "condition", "experiment", "mapping")


def is_petab(role: str, path: Path) -> bool:
    return role == "ode_model" and path.suffix.lower() in (".yaml", ".yml")


def _names(listed: Any, key: str) -> list[str]:
    names = [listed] if isinstance(listed, str) else listed or []
    if not isinstance(names, list) or not all(isinstance(name, str) and name.isprintable() for name in names):
        raise InputError(f"`{key}` is not a list of file names.", "Correct the problem's YAML file.")
    for name in (name for name in names if "://" in name):
        raise InputError(f"The problem names the address {name[:200]}.", "Download the file, and give its path.")
    return names


def read_index(content: bytes) -> tuple[int, dict[str, list[str]]]:
    """The format's version, and the file names of the `model` and of each of `TABLES`."""
    try:
        index = yaml.load(content, yaml.BaseLoader) if len(content) <= MAX_BYTES else None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"The file is not valid YAML: {' '.join(str(error).split()):.300}.", "Correct it.") from None
    if not isinstance(index, dict) or not isinstance(index.get("format_version"), str):
        raise InputError("The file is not a PEtab problem.", "Give the YAML file that has its `format_version`.")
    if (version := index["format_version"].partition(".")[0]) not in ("1", "2"):
        raise InputError(f"PEtab version {version[:20]} is not supported.", "Give version 1 or 2.")
    if index.get("extensions"):
        raise InputError("The problem uses `extensions` of PEtab, which are not supported.", "Remove them.")
    parts = index.get("problems" if version == "1" else "model_files")
    parts = list(parts.values()) if isinstance(parts, dict) else parts
    if not isinstance(parts, list) or not parts or not isinstance(parts[0], dict):
        raise InputError("The problem names no model.", "Give `problems` in version 1, or `model_files` in version 2.")
    if parts[0].get("language", "sbml") != "sbml":
        raise InputError("The model's `language` is not SBML.", "Export the model as SBML.")
    listed = index if version == "2" else parts[0] | {"parameter_files": index.get("parameter_file")}
    files = {table: _names(listed.get(f"{table}_files"), f"{table}_files") for table in TABLES}
    files["model"] = _names(parts[0].get("sbml_files") or parts[0].get("location"), "sbml_files")
    if len(parts) > 1 or len(files["model"]) > 1:
        raise InputError("The problem has several models, which is not supported.", "Fit each on its own.")
    for table in ("model", *TABLES[: 4 if version == "1" else 3]):
        if not files[table]:
            raise InputError(f"The problem names no {table} file.", "Add it to the YAML file.")
    return int(version), files


def members(path: Path) -> list[Path]:
    """The files that the problem names. If it cannot be read, there are none, and the reader will say why."""
    try:
        with path.open("rb") as file:
            return [path.parent / name for names in read_index(file.read(MAX_BYTES + 1))[1].values() for name in names]
    except InputError:
        return []
