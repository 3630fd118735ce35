"""What counts as a control, a vehicle or a blank, in treatments, viability tables and plate maps alike."""

import re
from collections.abc import Sequence

import polars as pl

VEHICLE = ("vehicle", "veh", "dmso", "pbs", "control", "ctrl", "ctl", "mock")
UNTREATED = ("untreated", "none")
BLANK = ("blank", "background", "empty")
_CONTROL_WORDS = (*VEHICLE, *UNTREATED, r"unstim\w*", "basal", "resting", "ns", "nt", "normal", "healthy", "no")
_UNALTERED = ("wt", "wild.?type", "parental", "scr(ambled?)?", "s[ih](ctrl|nt|control)", "ev", "0( ?[pnuµm]?M)?")
DOSE_OF = {"agent": "dose_um", "agent_2": "dose_2_um"}


def _is_named(column: str, words: tuple[str, ...], control: str | None = None) -> pl.Expr:
    name = pl.col(column)
    return (name.str.to_lowercase().is_in(words) | (name == control if control else False)).fill_null(False)


def is_drug(agent: str, control: str | None) -> pl.Expr:
    return pl.col(agent).is_not_null() & ~_is_named(agent, (*VEHICLE, *UNTREATED, *BLANK), control)


def is_acting(agent: str, control: str | None) -> pl.Expr:
    """Whether the column `agent` or `agent_2` holds a drug, and not at dose 0."""
    return is_drug(agent, control) & pl.col(DOSE_OF[agent]).ne_missing(0)


def is_blank() -> pl.Expr:
    return _is_named("agent", BLANK) | _is_named("condition", BLANK)


def is_untreated(control: str | None) -> pl.Expr:
    """Rows without even the vehicle, unless they are the stated control."""
    by_name = _is_named("agent", UNTREATED) | _is_named("condition", UNTREATED)
    return by_name & ~_is_named("agent", (), control) & ~_is_named("condition", (), control)


def is_control(control: str | None) -> pl.Expr:
    """Rows with cells and no drug. A row with only a condition is judged by its name, and the stated control comes
    first.
    """
    by_name = _is_named("condition", (*VEHICLE, *UNTREATED), control)
    by_dose = pl.col("agent").is_not_null() & ~is_acting("agent", control) & ~is_acting("agent_2", control)
    is_stated = _is_named("condition", (), control)
    return pl.when(is_stated.any()).then(is_stated).otherwise((by_name | by_dose) & ~is_blank())


def likely_control(names: Sequence[str]) -> str | None:
    """The one name with the most words that mean untreated or wild type, such as `WT_DMSO`."""
    pattern = re.compile(rf"(?i)(?<![^\s_])({'|'.join((*_CONTROL_WORDS, *_UNALTERED))})(?![^\s_])")
    scores = {name: (len(pattern.findall(name)), -len(re.split(r"[\s_+]+", name))) for name in names}
    best = [name for name, score in scores.items() if score[0] and score == max(scores.values())]
    return best[0] if len(best) == 1 else None
