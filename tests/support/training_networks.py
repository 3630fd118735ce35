"""Unlike simulators with random settings, on which the default method's probabilities are fitted.

Each returns intensities of (nodes, series, times), the times, the cues, and the wiring of (nodes and cues, nodes).
"""

import numpy as np

from phosflow.models.networks.loading import without_loading
from support.simulated_networks import signalling_with_cues, wiring
from support.time_series import time_series

SCHEDULES = ((0, 5, 15, 30, 60, 120), (0, 2, 5, 10, 20, 40, 60, 120), range(0, 100, 10), range(0, 200, 10))


def between(generator, low, high, size=None):
    return np.exp(generator.uniform(np.log(low), np.log(high), size))


def _design(generator, has_time):
    if not has_time:
        return np.array([60]), int(between(generator, 15, 400))
    times = np.array(SCHEDULES[generator.integers(len(SCHEDULES))])
    return times, max(1, int(between(generator, 25, 400) / len(times)))


def _integrated(change, state, times, pace):
    """The states at `times`, after settling. `change(state, time, step)` gives the next state."""
    kept, now = [], -8 / pace
    for time in times:
        n_steps = min(int(np.ceil((time - now) * pace * 5)), 60)
        step = min((time - now) / max(n_steps, 1), 0.4 / pace)
        for _ in range(n_steps):
            state = change(state, time, step)
        kept.append(state)
        now = time
    return np.stack(kept, axis=-1)


def switches(generator, n, has_time):
    """Sites that relax towards a logistic function of their parents."""
    times, n_series = _design(generator, has_time)
    pace, wander = between(generator, 0.01, 0.6), generator.uniform(0, 0.13)
    return signalling_with_cues(generator, n, pace, times, max(n_series, 4), wander)


def genes(generator, n, has_time):
    """Transcripts with intrinsic noise, which act through unmeasured proteins and Hill functions."""
    times, n_series = _design(generator, has_time)
    if has_time and generator.random() < 0.7:
        times, n_series = np.arange(0, generator.integers(12, 26)) * 10, generator.integers(4, 16)
    weights, pace = wiring(n, generator, generator.uniform(0, 0.12)), between(generator, 0.04, 0.2)
    rates, half = pace * generator.lognormal(0, 0.3, (2, n, 1)), generator.uniform(0.15, 0.8, (n, 1))
    rates[1] *= between(generator, 0.7, 4)
    steepness, wander = generator.uniform(1, 4, (n, 1)), generator.uniform(0.03, 0.2)
    push = (generator.random((n, n_series)) < generator.uniform(0.1, 0.4)) * generator.normal(0, 2, (n, n_series))
    bias, end = generator.normal(0, 0.7, (n, 1)), times[-1] * generator.choice([0.5, 1]) if has_time else np.inf

    def change(state, time, step):
        bound = 1 / (1 + (half / (state[1] + 1e-9)) ** steepness)
        made = np.array(
            [1 / (1 + np.exp(-bias - 1.5 * weights.T @ (bound - 0.5) - push * (0 < time <= end))), state[0]]
        )
        jitter = wander * np.sqrt(rates * step * (made + state) / 2) * generator.normal(size=state.shape)
        return np.abs(state + (1 - np.exp(-rates * step)) * (made - state) + jitter)

    values = _integrated(change, np.full((2, n, n_series), 0.5), times, pace)[0] + 0.02
    n_cues = n_series if has_time and n_series < 16 and generator.random() < 0.6 else 0
    cues = np.eye(n_series)[:n_cues, :, None] * (times < end)
    return values, times, cues, np.vstack([weights, (np.abs(push) > 0.3).T[:n_cues]])


def kinases(generator, n, has_time, sites_per_kinase=(4, 20), feedback=0.0, is_screen=False):
    """Mass action: a few kinases with many substrates each, under a stimulus and inhibitors. Some are unmeasured."""
    times, n_series = _design(generator, has_time)
    n_kinases, pace = (
        int(np.clip(n / between(generator, *sites_per_kinase), 3, 40)),
        between(generator, 0.015, 0.4 if feedback else 0.15),
    )
    weights = np.zeros((n, n))
    for target in range(1, n):
        if target >= n_kinases or generator.random() < 0.75:
            parents = generator.choice(min(target, n_kinases), 1 + (generator.random() < 0.15))
            weights[parents, target] = generator.uniform(0.5, 2)
    if is_screen:
        weights[:, :n_kinases] = np.eye(n, n_kinases, 1) * generator.uniform(0.7, 2, n_kinases)
        n_series = int(between(generator, 15, 45)) if has_time else n_series
    n_drugs = min(n_kinases, generator.integers(2, 9))
    reach = np.eye(n_kinases, n)[generator.choice(n_kinases, n_drugs, replace=False)]
    given, is_root = generator.random((n_drugs, n_series)) < 0.3 + 0.1 * is_screen, ~weights.any(axis=0)[:, None]
    left = np.exp(-reach.T @ (given * generator.uniform(0.7, 3 + is_screen, given.shape)))
    rates = pace * generator.lognormal(0, 0.4 if feedback else generator.uniform(0.05, 0.4), (n, 1))
    rates[:n_kinases] *= between(generator, 1, 4) if feedback else between(generator, 1.5, 12)
    gain = generator.lognormal(0, generator.uniform(0.02, 0.45), (n, n_series))
    gain[:n_kinases] **= generator.uniform(0.2, 1)
    gain[:n_kinases] *= np.where(is_root[:n_kinases], generator.lognormal(0, 0.5, (n_kinases, n_series)), 1)
    if is_screen:
        gain[:n_kinases] **= generator.uniform(0, 0.7)
    fading, saturation = between(generator, 8, 500, (n, 1)), generator.uniform(0, 1)
    # An inhibitor shows at the kinase's substrates, and only sometimes at its own site.
    shows = generator.random((n, 1)) < 0.3
    clock, brakes = [0.0], np.zeros((n, n))
    if feedback:
        brakes = np.tril(generator.random((n, n)) < feedback / n, -1) * generator.uniform(1, 6, (n, n))
        gain **= 0.5

    def change(state, time, step):
        clock[0] += step * (time > 0)
        drive = weights.T @ (state * np.where(shows, 1, left)) + is_root * (
            0.02 + (time > 0) * np.exp(-clock[0] / fading)
        )
        drive = drive * gain * np.where(shows, left, 1) / (1 + brakes.T @ state)
        return state + (1 - np.exp(-rates * step)) * (drive / (1 + saturation * drive) - state)

    values = _integrated(change, np.zeros((n, n_series)), times, pace)
    values = values / values.mean(axis=(1, 2), keepdims=True) + between(generator, 0.05, 1)
    hit = reach * shows.T + (reach * ~shows.T) @ (weights + brakes)
    is_shown = np.append(
        generator.random(n_kinases) < (1 if feedback else generator.choice([0, 0.5, 1, 1, 1])),
        np.ones(n - n_kinases, bool),
    )
    cues = np.repeat(given[:, :, None], len(times), axis=2)
    return _hidden(values, times, cues, np.vstack([weights + brakes, hit]), is_shown)


def cascades(generator, n, has_time):
    """The same mass action, in a small pathway of kinases with negative feedback."""
    return kinases(generator, max(5, n // 3), has_time, (1, 2), generator.uniform(0.05, 0.8))


def screens(generator, n, has_time):
    """The same mass action, down one chain of kinases that strong inhibitors switch off in most conditions."""
    return kinases(generator, max(10, n // 2), has_time, (4, 12), is_screen=True)


def slow_switches(generator, n, has_time):
    """The switches again, on larger panels that are sampled often and for long."""
    times = np.arange(generator.integers(10, 26)) * 10
    pace, wander = between(generator, 0.02, 0.12), generator.uniform(0.04, 0.15)
    return signalling_with_cues(generator, n, pace, times, generator.integers(6, 16), wander)


def linear(generator, n, has_time):
    """Logs that follow a linear autoregression or, with no time axis, linear structural equations."""
    times, n_series = _design(generator, has_time)
    weights = wiring(n, generator, 0.1 * has_time) * (generator.random((n, n)) < between(generator, 0.15, 1.5))
    n_cues = generator.integers(0, 6)
    reach = (generator.random((n, n_cues)) < max(0.05, 1 / n)) * generator.choice([-2, 2], (n, n_cues))
    given = generator.random((n_cues, n_series)) < 0.3
    if has_time:
        change = between(generator, 0.08, 0.3) * weights.T + np.diag(generator.uniform(0.2, 0.8, n))
        change /= max(np.abs(np.linalg.eigvals(change)).max() / 0.9, 1)
        states = [generator.normal(0, between(generator, 1, 4), (n, n_series))]
        for _ in times[1:]:
            states.append(change @ states[-1] + reach @ given + generator.normal(size=(n, n_series)))
        logs, times = np.stack(states, axis=2), np.arange(len(times))
    else:
        spread = np.linalg.inv(np.eye(n) - between(generator, 0.2, 0.8) * weights.T)
        logs = (spread @ (reach @ given + generator.normal(size=(n, n_series))))[:, :, None]
    values = np.exp(between(generator, 0.2, 0.6) * logs / logs.std(axis=(1, 2), keepdims=True))
    return values, times, np.repeat(given[:, :, None], len(times), axis=2), np.vstack([weights, reach.T])


def unlinked(generator, n, has_time):
    """No feature acts on another: noise, drifts, or sites that follow unmeasured factors."""
    times, n_series = _design(generator, has_time)
    kind, shape = generator.integers(4), (n_series, len(times))
    logs = generator.normal(size=(n, *shape))
    if kind == 1:
        logs += between(generator, 0.2, 1) * generator.normal(size=logs.shape).cumsum(axis=2)
    if kind == 2:
        factors = generator.normal(size=(max(1, int(n / between(generator, 5, 30))), *shape))
        factors = factors.cumsum(axis=2) / np.sqrt(len(times) / 2) if generator.random() < 0.7 else factors
        size = between(generator, 1, 4) * generator.lognormal(0, 0.2, (n, 1, 1))
        logs += size * factors[generator.integers(len(factors), size=n)]
    given = generator.random((generator.choice([0, 4]), n_series, 1)) < 0.3
    values = np.exp(between(generator, 0.1, 0.5) * logs / logs.std())
    return values, times, np.repeat(given, len(times), axis=2), np.zeros((n + len(given), n))


SIMULATORS = (switches, genes, kinases, cascades, linear, unlinked, slow_switches, screens)


def _hidden(values, times, cues, weights, is_shown):
    """Without some nodes. A path that passes only through those counts as an edge."""
    links = weights != 0
    for node in np.flatnonzero(~is_shown):
        links |= links[:, [node]] & links[[node]]
    return values[is_shown], times, cues, links[np.append(is_shown, np.ones(len(cues), bool))][:, is_shown]


def training_case(simulator, seed):
    """An experiment as the method gets it, and its true edges. It may have hidden and idle nodes, gaps and loading."""
    generator = np.random.default_rng([seed, SIMULATORS.index(simulator)])
    n = int(between(generator, 30 if simulator in (genes, slow_switches) else 8, 130))
    values, times, cues, links = simulator(generator, n, has_time=generator.random() < 0.65)
    is_shown = generator.random(len(values)) >= generator.choice([0, 0, 0.1, 0.25])
    is_shown[-3:] = True
    values, times, cues, links = _hidden(values, times, cues, links, is_shown)
    n_idle = int(generator.choice([0, len(values) * generator.uniform(0, 2), 300], p=[0.72, 0.25, 0.03]))
    links = np.insert(np.pad(links, ((0, 0), (0, n_idle))), [len(values)] * n_idle, False, axis=0)
    values = np.concatenate([values, np.ones((n_idle, *values.shape[1:]))])
    noise = between(generator, 0.03, 0.2) * generator.lognormal(0, generator.uniform(0, 0.3), (len(values), 1, 1))
    values = values * np.exp(noise * generator.normal(size=values.shape))
    values *= generator.lognormal(0, generator.choice([0, 0, 0.03, 0.1]), values.shape[1:])
    is_log = generator.random() < 0.15
    values = np.log(values) if is_log else np.sqrt(values)
    is_gap = generator.random(values.shape) < generator.choice([0, 0, 0, 0.03, 0.1])
    around = np.pad(values, ((0, 0), (0, 0), (1, 1)), "reflect")
    filling = (around[..., 2:] + around[..., :-2]) / 2 if len(times) > 1 else values.mean(axis=1, keepdims=True)
    varies = np.array([np.ptp(each * 1) > 0 for each in cues], bool) & (generator.random() < 0.85)
    experiment = time_series(np.where(is_gap, filling, values), times, cues[varies] if varies.any() else None)
    return without_loading(experiment, is_log=is_log)[0], links[np.append(np.ones(len(values), bool), varies)]
