"""Experiments for the network methods, from plain arrays."""

import numpy as np

from phosflow.models.networks.observations import Observations, TimeSteps


def time_series(values, times, cues=None):
    """An experiment from arrays of (variables, series, times). A cue's value holds until the next time."""
    _, n_series, n_times = values.shape
    flat_cues = np.zeros((0, n_series * n_times)) if cues is None else cues.reshape(len(cues), -1).astype(float)
    before = np.arange(n_series * n_times).reshape(n_series, n_times)[:, :-1].ravel()
    steps = TimeSteps(before, before + 1, np.tile(np.diff(times), n_series).astype(float), flat_cues[:, before])
    return Observations(values.reshape(len(values), -1), flat_cues, np.repeat(np.arange(n_series), n_times), steps)
