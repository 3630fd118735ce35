"""Whether a feature follows the dose: a test that holds for thousands of short, noisy curves.

Intensities scatter in proportion to their size, so the test compares a Hill curve with a flat line on the logs. Each
feature's variance is moderated as in limma. The curve has three parameters more than the line, but it can only rise or
fall, so on noise it gains less than three free ones would: as much as 2 at five doses, and 2.6 at nine.
"""

import numpy as np
from scipy.special import fdtrc

from phosflow.models.changes.moderation import moderate_variances
from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.drugs.dose_response import fit_curves


def p_of_curves(dose: Floats, logs: Floats, offsets: Ints, n_spent: Ints) -> Floats:
    """The arguments are those of `fit_curves`, and for each curve the number of batch effects that were removed."""
    starts, n = offsets[:-1], np.diff(offsets)
    centred = logs - np.repeat(np.add.reduceat(logs, starts) / n, n)
    total = np.add.reduceat(centred**2, starts)
    size = np.maximum(np.maximum.reduceat(np.abs(centred), starts), 1e-12)
    # The plateaus' bounds suit fractions, so the logs are moved between 1 and 3.
    residual = fit_curves(dose, 2 + centred / np.repeat(size, n), offsets).rss * size**2
    n_doses = np.add.reduceat(np.diff(dose, prepend=-1) != 0, starts)
    tested = np.clip(0.35 + 1.05 * np.log(n_doses), 2, 3)
    df = np.maximum(n - 1 - tested - n_spent, 0)
    noise = moderate_variances(np.maximum(residual, 1e-24) / np.where(df > 0, df, np.nan), df)
    f = np.maximum(total - residual, 0) / tested / noise.variances
    return np.asarray(np.nan_to_num(fdtrc(tested, noise.df, f), nan=1))
