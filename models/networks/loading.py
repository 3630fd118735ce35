"""Loading error: a factor that all the values of a sample share, because more or less of it was loaded.

Centring each sample would remove it, and with it any response that most features share. Two things tell them
apart. Loading moves every log by the same amount, whereas biology moves features unequally, so the combination
of logs with weights that add up to 1 and with the least variance keeps the loading and hedges the biology. And
loading is drawn anew for each sample, whereas biology follows the cues and runs on in time.
"""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.scaling import unexplained_by
from phosflow.models.networks.observations import Observations

FEWEST_FEATURES = 8
SHRINKAGE = 0.3
# The two halves must agree by this many standard errors before anything is removed.
EVIDENCE = 3.0


@dataclass(frozen=True)
class Loading:
    logs: Floats
    """(observations,): the log of the factor to divide by. All 0 where the data show no loading error."""
    sd: float


def _steadiest(logs: Floats) -> Floats:
    """The weighted mean of the centred rows that varies least, with their other correlations shrunk."""
    common = np.median(logs, axis=0)
    for _ in range(3):
        spread = np.sqrt(((logs - common) ** 2).mean(axis=1))
        spread = np.maximum(spread, np.quantile(spread, 0.2) + 1e-12)
        common = np.average(logs, axis=0, weights=spread**-2)
    scaled = (logs - common) / spread[:, None] / np.sqrt(logs.shape[1])
    patterns, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
    weights = 1 / spread - patterns @ (
        sizes**2 / (sizes**2 + SHRINKAGE / (1 - SHRINKAGE)) * (patterns.T @ (1 / spread))
    )
    weights /= spread
    return np.asarray(weights @ logs / weights.sum())


def estimate_loading(logs: Observations) -> Loading:
    """From an experiment whose values are logs, of any base."""
    values = logs.values - logs.values.mean(axis=1, keepdims=True)
    n_features, n = values.shape
    if n_features < FEWEST_FEATURES:
        return Loading(np.zeros(n), 0.0)
    order = np.argsort(values.var(axis=1), kind="stable")
    estimates = np.array([_steadiest(values[part]) for part in (order[::2], order[1::2], order)])
    if len(logs.cues) < n / 2:
        estimates = unexplained_by(estimates, logs.cues)
    first, second, whole = estimates
    if logs.has_time:
        # The part of the halves' covariance that does not carry over to the next time.
        before, after = logs.steps.before, logs.steps.after
        products = (first[after] - first[before]) * (second[after] - second[before]) / 2
        carried = (first[after] * second[before] + first[before] * second[after]).mean() / 2
        products = np.minimum(products.mean(), (first * second).mean() - carried) + products - products.mean()
    else:
        products = first * second
    variance = products.mean()
    if variance <= EVIDENCE * products.std() / np.sqrt(len(products)):
        return Loading(np.zeros(n), 0.0)
    return Loading(min(variance / whole.var(), 1) * whole, float(np.sqrt(variance)))


def without_loading(experiment: Observations, *, is_log: bool) -> tuple[Observations, float]:
    """The corrected experiment, and the standard deviation of the log of the error, in the values' own terms."""
    values = experiment.values
    # Near zero a log is all noise.
    logs = values if is_log else np.log(np.maximum(values, 0.05 * values.mean(axis=1, keepdims=True)))
    found = estimate_loading(experiment.with_values(logs))
    return experiment.with_values(values - found.logs if is_log else values / np.exp(found.logs)), found.sd
