"""A fitting problem as plain data. Both versions of PEtab, and a model with a dataset, come down to this."""

import json
import math
import re
from dataclasses import asdict, dataclass
from typing import Any

LOG_BASES = {"lin": 0.0, "log": 1.0, "log10": math.log(10)}
"""The natural logarithm of each scale's base."""


@dataclass(frozen=True)
class Prior:
    family: str
    """One of `priors.FAMILIES`."""
    parameters: tuple[float, ...]
    is_scaled: bool = False
    """Whether it describes the parameter on its scale, and not its plain value."""


@dataclass(frozen=True)
class Parameter:
    """The bounds and the nominal value are plain values, whatever the scale."""

    id: str
    nominal: float | None
    is_estimated: bool = False
    low: float = -math.inf
    high: float = math.inf
    scale: str = "lin"
    prior: Prior | None = None
    start_prior: Prior | None = None

    def scaled(self, value: float) -> float:
        if not (base := LOG_BASES[self.scale]):
            return value
        return math.log(value) / base if value > 0 else -math.inf

    def plain(self, scaled: float) -> float:
        """The value on the linear scale. Rounding never moves a bound or the nominal value."""
        for exact in (self.low, self.high, self.nominal):
            if exact is not None and scaled == self.scaled(exact):
                return exact
        return math.exp(scaled * base) if (base := LOG_BASES[self.scale]) else float(scaled)


@dataclass(frozen=True)
class Observable:
    id: str
    formula: str
    noise: str
    transformation: str = "lin"
    distribution: str = "normal"
    placeholders: tuple[str, ...] = ()
    noise_placeholders: tuple[str, ...] = ()
    name: str | None = None
    """The feature, where that is not a valid id."""


@dataclass(frozen=True)
class Period:
    start: float
    """Minus infinity runs the model to its steady state."""
    changes: tuple[tuple[str, str], ...] = ()
    """Ids of the model, each with the formula for its new value."""


@dataclass(frozen=True)
class Protocol:
    """What was done in one experiment."""

    id: str
    periods: tuple[Period, ...]


@dataclass(frozen=True, order=True)
class Measurement:
    observable: str
    experiment: str
    time: float
    """Infinity is the steady state."""
    value: float
    fillers: tuple[str, ...] = ()
    noise_fillers: tuple[str, ...] = ()
    sample: str = ""


@dataclass(frozen=True)
class FitProblem:
    sbml: str
    parameters: tuple[Parameter, ...]
    observables: tuple[Observable, ...]
    experiments: tuple[Protocol, ...]
    measurements: tuple[Measurement, ...]
    version: int
    """PEtab's. In version 1 a new period works out the parameters afresh. In version 2 what it does not name stays."""

    @property
    def estimated(self) -> list[Parameter]:
        return [each for each in self.parameters if each.is_estimated]

    def as_text(self) -> str:
        return json.dumps(asdict(self))


def new_id(name: str, taken: set[str]) -> str:
    """An id like the name that SBML and PEtab allow, and that is added to those `taken`."""
    key = stem = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
    count = 1
    while key in taken:
        count += 1
        key = f"{stem}_{count}"
    taken.add(key)
    return key


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def problem_from(text: str) -> FitProblem:
    """The reverse of `as_text`."""
    kinds = (Prior, Parameter, Observable, Period, Protocol, Measurement, FitProblem)
    by_fields = {tuple(kind.__annotations__): kind for kind in kinds}
    problem: FitProblem = json.loads(text, object_hook=lambda row: by_fields[tuple(row)](*map(_frozen, row.values())))
    return problem
