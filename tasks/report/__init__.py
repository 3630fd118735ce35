"""`phosflow report`: what is current of a study, as one HTML file that needs no network."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.core.files import write_whole
from phosflow.tasks.core.progress import showing
from phosflow.tasks.report.page import render_page
from phosflow.tasks.report.study import read_study
from phosflow.warehouse.connection import reading


def write_report(warehouse: Path, study: str, output: Path) -> Path:
    """`study` is a stored study's name, or a study file. Returns the file written."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise PhosflowError(f"The report is a web page. Give an output that ends in .html, not {output}.")
    # One connection makes the reads cheap, and shows all of them the same state.
    with showing("Writing the report"), reading(warehouse) if warehouse.exists() else nullcontext():
        page = render_page(read_study(warehouse, study))
    return write_whole(output, partial(Path.write_bytes, data=page.encode()))
