"""Where to cut a ranked list of edges."""

import numpy as np

from phosflow.models.core.arrays import Floats


def elbow(confidence: Floats) -> float:
    """The confidence at the point furthest below the chord of the sorted curve, both axes scaled to [0, 1].

    A curve that never dips below its chord has no elbow, and its lowest value is returned.
    """
    ranked = np.sort(confidence)[::-1]
    below_chord = np.linspace(ranked[0], ranked[-1], len(ranked)) - ranked
    return float(ranked[below_chord.argmax() if below_chord.max() > 1e-12 * ranked[0] else -1])
