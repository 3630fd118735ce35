"""The identity of the code behind a step: its own source, all that it imports, and its libraries' versions.

It is found by reading the files and not by importing them, so that a run with nothing to do stays fast.
"""

import hashlib
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name
from pathlib import Path

IMPORT = re.compile(rb"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*\)|.+)", re.MULTILINE)
DISTRIBUTIONS = {"libsbml": "python-libsbml", "roadrunner": "libroadrunner", "sklearn": "scikit-learn"}
# These draw progress bars, fetch files and take locks. No result depends on them.
PLUMBING = {"filelock", "httpx", "rich", "tenacity", "threadpoolctl"}


@dataclass(frozen=True)
class Code:
    id: str
    libraries: dict[str, str]


@cache
def _spec(module: str) -> ModuleSpec | None:
    parent, places = module.rpartition(".")[0], None
    if parent and not ((above := _spec(parent)) and (places := above.submodule_search_locations)):
        return None
    return next(filter(None, (finder.find_spec(module, places) for finder in sys.meta_path)), None)


@cache
def _read(module: str) -> tuple[bytes, frozenset[str]]:
    """The hash of a module's file, and the names that it imports, of which some are modules."""
    if not ((spec := _spec(module)) and spec.origin):
        return b"", frozenset()
    source, imported = Path(spec.origin).read_bytes().replace(b"\r\n", b"\n"), set()
    for origin, listed in IMPORT.findall(source):
        names = re.findall(r"(?:^|[(,])\s*([\w.]+)", re.sub(r"#.*", "", listed.decode(errors="replace")))
        with suppress(ImportError):
            base = origin and resolve_name(origin.decode(), spec.parent)
            imported |= {base, *(f"{base}.{name}" for name in names)} if base else set(names)
    return hashlib.sha256(source).digest(), frozenset(imported)


@cache
def _version(distribution: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(distribution)
    return None


@cache
def code_of(*references: str) -> Code:
    """`references` are written `module:attribute`. Imports are followed within their packages and phosflow."""
    modules = list(dict.fromkeys(reference.partition(":")[0] for reference in references))
    own, seen, others = {"phosflow", *(module.partition(".")[0] for module in modules)}, set(modules), set()
    for module in modules:
        for name in _read(module)[1] - seen:
            seen.add(name)
            if (package := name.partition(".")[0]) not in own:
                others.add(DISTRIBUTIONS.get(package, package))
            elif _spec(name):
                modules.append(name)
    names = sorted(others - PLUMBING - sys.stdlib_module_names)
    libraries = {name: version for name in names if (version := _version(name))}
    digest = hashlib.sha256(b"".join(_read(module)[0] for module in sorted(modules)) + repr(libraries).encode())
    return Code(digest.hexdigest()[:16], libraries)
