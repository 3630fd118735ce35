"""What Hill fits say: potency, efficacy, intervals, and whether there is any effect.

EC50 is the midpoint between the plateaus. IC50 is the dose at which viability is one half, and need not exist;
Ciaccio et al. 2015 use the two as one. Against a flat line, F = ((TSS - RSS) / 3) / (RSS / (n - 4)).
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.special import expit, fdtrc, stdtrit

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import map_blocks, slices
from phosflow.models.drugs.hill import HILL_BOUNDS, MARGIN, fit_hill
from phosflow.models.response.regressions import correlation_p

MIN_DOSES = 4
"""Distinct doses, of which 0 may be one."""
MIN_POINTS = 5
CURVES_PER_BLOCK = 2000
EXACT_UP_TO = 8


@dataclass(frozen=True)
class Curves:
    """One value for each curve. An interval is (curves, 2) at 95%, with NaN for an end that the data leave open."""

    e0: Floats
    e_inf: Floats
    ec50: Floats
    hill: Floats
    e_inf_interval: Floats
    ec50_interval: Floats
    hill_interval: Floats
    ic50: Floats
    """NaN unless the curve falls through one half within the tested doses."""
    e_max: Floats
    """The fit at the highest dose."""
    auc: Floats
    """The mean of the fit over the tested range of log dose."""
    min_dose: Floats
    max_dose: Floats
    rss: Floats
    r2: Floats
    p: Floats
    fitted: Floats
    """(points,)"""

    def is_responsive(self, alpha: float, min_effect: float) -> Bools:
        """Better than a flat line, and changed by `min_effect` between dose 0 and the highest dose."""
        return (self.p <= alpha) & (np.abs(self.e_max - self.e0) >= min_effect)


def hill_curve(dose: Floats, e0: Floats, e_inf: Floats, ec50: Floats, hill: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(e_inf + (e0 - e_inf) * expit(hill * np.log(ec50 / dose)))


def _check(dose: Floats, viability: Floats, offsets: Ints) -> None:
    if not (np.isfinite(dose).all() and np.isfinite(viability).all() and (dose >= 0).all()):
        raise ModelError("Doses and viabilities must be finite, and no dose below 0.")
    sizes = np.diff(offsets)
    if len(dose) != len(viability) or not len(sizes) or (offsets[0], offsets[-1]) != (0, len(dose)):
        raise ModelError("`offsets` must run from 0 to the number of points, and each dose needs a viability.")
    if sizes.min() < MIN_POINTS:
        raise ModelError(f"Each curve needs at least {MIN_POINTS} points.")
    change = np.diff(dose, prepend=0.0)
    change[offsets[:-1]] = 1
    if (change < 0).any() or np.add.reduceat(change > 0, offsets[:-1]).min() < MIN_DOSES:
        raise ModelError(f"Each curve needs at least {MIN_DOSES} distinct doses, in rising order.")


def _half_widths(normal: Floats, rss: Floats, freedom: Ints) -> Floats:
    """Wald intervals: t sqrt(diag (J'J)^-1 RSS / (n - 4)). A direction that the data do not fix becomes huge."""
    lengths = np.sqrt(np.maximum(np.diagonal(normal, axis1=1, axis2=2), 1e-200))
    unit = normal / lengths[:, :, None] / lengths[:, None, :] + 1e-13 * np.eye(4)
    spread = np.sqrt(np.abs(np.diagonal(np.linalg.inv(unit), axis1=1, axis2=2))) / lengths
    counts, index = np.unique(freedom, return_inverse=True)
    return np.asarray(spread * (stdtrit(counts, 0.975)[index] * np.sqrt(rss / freedom))[:, None])


def _fit_block(block: tuple[Floats, Floats, Ints]) -> Curves:
    dose, y, offsets = block
    starts, n = offsets[:-1], np.diff(offsets)
    min_dose, max_dose = np.minimum.reduceat(np.where(dose > 0, dose, np.inf), starts), dose[offsets[1:] - 1]
    first, last = np.log(min_dose), np.log(max_dose)
    floor, ceiling = np.minimum(np.minimum.reduceat(y, starts), 0), 2 * np.maximum(np.maximum.reduceat(y, starts), 1)
    low = np.column_stack([floor, floor, first - MARGIN, np.full(len(n), np.log(HILL_BOUNDS[0]))])
    high = np.column_stack([ceiling, ceiling, last + MARGIN, np.full(len(n), np.log(HILL_BOUNDS[1]))])
    best, normal = np.zeros((len(n), 4)), np.empty((len(n), 4, 5))
    fit_hill(np.log(dose, out=np.full_like(dose, -np.inf), where=dose > 0), y, offsets, low, high, best, normal)

    e0, e_inf, ec50, hill = best[:, 0], best[:, 1], np.exp(best[:, 2]), np.exp(best[:, 3])
    fitted = hill_curve(dose, *(np.repeat(each, n) for each in (e0, e_inf, ec50, hill)))
    rss = np.add.reduceat((y - fitted) ** 2, starts)
    tss = np.add.reduceat((y - np.repeat(np.add.reduceat(y, starts) / n, n)) ** 2, starts)
    is_flat = tss <= 1e-24 * n * ceiling**2
    ends = best[:, :, None] + _half_widths(normal[:, :, :4], rss, n - 4)[:, :, None] * [-1, 1]
    closed = np.where((ends >= low[:, :, None]) & (ends <= high[:, :, None]), ends, np.nan)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ic50 = ec50 * ((e0 - 0.5) / (0.5 - e_inf)) ** (1 / hill)
        r2 = np.where(is_flat, 0.0, np.maximum(1 - rss / tss, 0))
        p = fdtrc(3, n - 4, r2 / 3 / ((1 - r2) / (n - 4)))
    passed = np.logaddexp(0, hill * (last - best[:, 2])) - np.logaddexp(0, hill * (first - best[:, 2]))
    return Curves(
        e0=e0,
        e_inf=e_inf,
        ec50=ec50,
        hill=hill,
        e_inf_interval=np.column_stack([np.maximum(ends[:, 1, 0], floor), closed[:, 1, 1]]),
        ec50_interval=np.exp(closed[:, 2]),
        hill_interval=np.exp(closed[:, 3]),
        ic50=np.where((e0 > 0.5) & (e_inf < 0.5) & (ic50 >= min_dose) & (ic50 <= max_dose), ic50, np.nan),
        e_max=fitted[offsets[1:] - 1],
        auc=e0 + (e_inf - e0) * passed / (hill * (last - first)),
        min_dose=min_dose,
        max_dose=max_dose,
        rss=rss,
        r2=r2,
        p=p,
        fitted=fitted,
    )


def fit_curves(dose: Floats, viability: Floats, offsets: Ints) -> Curves:
    """Fit curve c to the points `offsets[c]:offsets[c + 1]`, in rising order of dose. Viability is a fraction.

    EC50 stays within a factor of 100 of the curve's own doses, and H within 0.1 to 10. The plateaus stay between 0
    (or the lowest value, if that is negative) and twice the highest value (at least 2), so curves may rise.
    """
    dose, viability, offsets = np.array(dose, float), np.array(viability, float), np.array(offsets, np.int64)
    _check(dose, viability, offsets)
    bounds = [offsets[block.start : block.stop + 1] for block in slices(len(offsets) - 1, CURVES_PER_BLOCK)]
    blocks = [(dose[each[0] : each[-1]], viability[each[0] : each[-1]], each - each[0]) for each in bounds]
    parts = map_blocks(_fit_block, blocks, "Fitting curves")
    return Curves(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})


def _centred_ranks(values: Floats) -> Floats:
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[index] - len(values) / 2)


def rank_trend(level: Floats, outcome: Floats) -> tuple[float, float]:
    """Spearman's correlation and its two-sided p, which is exact for a few cell lines. NaN if either is constant."""
    first, second = _centred_ranks(level), _centred_ranks(outcome)
    if not (size := np.sqrt((first @ first) * (second @ second))):
        return np.nan, np.nan
    rho = float(np.clip(first @ second / size, -1, 1))
    if len(level) <= EXACT_UP_TO:
        return rho, float((np.abs(np.array(list(permutations(first))) @ second) / size >= abs(rho) - 1e-12).mean())
    return rho, float(correlation_p(np.array(rho), np.array(len(level))))
