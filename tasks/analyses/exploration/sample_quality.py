"""The part of `explore` that judges the samples: their replicates, their batches and their principal components."""

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Floats
from phosflow.models.exploration.sample_quality import principal_components, replicate_agreement, variance_share
from phosflow.schemas.analyses.exploration.explore import SAMPLE_COMPONENTS, SAMPLE_QUALITY, VARIANCE_SHARES
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.cells import loose_numbers
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import observations

DESIGN = ("batch", "condition", "cell_line", "time_min", "block")
# Of the variance that chance leaves unexplained.
NOTABLE_SHARE = 0.2
MOST_LEVELS_OF_NUMBERS = 6


def add_sample_quality(values: Floats, samples: pl.DataFrame, results: Results) -> None:
    names = samples["sample"]
    found = replicate_agreement(values, observations(samples)[1])
    has_replicate = pl.Series(~np.isnan(found.replicate_distance))
    n_missing = np.isnan(values).sum(axis=0)
    quality = samples.select(
        "sample",
        "condition",
        "batch",
        n_missing=n_missing,
        missing_share=n_missing / len(values),
        shift=found.shift,
        replicate_r=found.replicate_r,
        replicate_distance=found.replicate_distance,
        closest_other=pl.when(pl.Series(~np.isnan(found.other_distance))).then(names.gather(found.closest_other)),
        other_distance=found.other_distance,
        is_outlier=pl.when(has_replicate).then(pl.Series(found.is_outlier)),
        is_likely_swap=pl.when(has_replicate).then(pl.Series(found.is_likely_swap)),
    )
    results.add(SAMPLE_QUALITY, quality)
    swaps = quality.filter("is_likely_swap").select(pl.format("{} is like {}", "sample", "closest_other"))
    results.note_each("samples that are likely swapped or mislabelled", swaps.to_series())
    results.note_each("other samples far from their replicates", names.filter(found.is_outlier & ~found.is_likely_swap))


def add_components(values: Floats, uncorrected: Floats | None, names: pl.Series, results: Results) -> None:
    """`uncorrected` has the batch effects still in."""
    before = [] if uncorrected is None else list(zip(*principal_components(uncorrected), strict=True))
    for place, (scores, share) in enumerate(zip(*principal_components(values), strict=True)):
        columns = {"sample": names, "component": place + 1, "score": scores, "variance_share": share}
        if place < len(before):
            columns |= dict(zip(("uncorrected_score", "uncorrected_variance_share"), before[place], strict=True))
        results.add(SAMPLE_COMPONENTS, columns)


def add_variance_shares(
    values: Floats, uncorrected: Floats | None, samples: pl.DataFrame, sheet: dict[str, pl.Series], results: Results
) -> None:
    rows, groups = [], samples["label"]
    for name, cells in ({name: samples[name] for name in DESIGN} | sheet).items():
        is_known, known = cells.is_not_null().to_numpy(), cells.drop_nulls()
        numbers = loose_numbers(known)
        is_number = (
            name not in DESIGN and numbers.is_finite().sum() == len(known) and known.n_unique() > MOST_LEVELS_OF_NUMBERS
        )
        if known.n_unique() < 2 or (known.n_unique() == len(known) and not is_number):
            continue
        column = numbers.to_numpy() if is_number else codes(known.to_frame("level"), "level")
        after, chance = variance_share(values[:, is_known], column)
        share, chance = (after, chance) if uncorrected is None else variance_share(uncorrected[:, is_known], column)
        # A column that only repeats the groups shows the treatment, and no fault.
        varies_within = pl.DataFrame({"group": groups, "level": cells}).n_unique() > groups.n_unique()
        is_flagged = (
            name != "block" and (name == "batch" or varies_within) and share - chance > NOTABLE_SHARE * (1 - chance)
        )
        corrected = None if uncorrected is None else after
        rows.append(
            {
                "factor": name,
                "share": share,
                "chance_share": chance,
                "corrected_share": corrected,
                "is_flagged": is_flagged,
            }
        )
        if is_flagged:
            left = "" if corrected is None else f", and {corrected:.0%} once the batch effect is removed"
            results.note(f"warning: {share:.0%} of the variance follows {name!r}{left}")
    results.add(VARIANCE_SHARES, rows)
