"""How far a combination's surviving fraction falls below what two reference models expect."""

from dataclasses import dataclass

import numpy as np

from phosflow.models.core.arrays import Floats


@dataclass(frozen=True)
class Excess:
    """Expected less observed viability: above 0 is synergy, below 0 antagonism."""

    bliss: Floats
    """Over independent action, which expects v_a v_b (Bliss 1939, Ann. Appl. Biol. 26:585)."""
    highest_single_agent: Floats
    """Over the better drug alone, min(v_a, v_b)."""


def excess(together: Floats, first: Floats, second: Floats) -> Excess:
    """All are surviving fractions, and broadcast: a matrix goes with a column and a row of single doses."""
    return Excess(first * second - together, np.minimum(first, second) - together)
