"""The command line. Each command imports what it needs, so that `--help` and `sql` start at once."""

import gc
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks import text
from phosflow.warehouse.location import locate

app = typer.Typer(
    help="From phosphoproteomics measurements to signalling networks, as versioned runs in DuckDB.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Warehouse = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The warehouse. Default: $PHOSFLOW_WAREHOUSE, else ./warehouse.duckdb."),
]
Format = Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="How to print the rows.")]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"phosflow {version('phosflow')}")
        raise typer.Exit


@app.callback()
def _before_command(
    warehouse: Warehouse = None,
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    if warehouse:
        os.environ["PHOSFLOW_WAREHOUSE"] = str(warehouse)


def _notice(line: str) -> None:
    print(text.printable(line), file=sys.stderr)


def _print_rows(listing: tuple[Sequence[str], Sequence[Sequence[Any]]], style: str) -> None:
    sys.stdout.write({"table": text.as_table, "csv": text.as_csv, "json": text.as_json}[style](*listing))


@app.command()
def run(
    study: Annotated[Path, typer.Argument(help="The study file.")],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this input or analysis, with what it needs."),
    ] = None,
    direct: Annotated[bool, typer.Option("--direct", help="Run in this process, without Prefect.")] = False,
    warehouse: Warehouse = None,
) -> None:
    """Ingest, validate and analyse what is stale in a study."""
    from phosflow import api

    try:
        summary = api.run(study, warehouse=warehouse, only=only or (), direct=direct)
    except api.RunError as failure:
        summary = failure.summary
    for note in summary.notes:
        _notice(note)
    sys.stdout.write(str(summary))
    if summary.errors:
        raise api.RunError(summary)


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="One query. Current results are in the schema `latest`.")],
    style: Format = "table",
    warehouse: Warehouse = None,
) -> None:
    """Run a read-only SQL query."""
    from phosflow.warehouse.query import query_rows

    _print_rows(query_rows(locate(warehouse), query), style)


@app.command()
def runs(
    run: Annotated[str | None, typer.Argument(help="A run's id, or an analysis: show its lineage.")] = None,
    style: Format = "table",
    warehouse: Warehouse = None,
) -> None:
    """List the runs, or trace one back to its files."""
    from phosflow.tasks.history import lineage, list_runs

    _print_rows(lineage(locate(warehouse), run) if run else list_runs(locate(warehouse)), style)


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the study.")] = Path("phosflow-demo"),
    warehouse: Warehouse = None,
) -> None:
    """Write a simulated study, run it and print the findings."""
    from phosflow import api
    from phosflow.tasks.demo import demo_findings, write_demo

    path = locate(warehouse)
    study = write_demo(folder)
    api.run(study, warehouse=path, direct=True)
    print(demo_findings(path))
    _notice(f"The study is {study}, and its results are in {path}. Try:")
    _notice('  phosflow sql "SELECT * FROM latest.network_nodes"')


def main() -> None:
    # Importing the libraries makes millions of objects and no garbage; collecting as usual costs a quarter more.
    gc.set_threshold(500_000)
    if os.environ.get("PHOSFLOW_DEBUG"):
        logging.getLogger("phosflow").addHandler(logging.StreamHandler())
        logging.getLogger("phosflow").setLevel(logging.DEBUG)
    try:
        app()
    except (PhosflowError, OSError) as error:
        sys.stdout.flush()
        _notice(f"Error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()
