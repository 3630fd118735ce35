"""A run's figures as SVG files, drawn from the same definitions as the page."""

from functools import partial
from pathlib import Path
from textwrap import wrap

import vl_convert

from phosflow.schemas.errors import PhosflowError, suggest
from phosflow.schemas.study import ReportSettings
from phosflow.tasks.commands.history import find_run
from phosflow.tasks.core.files import write_whole
from phosflow.tasks.core.progress import announce
from phosflow.tasks.core.text import printable
from phosflow.tasks.planning.stored_study import stored_study
from phosflow.tasks.report.run import Run
from phosflow.tasks.report.section import Figure, section_of
from phosflow.warehouse.connection import reading
from phosflow.warehouse.query import query_rows
from phosflow.warehouse.reads import read_state


def as_svg(figure: Figure) -> str:
    """The caption goes with it, since it counts what the figure leaves out."""
    caption = {
        "text": printable(figure.title),
        "subtitle": wrap(printable(figure.caption), 110),
        "subtitleColor": "#57606a",
    }
    title = caption | {"anchor": "start", "orient": "bottom", "offset": 16, "subtitleFontSize": 10}
    return vl_convert.vegalite_to_svg(figure.spec | {"title": title}, allowed_base_urls=[])


def _write(figure: Figure, path: Path) -> Path:
    return write_whole(path, partial(Path.write_bytes, data=as_svg(figure).encode()))


def _settings(warehouse: Path, run_id: str) -> ReportSettings | None:
    """Those of the study in which the run is current."""
    studies = query_rows(warehouse, "SELECT study FROM latest.runs WHERE run_id = ? ORDER BY study", [run_id])[1]
    return stored_study(studies[0][0], read_state(warehouse, studies[0][0])).report if studies else None


def write_figures(warehouse: Path, name: str, output: Path, only: str | None) -> list[Path]:
    with reading(warehouse):
        run = Run(warehouse, find_run(warehouse, name))
        if run.row["error"]:
            raise PhosflowError(f"The run {run.id} failed, and has no figures: {run.row['error']}")
        figures = {figure.name: figure for figure in section_of(run, _settings(warehouse, run.id)).figures}
    if not figures:
        raise PhosflowError(f"{name} has no figures. Export its tables as CSV or Excel.")
    if only and only not in figures:
        raise PhosflowError(f"{name} has no figure {only!r}. {suggest(only, figures)}")
    figures = {only: figures[only]} if only else figures
    if output.is_dir() or not output.suffix:
        return [_write(figure, output / f"{key}.svg") for key, figure in figures.items()]
    main, *others = figures
    if others:
        announce(f"Only {main} is written. Choose one of {', '.join(others)} with --table, or give a folder for all.")
    return [_write(figures[main], output)]
