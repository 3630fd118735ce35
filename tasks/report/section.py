"""What the report says and shows of one run. The `section` of its `Kind` fills it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from phosflow.schemas.kinds import kind_named, load
from phosflow.schemas.study import ReportSettings
from phosflow.tasks.report.charts import Spec, finished
from phosflow.tasks.report.run import Run

ALPHA = 0.05
"""The level of tests that the study's `report` does not set."""


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    spec: Spec
    """Vega-Lite with its data. The page and the SVG export both draw this."""


@dataclass
class Section:
    title: str
    settings: ReportSettings = field(default_factory=ReportSettings)
    findings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    ranked: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Tables with their most important rows first. The first table is shown open."""

    @property
    def is_significant(self) -> pl.Expr:
        return pl.col("adj_p") <= self.settings.adj_p

    def draw(self, name: str, title: str, spec: Spec, *caption: str) -> None:
        self.figures.append(Figure(name, title, " ".join(filter(None, caption)), finished(spec)))


def section_of(run: Run, settings: ReportSettings | None = None) -> Section:
    section = Section(run.kind.replace("_", " ").capitalize(), settings or ReportSettings())
    if fill := kind_named(run.kind).section:
        load(fill)(section, run)
    return section


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def named(names: Iterable[object], most: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    every = [str(name) for name in names]
    *first, last = (every if len(every) <= most + 1 else [*every[:most], f"{len(every) - most:,} more"]) or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def left_out(shown: int, total: int, what: str, rule: str) -> str:
    """The sentence of a caption that counts what did not fit."""
    return f"Shown: {shown:,} of {total:,} {what}, {rule}; {total - shown:,} are left out." if shown < total else ""


def first_groups(frame: pl.DataFrame, column: str, most: int) -> pl.DataFrame:
    """The rows of the first `most` values of a column."""
    return frame.filter(pl.col(column).is_in(frame[column].unique(maintain_order=True).head(most).implode()))


def naturally(column: str) -> pl.Expr:
    """A key to sort by, in which `t15` comes before `t120`."""
    return pl.col(column).str.replace_all(r"\d+", "000000000${0}").str.replace_all(r"0*(\d{10})", "${1}")


def evenly(total: int, most: int) -> list[int]:
    """At most `most` places from the first of `total` to the last."""
    return sorted({round(step * (total - 1) / (most - 1)) for step in range(most)}) if total else []
