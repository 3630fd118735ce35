"""PEtab's prior distributions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.batched.expressions import Graph
from phosflow.models.dynamics.fitting.formulas import parse
from phosflow.models.dynamics.fitting.problem import LOG_BASES, Parameter, Prior


@dataclass(frozen=True)
class Family:
    n_parameters: int
    cost: str
    """The negative log density of x with the parameters a and b, apart from a constant."""
    standard: str
    """x in units of the prior's width. The square of its slope stands in for the curvature."""
    distribution: Callable[..., Any]
    """From `scipy.stats` and the parameters."""


FAMILIES = {
    "uniform": Family(2, "0", "0", lambda stats, a, b: stats.uniform(a, b - a)),
    "log-uniform": Family(2, "log(x)", "0", lambda stats, a, b: stats.loguniform(a, b)),
    "normal": Family(2, "((x - a) / b)^2 / 2", "x / b", lambda stats, a, b: stats.norm(a, b)),
    "laplace": Family(2, "abs(x - a) / b", "x / b", lambda stats, a, b: stats.laplace(a, b)),
    "cauchy": Family(2, "log(1 + ((x - a) / b)^2)", "x / b", lambda stats, a, b: stats.cauchy(a, b)),
    "log-normal": Family(
        2, "((log(x) - a) / b)^2 / 2 + log(x)", "log(x) / b", lambda stats, a, b: stats.lognorm(b, scale=np.exp(a))
    ),
    "log-laplace": Family(
        2, "abs(log(x) - a) / b + log(x)", "log(x) / b", lambda stats, a, b: stats.loglaplace(1 / b, scale=np.exp(a))
    ),
    "exponential": Family(1, "x / a", "x / a", lambda stats, a: stats.expon(scale=a)),
    "gamma": Family(2, "x / b - (a - 1) * log(x)", "sqrt(a) * log(x)", lambda stats, a, b: stats.gamma(a, scale=b)),
    "chisquare": Family(1, "x / 2 - (a / 2 - 1) * log(x)", "sqrt(a / 2) * log(x)", lambda stats, a: stats.chi2(a)),
    "rayleigh": Family(1, "(x / a)^2 / 2 - log(x)", "2 * log(x)", lambda stats, a: stats.rayleigh(scale=a)),
}


def _within_bounds(parameter: Parameter, prior: Prior) -> tuple[Any, float, float]:
    """The distribution, and its share below each of the parameter's bounds."""
    from scipy import stats

    if (family := FAMILIES.get(prior.family)) and len(prior.parameters) == family.n_parameters:
        bounds = [parameter.scaled(each) if prior.is_scaled else each for each in (parameter.low, parameter.high)]
        with np.errstate(all="ignore"):
            distribution = family.distribution(stats, *np.array(prior.parameters))
            below, up_to = distribution.cdf(bounds)
        if up_to > below:
            return distribution, below, up_to
    raise ModelError(
        f"The prior of {parameter.id!r}, {prior.family} with {list(prior.parameters)}, is not a valid "
        "distribution within its bounds. Correct the prior or the bounds."
    )


def bounds_of(parameter: Parameter) -> tuple[float, float]:
    """On the parameter's scale, and narrowed to where its prior allows it to be."""
    low, high = parameter.scaled(parameter.low), parameter.scaled(parameter.high)
    if prior := parameter.prior:
        ends = map(float, _within_bounds(parameter, prior)[0].support())
        first, last = (each if prior.is_scaled else parameter.scaled(each) for each in ends)
        return max(low, first), min(high, last)
    return low, high


def prior_terms(graph: Graph, parameter: Parameter, prior: Prior, value: int, is_truncated: bool) -> tuple[int, int]:
    """The negative log density at the node `value`, and the family's `standard`."""
    distribution, below, up_to = _within_bounds(parameter, prior)
    family, base = FAMILIES[prior.family], LOG_BASES[parameter.scale]
    if prior.is_scaled and base:
        value = graph("divide", graph("log", value), graph.number(base))

    def term(formula: str, x: int) -> int:
        names = dict(zip("ab", map(graph.number, prior.parameters), strict=False), x=x)
        return parse(formula, graph, names.__getitem__)

    median = distribution.median()
    constant = -distribution.logpdf(median) - graph.numbers[term(family.cost, graph.number(median))]
    constant += math.log(up_to - below) if is_truncated else 0
    return graph("add", term(family.cost, value), graph.number(constant)), term(family.standard, value)


def starting_values(parameter: Parameter, shares: Floats) -> Floats:
    """Quantiles on the parameter's scale: of its prior for starts, else evenly within its bounds, else of its prior."""
    low, high = bounds_of(parameter)
    if not parameter.start_prior and math.isfinite(high - low):
        return low + shares * (high - low)
    if not (prior := parameter.start_prior or parameter.prior):
        raise ModelError(f"No starting point can be drawn for {parameter.id!r}. Give it finite bounds, or a prior.")
    distribution, below, up_to = _within_bounds(parameter, prior)
    values = distribution.ppf(below + shares * (up_to - below))
    scaled: Floats = values if prior.is_scaled else np.array([parameter.scaled(each) for each in values])
    return scaled.clip(low, high)
