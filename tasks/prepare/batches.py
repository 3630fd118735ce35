"""Which differences between batches are removed."""

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.core.batches import batch_effects, linked_sets
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import OBSERVATION


def effects_of_batches(logs: Floats, samples: pl.DataFrame, results: Results) -> Floats | None:
    """Estimate the batch effects. Batches that share no group are moved to one level, unless that erases a factor."""
    if samples["batch"].n_unique() < 2:
        return None
    results.note_each("samples with no batch, taken as one batch", samples["sample"].filter(samples["batch"].is_null()))
    groups, batches = codes(samples, "label"), codes(samples, "batch")
    sets = samples.with_columns(linked=linked_sets(groups, batches))
    confounded = [name for name in OBSERVATION if sets.n_unique(["linked", name]) == sets["linked"].n_unique()]
    lone = pl.when(pl.col("label").n_unique().over("linked") == 1).then("linked")
    parts = codes(sets.with_columns(lone=lone), "lone", *confounded)
    if parts.max():
        factors = [name for name in confounded if samples[name].n_unique() > 1] or ["condition"]
        results.note(
            f"differences between batches were not removed, because they cannot be told from `{'`, `'.join(factors)}`"
        )
    if sets["linked"].n_unique() > parts.max() + 1:
        results.note("batches that share no condition were moved to their common mean")
    if not parts.max():
        return batch_effects(logs, groups, batches)
    effects = np.zeros_like(logs)
    for part in range(parts.max() + 1):
        is_in = parts == part
        if np.ptp(batches[is_in]):
            effects[:, is_in] = batch_effects(logs.compress(is_in, axis=1), groups[is_in], batches[is_in])
    return effects
