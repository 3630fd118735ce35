"""Which groups of samples are compared with which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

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
    """

    name: str
    subject: Group
    reference: str
    weights: Mapping[Group, float]
    is_named: bool = False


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
    labels: Mapping[Group, str], control: str | None, named: Mapping[str, Mapping[str, float]] | None = None
) -> list[Comparison]:
    """Compare every group with its reference in the same cell line, then add the named contrasts.

    The reference is the control at the same time, else the baseline: the control's earliest time. A
    condition's own earliest time stands in where there is no control, or where it is a time zero that the
    control lacks.

    Args:
        labels: the name of each group, in the order of the comparisons.
        named: for each name, weights on conditions or on group labels, summing to zero. Weights on
            conditions give one contrast for each cell line and time that has them all.
    """
    conditions = list(dict.fromkeys(group.condition for group in labels))
    if control is not None and control not in conditions:
        raise ModelError(f"No sample is in the control condition {control!r}. {_hint(control, conditions)}")
    comparisons = []
    for group, label in labels.items():
        if reference := _reference(group, list(labels), control):
            comparisons.append(Comparison(label, group, labels[reference], {group: 1.0, reference: -1.0}))
    for name, weights in (named or {}).items():
        comparisons += _named_comparisons(name, weights, labels)

    if not comparisons:
        remedy = "Add a condition in the control's cell line" if control else "Set `control` in the dataset"
        raise ModelError(
            f"There is nothing to compare among {', '.join(conditions[:8])}. {remedy}, or name `contrasts`."
        )
    names = [comparison.name for comparison in comparisons]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ModelError(f"Two contrasts are called {repeated!r}. Rename the contrast or the condition.")
    return comparisons


def _time(group: Group) -> float:
    return group.time_min or 0.0


def _reference(group: Group, groups: list[Group], control: str | None) -> Group | None:
    line = [other for other in groups if other.cell_line == group.cell_line]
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


def _hint(name: str, known: Sequence[str]) -> str:
    choices = list(dict.fromkeys(known))
    return f"Use one of: {', '.join(get_close_matches(name, choices) or choices[:8])}."
