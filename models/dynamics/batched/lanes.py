"""Step control. Each lane holds one run with its own time and step, and takes the next run when it is done.

Lanes never read each other, so a run's result does not depend on its lane or its neighbours.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.parallel import kernel
from phosflow.models.dynamics.batched.assembly import LANES
from phosflow.models.dynamics.batched.step import (
    ABSOLUTE,
    DENSE,
    DENSE_ERROR,
    ERROR,
    IS_ACCEPTED,
    LENGTH,
    N_SINGLES,
    PEAK,
    PEAK_SHARE,
    PROPOSED,
    START,
    STATE,
    TOLERANCE,
)

SUCCEEDED, STALLED, EXHAUSTED, RESTLESS = range(4)
REST = 1e-8
"""A run is at rest when its states change by less than this share in a unit of time."""
FIRST_STEP = 1e-8
"""As a share of the duration."""
MARGIN = 1e-14
"""A step stops this share short of a switch, and the next starts as far past it."""


def _define_call(_: Any, function: Any, workspace: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = ir.IntType(8).as_pointer()
        callee = builder.inttoptr(arguments[0], ir.FunctionType(ir.VoidType(), [address]).as_pointer())
        builder.call(callee, [builder.inttoptr(arguments[1], address)])

    return types.void(function, workspace), generate


_call: Any = intrinsic(_define_call)


@kernel(fastmath={"contract"})
def integrate(
    step: int,
    work: Floats,
    starts: Floats,
    absolute: Floats,
    constants: Floats,
    slots: Ints,
    switches: Floats,
    longest: float,
    max_steps: int,
    times: Floats,
    grids: Ints,
    seeks_rest: Bools,
    observed: Ints,
    values: Floats,
    outcomes: Ints,
    reached: Floats,
) -> None:
    """Fill `values` (runs, times, observed), and for each run its outcome and the time that it reached.

    `starts` and `absolute` are (runs, states), `constants` (runs, slots). Each row of `switches` is sorted and ends
    in infinity. `step` is the address of the model's code, and `work` its (slots, lanes) workspace.
    `grids` gives each run's row of `times`, and `longest` is a share of that row's end. A run whose row `seeks_rest`
    ends at its steady state, which becomes its last value.
    """
    n_runs, n_states = starts.shape
    n_observed = len(observed)
    counters = np.empty((5, LANES), np.int64)
    runs, points, passed, n_steps, was_rejected = counters[0], counters[1], counters[2], counters[3], counters[4]
    for lane in range(LANES):
        runs[lane] = -1
    next_run = n_busy = 0
    while True:
        for lane in range(LANES):
            if runs[lane] < 0 and next_run < n_runs:
                run = runs[lane] = next_run
                next_run, n_busy, end = next_run + 1, n_busy + 1, times[grids[run], -1]
                for state in range(n_states):
                    work[N_SINGLES + STATE * n_states + state, lane] = starts[run, state]
                    work[N_SINGLES + PEAK * n_states + state, lane] = 0
                    work[N_SINGLES + ABSOLUTE * n_states + state, lane] = absolute[run, state]
                for index in range(len(slots)):
                    work[slots[index], lane] = constants[run, index]
                for index in range(n_observed):
                    values[run, 0, index] = starts[run, observed[index]]
                points[lane], passed[lane], n_steps[lane], was_rejected[lane] = 1, 0, 0, 0
                # A condition such as time > 0 holds during the first step.
                work[START, lane], work[IS_ACCEPTED, lane] = 1e-100 * end, 0
                work[LENGTH, lane] = min(FIRST_STEP * end, switches[run, 0] / 2)
        if n_busy == 0:
            return
        _call(step, work.ctypes.data)
        for lane in range(LANES):
            run = runs[lane]
            if run < 0:
                continue
            time, length, grid = work[START, lane], work[LENGTH, lane], grids[run]
            end, unrest = times[grid, -1], np.inf
            squared_error = (work[ERROR, lane] + work[DENSE_ERROR, lane]) / n_states
            is_accepted = squared_error <= 1
            growth = min(max(0.9 * squared_error**-0.1, 0.2), 6.0) if squared_error < np.inf else 0.2
            if was_rejected[lane]:
                growth = min(growth, 1.0)
            was_rejected[lane], work[IS_ACCEPTED, lane] = not is_accepted, is_accepted
            n_steps[lane] += 1
            if is_accepted:
                until = time + length
                while until >= switches[run, passed[lane]] * (1 - 2 * MARGIN):
                    until = switches[run, passed[lane]] * (1 + MARGIN)
                    passed[lane] += 1
                if until >= end * (1 - 2 * MARGIN):
                    until = end
                # The difference over a short step is mostly round-off.
                if seeks_rest[grid] and length > 1e-3 and switches[run, passed[lane]] >= end:
                    unrest = 0.0
                    for first in range(N_SINGLES, N_SINGLES + n_states):
                        now = work[first + PROPOSED * n_states, lane]
                        size = max(abs(now), PEAK_SHARE * work[first + PEAK * n_states, lane])
                        size += work[first + ABSOLUTE * n_states, lane] / work[TOLERANCE, lane]
                        unrest += ((now - work[first + STATE * n_states, lane]) / (REST * length * size)) ** 2
                    if unrest < 1:
                        until = end
                begin = points[lane]
                if times[grid, begin] <= until:
                    points[lane] = stop_at = begin + np.searchsorted(times[grid, begin:], until, side="right")
                    per_length = 1 / length
                    for index in range(n_observed):
                        first = N_SINGLES + observed[index]
                        start, dense = work[first + STATE * n_states, lane], first + DENSE * n_states
                        rise = work[first + PROPOSED * n_states, lane] - start
                        a, b, c = work[dense, lane], work[dense + n_states, lane], work[dense + 2 * n_states, lane]
                        for point in range(np.uint64(begin), np.uint64(stop_at)):
                            share = min((times[grid, point] - time) * per_length, 1.0)
                            values[run, point, index] = start + share * (
                                rise + (1 - share) * (a + share * (b + share * c))
                            )
                time = until
            length *= growth
            outcome = -1
            if time >= end:
                outcome = RESTLESS if seeks_rest[grid] and not unrest < 1 else SUCCEEDED
            elif not is_accepted and length <= max(1e-16 * time, 1e-40 * end):
                outcome = STALLED
            elif n_steps[lane] >= max_steps:
                outcome = EXHAUSTED
            if outcome >= 0:
                outcomes[run], reached[run], runs[lane], n_busy = outcome, time, -1, n_busy - 1
                work[IS_ACCEPTED, lane] = 0
            else:
                stop = min(switches[run, passed[lane]], end) * (1 - MARGIN)
                work[START, lane], work[LENGTH, lane] = time, min(length, longest * end, stop - time)
