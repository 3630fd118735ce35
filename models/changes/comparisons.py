"""Which groups of samples are compared with which."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product

from phosflow.models.core.errors import ModelError


@dataclass(frozen=True)
class Group:
    """The samples that share a condition, a time and a cell line. The last two may be unknown."""

    condition: str
    time_min: float | None = None
    cell_line: str | None = None


@dataclass(frozen=True)
class Comparison:
    """A weighted sum of group means.

    Attributes:
        name: unique; the condition, with the time and cell line where the experiment has several.
        subject: what is compared. For a named contrast its condition is that name.
        reference: the groups with negative weights, in words.
        slope: in place of weights, the covariate whose effect for each unit this is.
    """

    name: str
    subject: Group
    reference: str
    weights: Mapping[Group, float]
    is_named: bool = False
    slope: str | None = None


def label_groups(groups: Sequence[Group]) -> dict[Group, str]:
    """Name each distinct group, in order of appearance: `EGF`, `EGF 5 min` or `HeLa EGF 5 min`."""
    has_times = len({group.time_min for group in groups} - {None}) > 1
    has_lines = len({group.cell_line for group in groups}) > 1
    timeless = {group.condition for group in groups if group.time_min is None}
    labels = {}
    for group in groups:
        parts = [group.cell_line] if has_lines and group.cell_line else []
        parts.append(group.condition)
        if group.time_min is not None and (has_times or group.condition in timeless):
            parts.append(f"{group.time_min:.12g} min")
        labels[group] = " ".join(parts)
    return labels


def plan_comparisons(
    labels: Mapping[Group, str],
    control: str | None,
    named: Mapping[str, Mapping[str, float]] | None = None,
    further: Sequence[Comparison] = (),
    *,
    are_ratios: bool = False,
) -> list[Comparison]:
    """Compare every group with its reference in the same cell line, then add the named contrasts.

    The reference is the control at the same time, else the baseline: the control's earliest time. A
    condition's own earliest time stands in where there is no control, or where it is a time zero that the
    control lacks.

    Args:
        labels: the name of each group, in the order of the comparisons.
        named: for each name, weights on conditions or on group labels, summing to zero. Weights on
            conditions give one contrast for each cell line and time that has them all.
        are_ratios: the values are already changes, so each group is compared with 0.
    """
    conditions = list(dict.fromkeys(group.condition for group in labels))
    if control is not None and control not in conditions:
        raise ModelError(f"No sample is in the control condition {control!r}. {_hint(control, conditions)}")
    lines: dict[str | None, list[Group]] = {}
    for group in labels:
        lines.setdefault(group.cell_line, []).append(group)
    comparisons = []
    for group, label in labels.items():
        if are_ratios:
            comparisons.append(Comparison(label, group, "the control of the ratios", {group: 1.0}))
        elif reference := _reference(group, lines[group.cell_line], control):
            comparisons.append(Comparison(label, group, labels[reference], {group: 1.0, reference: -1.0}))
    for name, weights in (named or {}).items():
        comparisons += _named_comparisons(name, weights, labels)
    comparisons += further

    if not comparisons:
        remedy = "Add a condition in the control's cell line" if control else "Set `control` in the dataset"
        raise ModelError(
            f"There is nothing to compare among {', '.join(conditions[:8])}. {remedy}, "
            "name `contrasts` or `effects`, or, if the values are ratios to a control, "
            "give the measurements `ratios: true`."
        )
    names = Counter(comparison.name for comparison in comparisons)
    if repeated := next((name for name, count in names.items() if count > 1), None):
        raise ModelError(f"Two contrasts are called {repeated!r}. Rename the contrast or the condition.")
    return comparisons


def _time(group: Group) -> float:
    return group.time_min or 0.0


def _reference(group: Group, line: list[Group], control: str | None) -> Group | None:
    controls = [other for other in line if other.condition == control]
    own_start = min((other for other in line if other.condition == group.condition), key=_time)
    if not controls or len(controls) == len(line):
        return own_start if own_start != group else None
    if group.condition == control:
        return None
    for other in controls:
        if other.time_min == group.time_min:
            return other
    baseline = min(controls, key=_time)
    if own_start.time_min is not None and own_start.time_min <= 0 < _time(baseline):
        return own_start if own_start != group else None
    return baseline


def _named_comparisons(name: str, weights: Mapping[str, float], labels: Mapping[Group, str]) -> list[Comparison]:
    if abs(sum(weights.values())) > 1e-9 or not any(weights.values()):
        raise ModelError(f"The weights of contrast {name!r} must sum to zero, as in {{A: 1, B: -1}}.")
    by_label = {label: group for group, label in labels.items()}
    known = [*by_label, *(group.condition for group in labels)]
    for term in weights:
        if term not in known:
            raise ModelError(f"Contrast {name!r} names {term!r}, which has no samples. {_hint(term, known)}")

    def compare(title: str, subject: Group, groups: list[Group]) -> Comparison:
        terms = {group: weight for group, weight in zip(groups, weights.values(), strict=True) if weight}
        reference = ", ".join(labels[group] for group, weight in terms.items() if weight < 0)
        return Comparison(title, subject, reference, terms, is_named=True)

    strata = {
        Group(name, group.time_min, group.cell_line): [Group(term, group.time_min, group.cell_line) for term in weights]
        for group in labels
    }
    titles = label_groups(list(strata))
    found = [
        compare(titles[subject], subject, groups)
        for subject, groups in strata.items()
        if all(group in labels for group in groups)
    ]
    if found:
        return found
    if all(term in by_label for term in weights):
        return [compare(name, Group(name), [by_label[term] for term in weights])]
    raise ModelError(
        f"The conditions of contrast {name!r} share no time and cell line. "
        f"Name its groups in full, such as {list(by_label)[-1]!r}."
    )


def factorial_comparisons(
    levels: Mapping[Group, tuple[str, str]], reference: tuple[str, str], *, across_lines: bool
) -> list[Comparison]:
    """Each level's effect, averaged over the other factor's levels; and how far it depends on that level.

    There is one set of these for each time and, unless the lines are a factor, for each cell line.
    """
    strata: dict[Group, dict[tuple[str, str], list[Group]]] = {}
    for group, pair in levels.items():
        stratum = Group("", group.time_min, None if across_lines else group.cell_line)
        strata.setdefault(stratum, {}).setdefault(pair, []).append(group)
    (a0, b0), found = reference, []
    for stratum, cells in strata.items():
        firsts, seconds = (sorted({pair[side] for pair in cells}) for side in (0, 1))
        wanted: list[tuple[str, str, dict[tuple[str, str], float]]] = []
        for a in (each for each in firsts if each != a0):
            both = [b for b in seconds if {(a, b), (a0, b)} <= cells.keys()]
            wanted.append((f"{a} vs {a0}", a0, {(x, b): w / len(both) for b in both for x, w in ((a, 1), (a0, -1))}))
        for b in (each for each in seconds if each != b0):
            both = [a for a in firsts if {(a, b), (a, b0)} <= cells.keys()]
            wanted.append((f"{b} vs {b0}", b0, {(a, x): w / len(both) for a in both for x, w in ((b, 1), (b0, -1))}))
        squares = [
            (f"{a} x {b}", f"the effect of {b} in {a0}", {(a, b): 1.0, (a, b0): -1.0, (a0, b): -1.0, (a0, b0): 1.0})
            for a, b in product(firsts, seconds)
            if a != a0 and b != b0 and {(a, b), (a, b0), (a0, b), reference} <= cells.keys()
        ]
        for name, against, by_cell in (each for each in wanted + squares if squares and each[2]):
            weights = {group: weight / len(cells[pair]) for pair, weight in by_cell.items() for group in cells[pair]}
            found.append(Comparison(name, replace(stratum, condition=name), against, weights, is_named=True))
    titles = label_groups([each.subject for each in found])
    return [replace(each, name=titles[each.subject]) for each in found]


def _hint(name: str, known: Sequence[str]) -> str:
    choices = list(dict.fromkeys(known))
    return f"Use one of: {', '.join(get_close_matches(name, choices) or choices[:8])}."
