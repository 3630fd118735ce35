"""How many of a network's selected edges between features are true."""

import numpy as np


def tally_of(network, truth):
    """Counts of: selected, true either way round, expected to be, directed, and rightly directed."""
    source, target, details = network.source, network.target, network.details
    is_chosen = network.is_selected & (source < len(truth))
    source, target, is_directed = source[is_chosen], target[is_chosen], details["is_directed"][is_chosen]
    forward, backward = truth[source, target] != 0, truth[target, source] != 0
    expected = details["probability"][is_chosen].sum()
    return np.array([len(source), (forward | backward).sum(), expected, is_directed.sum(), forward[is_directed].sum()])


def described(tallies):
    selected, true, expected, directed, right = np.mean(tallies, axis=0)
    if not selected:
        return "none selected"
    text = f"{selected:.1f} selected, {true / selected:.0%} true, {expected / selected:.0%} claimed"
    return text + (f"; {directed:.1f} directed, {right / directed:.0%} right" if directed else "")
