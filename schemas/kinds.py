"""The registry of the kinds of analysis, phosflow's own and those of other packages.

A package offers kinds through the entry point `phosflow.kinds`, which names a list of `Kind`. Each part of a kind is
imported only when it is needed, so a command pays for no analysis that it does not run.
"""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from phosflow.schemas.analysis import Analysis
from phosflow.schemas.errors import PhosflowError

ENTRY_POINT = "phosflow.kinds"
ODE_LIBRARIES = {"antimony": "antimony", "roadrunner": "libroadrunner", "libsbml": "python-libsbml", "petab": "petab"}


@dataclass(frozen=True)
class Kind:
    """A kind of analysis. Its parts are named as `module:attribute`."""

    name: str
    parameters: str
    """A subclass of `Analysis`."""
    step: str
    """`run(parameters, inputs) -> Results`."""
    section: str | None = None
    """`fill(section, run)`. Without it, the report shows only the run's tables."""


def require_ode_libraries() -> None:
    if absent := [package for module, package in ODE_LIBRARIES.items() if not find_spec(module)]:
        raise PhosflowError(
            f"ODE models need {' and '.join(absent)}, which phosflow leaves out where there is no build: on "
            "ARM Linux and on macOS before 15. The other analyses still work. On any other computer, "
            "run `pip install 'phosflow[ode]'`."
        )


def load(reference: str) -> Any:
    try:
        return resolve_name(reference)
    except (ImportError, AttributeError) as error:
        if error.name in ODE_LIBRARIES:
            require_ode_libraries()
        raise PhosflowError(
            f"{reference} cannot be loaded: {error}. Reinstall or uninstall the package that provides it."
        ) from error


@cache
def kinds() -> dict[str, Kind]:
    """Every installed kind, by name."""
    found: dict[str, Kind] = {}
    for point in entry_points(group=ENTRY_POINT):
        for kind in load(point.value):
            if found.setdefault(kind.name, kind) != kind:
                raise PhosflowError(
                    f"Both {found[kind.name].step} and {kind.step} are installed as the kind {kind.name!r}. "
                    "Rename or uninstall one of them."
                )
    if not found:
        raise PhosflowError("No kind of analysis is registered. Install phosflow with pip, which registers its own.")
    return dict(sorted(found.items()))


def kind_named(name: str) -> Kind:
    if name not in kinds():
        raise PhosflowError(f"The kind {name!r} is not installed. Install the package that provides it.")
    return kinds()[name]


@cache
def parameters_of(name: str) -> type[Analysis]:
    found: type[Analysis] = load(kind_named(name).parameters)
    return found
