"""One module for each kind of analysis, named after the kind. It is found by being here."""

import pkgutil
from functools import cache
from importlib import import_module

from phosflow.schemas.analysis import Analysis


def kinds() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


@cache
def parameters_of(kind: str) -> type[Analysis]:
    """The class that `kind` names: `Network` in `network.py`, `TargetTest` in `target_test.py`."""
    found: type[Analysis] = getattr(import_module(f"{__name__}.{kind}"), kind.title().replace("_", ""))
    return found
