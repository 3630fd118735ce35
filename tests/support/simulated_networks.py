"""Experiments on random signalling networks whose wiring is known. The default method was developed on these."""

import numpy as np

from support.time_series import time_series


def wiring(n, generator, feedback=0.15):
    """(sources, targets) weights. Earlier nodes lie upstream, and some are hubs."""
    weights, appeal = np.zeros((n, n)), generator.pareto(1.5, n) + 0.3
    for target in range(2, n):
        size = min(target, 1 + generator.poisson(0.8))
        sources = generator.choice(target, size, replace=False, p=appeal[:target] / appeal[:target].sum())
        weights[sources, target] = generator.uniform(1, 3, size) * generator.choice([1, -1], size, p=[0.7, 0.3])
    for source, target in zip(*np.nonzero(weights), strict=True):
        if generator.random() < feedback:
            weights[target, source] = -generator.uniform(0.5, 2)
    return weights


def signalling_with_cues(generator, n, pace, times, n_series, wander):
    """Phosphorylated fractions of (nodes, series, times), the times, the cues, and the weights of nodes and cues."""
    weights, rates = wiring(n, generator), pace * generator.lognormal(0, 0.5, (n, 1))
    n_cues = max(4, min(10, n_series // 3))
    reach = (generator.random((n, n_cues)) < max(1.5 / n, 0.1)) * generator.choice([2.5, -2.5], (n, n_cues))
    cues = generator.random((n_cues, n_series)) < 0.3
    bias = generator.normal(-0.3, 0.5, (n, 1)) + generator.normal(0, 0.3 if len(times) == 1 else 0.05, (n, n_series))
    state, kept, now = np.full((n, n_series), 0.5), [], -6 / pace
    for time in times:
        n_steps = int(np.ceil((time - now) * pace * 5))
        step = (time - now) / max(n_steps, 1)
        for _ in range(n_steps):
            drive = bias + 1.6 * weights.T @ (state - 0.5) + (reach @ cues if time > 0 else 0)
            state += (1 - np.exp(-rates * step)) * (1 / (1 + np.exp(-drive)) - state)
            state = np.abs(state + wander * np.sqrt(rates * step * state) * generator.normal(size=state.shape))
        kept.append(state.copy())
        now = time
    cues = np.repeat(cues[:, :, None], len(times), axis=2)
    return np.stack(kept, axis=2) + 0.03, np.array(times), cues, np.vstack([weights, reach.T])


def signalling(seed, n=30, pace=0.1, times=(0, 5, 15, 30, 60, 120), n_series=24, wander=0.0, noise=0.08, loading=0.0):
    """Phosphorylated fractions under stimuli and inhibitors. Returns an experiment of intensities, and the weights.

    `pace` is the rate of relaxation per minute, `wander` the noise that the dynamics pass on, `noise` that of each
    measurement, and `loading` the error that all values of a sample share. With one time there is no time axis.
    """
    generator = np.random.default_rng(seed)
    values, times, cues, weights = signalling_with_cues(generator, n, pace, times, n_series, wander)
    values *= generator.lognormal(8, 1, (n, 1, 1))
    values *= generator.lognormal(0, noise, values.shape) * generator.lognormal(0, loading, values.shape[1:])
    return time_series(values, times, cues), weights[:n]


REGIMES = {
    "slow, 100 nodes": {"n": 100, "pace": 0.01, "times": range(0, 1001, 50), "n_series": 10, "wander": 0.1},
    "slow, uneven times": {"pace": 0.02, "wander": 0.05},
    "medium": {"pace": 0.1, "wander": 0.05},
    "fast": {"pace": 0.5, "wander": 0.1},
    "few series": {"n": 15, "pace": 0.05, "n_series": 8, "wander": 0.05},
    "no time axis": {"times": (60,), "n_series": 90},
}


def cascade(seed, signs=(1, -1)):
    """P1 -> P2 -> P3, in 50 series of 6 times that start from perturbed states."""
    generator = np.random.default_rng(seed)
    change = np.array([[0.6, 0, 0], [0.5 * signs[0], 0.6, 0], [0, 0.5 * signs[1], 0.6]])
    states = [generator.normal(size=(3, 50))]
    for _ in range(5):
        states.append(change @ states[-1] + generator.normal(0, 0.3, (3, 50)))
    return time_series(np.stack(states, axis=2) + generator.normal(0, 0.1, (3, 50, 6)), np.arange(6))


MAPK_READOUTS = ("total_pDimer", "total_pShc", "total_Ras_GTP", "total_Raf_act", "total_MEK_PP", "total_ERK_PP")
MAPK_EDGES = ((0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (4, 5))


def mapk_under_inhibitors(seed):
    """Six readouts of the built-in EGF/MAPK model, under three doses of EGF and with a tenth of some protein left."""
    from phosflow.models.dynamics.model import builtin_model
    from phosflow.models.dynamics.runs import Runs
    from phosflow.models.dynamics.simulation import Experiment, simulate

    generator, times = np.random.default_rng(seed), np.array([0, 1, 2, 4, 7, 12, 20, 35])
    proteins = ("EGFR", "Shc", "Ras_GDP", "Raf", "MEK", "ERK")
    is_inhibited = generator.random((len(proteins), 24)) < 0.2
    doses = generator.choice([20.0, 200, 5000], 24)
    factors = dict(
        zip(proteins, np.where(is_inhibited, 0.1, 1) * generator.lognormal(0, 0.2, is_inhibited.shape), strict=True)
    )
    runs = simulate(Experiment(builtin_model("egf_mapk"), 35, 36), MAPK_READOUTS, Runs({"EGF": doses}, factors))
    values = runs.values[:, times].transpose(2, 0, 1)
    values = (values + 0.01 * values.max(axis=(1, 2), keepdims=True)) * generator.lognormal(0, 0.08, values.shape)
    weights = np.zeros((6, 6))
    weights[tuple(np.transpose(MAPK_EDGES))] = 1
    cues = np.vstack([is_inhibited, doses > 20, doses > 200])
    return time_series(values, times, np.repeat(cues[:, :, None], len(times), axis=2)), weights


def demo_screen(seed):
    """The demo's screen, roughly as a study prepares it, and its true edges."""
    from phosflow.models.dynamics.simulated_screen import KINASES, TIMES, simulate_screen, true_records

    screen = simulate_screen(seed)
    logs = np.log(screen.intensities)
    logs -= np.nanmean(logs, axis=(1, 2), keepdims=True)
    logs = np.ma.masked_invalid(logs - np.nanmedian(logs[24:], axis=0))
    values = np.exp(logs).mean(axis=3).filled(1)
    given = np.array([[kinase.inhibitor in each for each in screen.conditions] for kinase in KINASES.values()])
    weights = np.zeros((len(values), len(values)))
    for kinase, site in true_records():
        weights[screen.features.index(KINASES[kinase].site), screen.features.index(site)] = site != KINASES[kinase].site
    return time_series(values, np.array(TIMES), np.repeat(given[:, :, None], len(TIMES), axis=2)), weights
