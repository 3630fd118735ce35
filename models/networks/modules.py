"""Modules: features that rise and fall together, as the substrates of one unmeasured kinase do."""

from collections.abc import Iterator

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.scaling import unit_rows

FEWEST_MEMBERS = 4
LEAST_CORRELATION = 0.5
# A member's correlation with the rest is at least this share of a typical member's.
LEAST_SHARE = 0.8
# How far a second pattern must stand out of the noise for a group to be two.
SECOND_PATTERN = 1.5


def _parts(unit: Floats, members: Ints) -> Iterator[Ints]:
    """Split a group for as long as what its common pattern leaves holds another pattern."""
    if len(members) >= 2 * FEWEST_MEMBERS:
        [common] = unit_rows(unit[members].mean(axis=0, keepdims=True))
        rest = unit_rows(unit[members] - np.outer(unit[members] @ common, common))
        patterns, sizes, _ = np.linalg.svd(rest, full_matrices=False)
        side = patterns[:, 0] > 0
        noise = (1 + np.sqrt(len(members) / unit.shape[1])) ** 2
        if sizes[0] ** 2 > SECOND_PATTERN * noise and FEWEST_MEMBERS <= side.sum() <= len(side) - FEWEST_MEMBERS:
            yield from _parts(unit, members[side])
            yield from _parts(unit, members[~side])
            return
    yield members


def mean_correlations(unit: Floats, members: Ints) -> Floats:
    """Each row's mean correlation with the members other than itself."""
    is_member = np.isin(np.arange(len(unit)), members)
    return np.asarray((unit @ unit[members].sum(axis=0) - is_member) / (len(members) - is_member))


def moving_together(values: Floats, sources: Ints) -> list[Ints]:
    """Groups of (features, observations) that correlate beyond chance. Each grows from one feature's candidates."""
    unit, (n_features, n) = unit_rows(values), values.shape
    # Noise gives a feature a partner this close in about one experiment of three.
    least = max(LEAST_CORRELATION, np.tanh(np.sqrt(2 * np.log(n_features) / max(n - 3, 1))))
    partners = [row[row < n_features] for row in sources]
    partners = [row[unit[row] @ own >= least] for own, row in zip(unit, partners, strict=True)]
    closeness = np.array([(unit[row] @ own).sum() for own, row in zip(unit, partners, strict=True)])
    is_free = np.ones(n_features, dtype=bool)
    groups: list[Ints] = []
    for seed in np.argsort(-closeness, kind="stable"):
        near = partners[seed][is_free[partners[seed]]]
        if not is_free[seed] or len(near) < FEWEST_MEMBERS - 1:
            continue
        members = np.append(near[np.argsort(-unit[near] @ unit[seed], kind="stable")[: FEWEST_MEMBERS - 1]], seed)
        for _ in range(3):
            if len(members) >= FEWEST_MEMBERS:
                fit = mean_correlations(unit, members)
                members = np.flatnonzero(is_free & (fit >= max(least, LEAST_SHARE * np.median(fit[members]))))
        if len(members) >= FEWEST_MEMBERS:
            is_free[members] = False
            groups += _parts(unit, members)
    return sorted(groups, key=lambda members: (-len(members), members[0]))
