"""Distances in a directed graph that is given as two arrays of arc ends."""

import numpy as np

from phosflow.models.core.arrays import Bools, Ints

UNREACHED = 2**30


def distances(source: Ints, target: Ints, is_start: Bools) -> Ints:
    """The fewest arcs from any start to each node, or `UNREACHED`. Swap the ends to go upstream."""
    distance = np.where(is_start, 0, UNREACHED)
    for step in range(1, len(distance)):
        heads = target[distance[source] == step - 1]
        heads = heads[distance[heads] == UNREACHED]
        if not len(heads):
            break
        distance[heads] = step
    return distance


def reachable(source: Ints, target: Ints, is_start: Bools) -> Bools:
    """The starts, and every node downstream of one."""
    return distances(source, target, is_start) < UNREACHED


def mask(length: int, members: Ints | list[int]) -> Bools:
    """A Boolean vector that is true at `members`."""
    is_member = np.zeros(length, dtype=bool)
    is_member[members] = True
    return is_member
