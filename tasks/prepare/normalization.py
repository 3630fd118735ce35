"""Whether and how a dataset's samples are put on one level."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.core.normalization import normalize_median_ratios, normalize_medians, normalize_quantiles
from phosflow.tasks.core.identifiers import ANTIBODY_NAME

METHODS: dict[str, Callable[[Floats], Floats]] = {
    "median_ratio": normalize_median_ratios,
    "quantile": normalize_quantiles,
    "median": normalize_medians,
    "none": lambda logs: logs,
}
# A panel's features were picked because they respond, so most of them may really change.
FEWEST_UNPICKED, MOST_ANTIBODIES = 100, 600
# Intensities are far above 2^5. Values near 1 have already been divided by a control, a reference or a loading.
LARGEST_RELATIVE_LOG2 = 5


@dataclass(frozen=True)
class Choice:
    method: str
    is_stated: bool
    reason: str

    @property
    def leaves_loading(self) -> bool:
        """Whether unequal loading may still be in the values, with no one having asked for that."""
        return self.method == "none" and not self.is_stated


def _is_antibody_panel(features: pl.Series) -> bool:
    """A panel has total proteins beside its antibodies against sites, such as Akt beside Akt_pS473."""
    n_phospho = features.str.contains(ANTIBODY_NAME).sum()
    return len(features) <= MOST_ANTIBODIES and 0.1 < n_phospho / len(features) < 0.9


def choose_normalization(stated: str, logs: Floats, features: pl.Series) -> Choice:
    if stated != "auto":
        return Choice(stated, True, "the study says so")
    values = logs[~np.isnan(logs)]
    if len(features) < FEWEST_UNPICKED or _is_antibody_panel(features):
        return Choice("none", False, f"the {len(features):,} features look like a panel, of which most may change")
    if not len(values) or abs(np.median(values)) < LARGEST_RELATIVE_LOG2:
        return Choice("none", False, "the values look like ratios, which are already relative")
    return Choice("median_ratio", False, "the values are intensities of many features, of which most should not change")


def normalized(logs: Floats, choice: Choice) -> Floats:
    return METHODS[choice.method](logs)
