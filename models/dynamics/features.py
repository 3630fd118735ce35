"""Numbers that summarise the outputs of a run: the area, the steepest rise, and the time of that rise."""

from collections.abc import Sequence

import numpy as np

from phosflow.models.core.arrays import Floats
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import kernel
from phosflow.models.dynamics.runs import Runs
from phosflow.models.dynamics.simulation import Experiment, Simulated, simulate

OF_ALL = ("auc_sum", "maxrate_either", "t_min_either")


def feature_names(outputs: Sequence[str]) -> list[str]:
    """Three for each output and three of all together: nine for two outputs."""
    return [*(f"{kind}:{output}" for output in outputs for kind in ("auc", "maxrate", "t_maxrate")), *OF_ALL]


@kernel()
def _sum_up(values: Floats, step: float, each: Floats) -> None:
    for run in range(len(values)):
        for index in range(values.shape[2]):
            before = values[run, 0, index]
            area, steepest, place = before / 2, -np.inf, 0
            for point in range(1, values.shape[1]):
                value = values[run, point, index]
                if value - before > steepest:
                    steepest, place = value - before, point
                area, before = area + value, value
            each[run, index, 0], each[run, index, 1] = (area - before / 2) * step, steepest / step
            each[run, index, 2] = (place - 0.5) * step


def output_features(values: Floats, duration: float) -> Floats:
    """(runs, points, outputs) on an even grid to (runs, features).

    The area is by trapezoids. The rate is the largest difference quotient, and its time the middle of that interval.
    """
    step = duration / (values.shape[1] - 1)
    each = np.empty((len(values), values.shape[2], 3))
    _sum_up(np.ascontiguousarray(values), step, each)
    together = [each[:, :, 0].sum(axis=1), each[:, :, 1].max(axis=1), each[:, :, 2].min(axis=1)]
    return np.column_stack([each.reshape(len(values), -1), *together])


def simulate_features(experiment: Experiment, outputs: Sequence[str], runs: Runs) -> Simulated:
    """The values are (runs, features)."""
    duration = experiment.duration
    return simulate(experiment, outputs, runs, lambda batch: output_features(batch.values, duration))


def feature_index(outputs: Sequence[str], feature: str) -> int:
    if feature not in (names := feature_names(outputs)):
        raise ModelError(f"There is no feature {feature!r}. Choose from {', '.join(names)}.")
    return names.index(feature)
