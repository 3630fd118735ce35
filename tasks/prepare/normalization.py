"""Whether and how a dataset's samples are normalised."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.batches import batch_effects, linked_sets
from phosflow.models.core.normalization import (
    loading_shifts,
    median_ratio_shifts,
    mode_shifts,
    normalize_median_ratios,
    normalize_medians,
    normalize_quantiles,
    replicate_shifts,
)
from phosflow.models.core.preprocessing import group_means, row_blocks
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.identifiers import ANTIBODY_NAME
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.batches import effects_of_batches
from phosflow.tasks.prepare.design import observations

METHODS: dict[str, Callable[[Floats], Floats]] = {
    "median_ratio": normalize_median_ratios,
    "quantile": normalize_quantiles,
    "median": normalize_medians,
    "none": lambda logs: logs,
}
FEWEST_FEATURES, USUAL_ANTIBODIES, MOST_ANTIBODIES = 50, 200, 600
# A scanner or a bead reader counts up to 2^16, and a mass spectrometer far beyond.
LARGEST_SCANNED_LOG2 = 16
# Intensities are far above 2^5. Values near 1 have already been divided by a control, a reference or a loading.
LARGEST_RELATIVE_LOG2 = 5


# A phosphorylated tyrosine in the name of a peptide: VADPDHDHTGFLTEyVATR, pY, Y(ph) or Y[+80].
TYROSINE_MARK = r"[A-Z]{2}[a-z]{0,2}y|y[a-z]{0,2}[A-Z]{2}|pY|Y[(\[]"
CELLS_PER_PART = 4_000_000
NOTABLE_SHIFT, FEWEST_UNCHANGED = 0.5, 0.55


@dataclass(frozen=True)
class Choice:
    """A row of `preparations`."""

    normalization: str
    is_stated: bool
    reason: str
    keeps_global_shift: bool = False
    doubt: str | None = None

    @property
    def leaves_loading(self) -> bool:
        """Whether unequal loading may remain in the values, although the study did not ask to leave it."""
        return self.normalization == "none" and not self.is_stated


def _is_panel(features: pl.Series, level: float) -> bool:
    """Whether the features look picked because they respond, as antibody pairs such as Akt and Akt_pS473 do."""
    n, n_phospho = len(features), features.str.contains(ANTIBODY_NAME).sum()
    is_scanned = n < USUAL_ANTIBODIES and level < LARGEST_SCANNED_LOG2
    return n < FEWEST_FEATURES or is_scanned or (n <= MOST_ANTIBODIES and 0.1 < n_phospho / n < 0.9)


def are_tyrosine_enrichments(is_measured: Bools, features: pl.Series, sites: pl.DataFrame) -> Bools:
    """For each column of (features, columns): whether most of what it measured are phosphotyrosines."""
    is_known, is_tyrosine = (features.is_in(each["feature"].implode()) for each in (sites, sites.filter(residue="Y")))
    if 2 * is_known.sum() <= len(features):
        return np.asarray(2 * is_measured[features.str.contains(TYROSINE_MARK)].sum(axis=0) > is_measured.sum(axis=0))
    return np.asarray(2 * is_measured[is_tyrosine].sum(axis=0) > is_measured[is_known].sum(axis=0))


def choose_normalization(stated: str, logs: Floats, features: pl.Series, sites: pl.DataFrame) -> Choice:
    """`sites` are the rows of `feature_sites`."""
    is_tyrosine = bool(are_tyrosine_enrichments(np.ones((len(features), 1), bool), features, sites)[0])
    if stated != "auto":
        return Choice(stated, True, "the study says so", stated == "replicates" or (stated == "none" and is_tyrosine))
    values = logs[~np.isnan(logs)]
    level = float(np.median(values, overwrite_input=True)) if len(values) else 0.0
    if _is_panel(features, level):
        reason = f"the {len(features):,} features look like a panel, of which most may change"
        return Choice("none", False, reason, is_tyrosine)
    if abs(level) < LARGEST_RELATIVE_LOG2:
        return Choice("none", False, "the values look like ratios, which are already relative", is_tyrosine)
    if is_tyrosine:
        return Choice(
            "replicates",
            False,
            "most sites are phosphotyrosines, and a treatment can really change most of those",
            True,
        )
    return Choice("mode", False, "the values are intensities of many features, of which most should not change")


def _loading_bound(levels: Floats, samples: pl.DataFrame, groups: Ints) -> float | None:
    """How far one sample's level may be off by loading alone, judged by the scatter among replicates within batches.

    That is the 99% limit, or None if the groups' levels differ no more than this scatter explains (p > 0.05).
    """
    from scipy.special import fdtrc, stdtrit

    def residual(labels: Ints, values: Floats) -> float:
        return float(((values - group_means(values[None], labels)[0, labels]) ** 2).sum()) + 1e-12

    batches = codes(samples, "batch")
    within, total = (
        residual(groups, levels - batch_effects(levels[None], groups, batches)[0]),
        residual(batches, levels),
    )
    total_df = len(levels) - batches.max() - 1
    df = total_df - groups.max() - 1 + len(np.unique(linked_sets(groups, batches)))
    if not 0 < df < total_df:
        return 0.0
    if fdtrc(total_df - df, df, max(total - within, 0) / (total_df - df) / (within / df)) > 0.05:
        return None
    return float(stdtrit(df, 0.995) * np.sqrt(within / df))


def normalized(
    logs: Floats, method: str, samples: pl.DataFrame, control: str | None = None
) -> tuple[Floats, str | None]:
    """The normalised logs, and a warning if a shift between conditions could be either loading or biology."""
    if method in METHODS:
        return METHODS[method](logs), None
    rows, groups = observations(samples)
    sizes, seen = np.bincount(groups), np.bincount(groups, (~np.isnan(logs)).sum(axis=0))
    is_control = rows["condition"].eq_missing(control).to_numpy() & (seen > 0)
    reference = int(np.argmax(is_control if is_control.any() else seen))

    # Batch effects would blur the ratios, so they are set aside while the shifts are found.
    rough = levels = median_ratio_shifts(logs)
    if method == "replicates":
        rough = rough - (np.bincount(groups, rough) / sizes)[groups]
    values = logs - rough
    for part in np.array_split(values, 1 + values.size // CELLS_PER_PART):
        if (effects := effects_of_batches(part, samples, Results())) is not None:
            part -= effects
    within = replicate_shifts(values, groups)
    values -= within
    if method == "mode":
        # The means take the place of the values, so that a cohort's matrix is not held a third time.
        for block in row_blocks(values):
            values[block, : len(sizes)] = group_means(values[block], groups)
        between, shares = mode_shifts(values[:, : len(sizes)], reference)
    else:
        means = group_means(values, groups)
        is_replicated, per_ratio = sizes[groups] > 1, np.sqrt(1 / sizes + 1 / sizes[reference])
        residuals = np.abs(values - means[:, groups])[:, is_replicated]
        residuals = (residuals / np.sqrt(1 - 1 / sizes[groups][is_replicated]))[residuals > 0]
        noise = 1.4826 * np.median(residuals) if len(residuals) else 1.0
        bound = _loading_bound(levels + within, samples, groups)
        between = loading_shifts(means, reference, noise * per_ratio, None if bound is None else bound * per_ratio)
        shares = np.ones(len(sizes))
    shifts = rough + within + between[groups]
    return np.subtract(logs, shifts, out=values), _doubt(rows, samples, groups, reference, shifts, shares)


def _doubt(
    rows: pl.DataFrame, samples: pl.DataFrame, groups: Ints, reference: int, shifts: Floats, shares: Floats
) -> str | None:
    """A warning about a removed shift, if all replicates of a group shared it. Only such a shift could be biology."""
    if (effects := effects_of_batches(shifts[None], samples, Results())) is not None:
        shifts = shifts - effects[0]
    sizes = np.bincount(groups)
    moved = np.bincount(groups, shifts) / sizes
    moved, labels = np.abs(moved - moved[reference]) * (sizes > 1), rows["label"]
    if moved.max() > NOTABLE_SHIFT:
        return (
            f"Normalisation removed a {2 ** moved.max():.1f}-fold difference in the whole signal between "
            f"{labels[int(moved.argmax())]} and {labels[reference]}, taking it for unequal loading. If the treatment "
            "really moves most sites, state `normalize: none`."
        )
    if shares.min() < FEWEST_UNCHANGED:
        return (
            f"Only about {shares.min():.0%} of the features are alike in {labels[int(shares.argmin())]} and "
            f"{labels[reference]}, so it is uncertain which ones are unchanged. All fold changes between the two "
            "may be off by the same amount."
        )
    return None
