"""The command line. Each command imports what it needs, so that `--help` and `sql` start at once."""

import gc
import io
import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.core import text
from phosflow.warehouse.location import locate

app = typer.Typer(
    help="From phosphoproteomics measurements to signalling networks, as versioned runs in DuckDB.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
fetch = typer.Typer(help="Download a prior or a model.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(fetch, name="fetch")

Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save it.")]
Server = Annotated[str | None, typer.Option(metavar="URL", help="A mirror to use.")]
Warehouse = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The warehouse. Default: $PHOSFLOW_WAREHOUSE, else ./warehouse.duckdb."),
]
Format = Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="How to print the rows.")]
Only = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only this input or analysis, with what it needs.")
]
Direct = Annotated[bool, typer.Option("--direct", help="Run in this process, without Prefect.")]
Dask = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Analyse on this Dask scheduler, or on `local` workers.")
]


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


def _report(update: Callable[[], list[Any]]) -> None:
    from phosflow.tasks.core.summary import RunError, succeeded

    try:
        summaries = update()
    except RunError as failure:
        summaries = failure.summaries
    for summary in summaries:
        for note in summary.notes:
            _notice(note)
        sys.stdout.write(f"{text.printable(summary.study)}\n" * (len(summaries) > 1) + str(summary))
    succeeded(summaries)


@app.command()
def init(
    files: Annotated[list[Path], typer.Argument(help="Measurements, sheets, priors, gene sets, a FASTA or models.")],
    folder: Annotated[Path, typer.Option(help="Where to write the drafts.")] = Path(),
) -> None:
    """Recognise the files, and write a study that runs, with a sample sheet."""
    from phosflow.tasks.commands.drafting.study import draft_study

    draft = draft_study(files, folder)
    rows = [(str(each.path), each.parsed.role, each.parsed.layout) for each in draft.files]
    _print_rows((("file", "role", "layout"), rows), "table")
    sys.stdout.write(f"\nThe design, with ? for a guess:\n{draft.design}" * bool(draft.design))
    for title, lines in (("Guesses to check", draft.guesses), ("Analyses", draft.analyses)):
        sys.stdout.write(f"\n{title}:\n" * bool(lines) + "".join(f"  {text.printable(line)}\n" for line in lines))
    _notice(f"Check {' and '.join(map(str, draft.written))}, then run: phosflow run {draft.written[-1]}")


@fetch.command()
def omnipath(
    organism: Annotated[str, typer.Option(help="human, mouse or rat.")] = "human",
    licence: Annotated[
        Literal["academic", "commercial"], typer.Option("--license", "--licence", help="Academic use has more sources.")
    ] = "commercial",
    output: Output = None,
    server: Server = None,
) -> None:
    """Download OmniPath's enzyme-substrate table."""
    from phosflow.tasks.commands.fetch import fetch_omnipath

    print(fetch_omnipath(organism, licence, output, server))


@fetch.command()
def biomodels(
    model: Annotated[str, typer.Argument(help="An id, such as BIOMD0000000019.")],
    output: Output = None,
    server: Server = None,
) -> None:
    """Download a model from BioModels."""
    from phosflow.tasks.commands.fetch import fetch_biomodel

    print(fetch_biomodel(model, output, server))


@app.command()
def run(
    study: Annotated[Path, typer.Argument(help="The study file.")],
    only: Only = None,
    force: Annotated[bool, typer.Option("--force", help="Read and compute again what is already stored.")] = False,
    direct: Direct = False,
    dask: Dask = None,
    warehouse: Warehouse = None,
) -> None:
    """Ingest, validate and analyse what is stale in a study."""
    from phosflow import api

    _report(lambda: [api.run(study, warehouse=warehouse, only=only or (), direct=direct, dask=dask, force=force)])


@app.command()
def reanalyse(
    study: Annotated[str | None, typer.Argument(help="A stored study's name. Default: all.")] = None,
    only: Only = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="ANALYSIS.PARAMETER=VALUE", help="A one-off run, which never becomes current."),
    ] = None,
    direct: Direct = False,
    dask: Dask = None,
    warehouse: Warehouse = None,
) -> None:
    """Run what is stale from the warehouse alone, as after an upgrade."""
    from phosflow import api
    from phosflow.tasks.planning.study_file import parse_overrides

    overrides = parse_overrides(settings or [])
    _report(
        lambda: api.reanalyse(
            study, warehouse=warehouse, only=only or (), overrides=overrides, direct=direct, dask=dask
        )
    )


@app.command()
def serve(
    studies: Annotated[list[Path], typer.Argument(help="Study files. Quote a pattern, to have new ones picked up.")],
    port: Annotated[int, typer.Option(min=1, max=65535, help="For the server, unless PREFECT_API_URL is set.")] = 4200,
    interval: Annotated[float | None, typer.Option(min=1, metavar="SECONDS", help="Default: 300.")] = None,
    cron: Annotated[str | None, typer.Option(metavar="EXPR", help="A schedule in UTC, in place of --interval.")] = None,
    settle: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long a file must have lain still.")] = 15,
    dask: Dask = None,
    warehouse: Warehouse = None,
) -> None:
    """Run studies on a schedule, and reanalyse when their inputs change."""
    from phosflow.tasks.running.update import check_studies

    if interval and cron:
        raise PhosflowError("Give --interval or --cron, not both.")
    check_studies(studies)
    from phosflow.flows.serving import serve_studies

    schedule = {"cron": cron} if cron else {"interval": interval or 300}
    serve_studies(studies, locate(warehouse), port, schedule, settle, dask)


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
def tables(
    name: Annotated[str | None, typer.Argument(help="A table: show its columns.")] = None,
    style: Format = "table",
    warehouse: Warehouse = None,
) -> None:
    """List the tables that have rows, or explain the columns of one."""
    from phosflow.tasks.commands.tables import columns_of, tables_with_rows

    _print_rows(columns_of(name) if name else tables_with_rows(locate(warehouse)), style)


@app.command()
def runs(
    run: Annotated[str | None, typer.Argument(help="A run's id, or an analysis: show its lineage.")] = None,
    style: Format = "table",
    warehouse: Warehouse = None,
) -> None:
    """List the runs, or trace one back to its files."""
    from phosflow.tasks.commands.history import lineage, list_runs
    from phosflow.tasks.commands.studies import warn_of_old_results

    _print_rows(lineage(locate(warehouse), run) if run else list_runs(locate(warehouse)), style)
    warn_of_old_results(locate(warehouse))


@app.command()
def status(
    study: Annotated[str | None, typer.Argument(help="A study file, or a stored study's name. Default: all.")] = None,
    style: Format = "table",
    warehouse: Warehouse = None,
) -> None:
    """Show what is current, stale, rejected or missing. Exits with 1 unless all is current."""
    from phosflow.tasks.commands import studies

    names, rows = studies.status(locate(warehouse), study)
    _print_rows((names, rows), style)
    raise typer.Exit(any(row[names.index("status")] != "current" for row in rows))


@app.command()
def forget(
    study: Annotated[str, typer.Argument(help="A stored study's name, or its file.")], warehouse: Warehouse = None
) -> None:
    """Withdraw a study from `latest`, and free its name."""
    from phosflow.tasks.commands import studies

    _notice(f"{studies.forget(locate(warehouse), study)} has left `latest`. Its runs stay until they are pruned.")


@app.command()
def backup(
    output: Annotated[Path, typer.Argument(help="A new file, or a folder.")], warehouse: Warehouse = None
) -> None:
    """Copy the warehouse whole, also while studies are running."""
    from phosflow.tasks.commands.studies import back_up

    print(text.printable(str(back_up(locate(warehouse), output))))


@app.command()
def report(
    study: Annotated[str, typer.Argument(help="A study file, or a stored study's name.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")] = Path(
        "report.html"
    ),
    warehouse: Warehouse = None,
) -> None:
    """Write a study's current results as one page that works offline."""
    from phosflow.tasks.report import write_report

    print(text.printable(str(write_report(locate(warehouse), study, output))))


@app.command()
def export(
    name: Annotated[
        str, typer.Argument(help="An analysis, a run's id, a table of `latest`, a query; for AnnData, a dataset.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file; for CSV, Parquet, SVG and PEtab also a folder.")
    ],
    style: Annotated[
        Literal["csv", "parquet", "xlsx", "excel", "graphml", "cytoscape", "svg", "h5ad", "petab"] | None,
        typer.Option("--format", help="Default: by the output's ending."),
    ] = None,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this table or figure of the analysis.")
    ] = None,
    selected: Annotated[bool, typer.Option("--selected", help="Only the selected edges.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="CSV: leave text that looks like a formula as it is.")] = False,
    warehouse: Warehouse = None,
) -> None:
    """Write results as files for other programs."""
    from phosflow.tasks.commands import exports
    from phosflow.tasks.commands.studies import warn_of_old_results

    for path in exports.export(locate(warehouse), name, output, style, table, selected=selected, exact=exact):
        print(text.printable(str(path)))
    warn_of_old_results(locate(warehouse))


@app.command()
def expectations(
    study: Annotated[Path | None, typer.Argument(help="A study file, to include its own expectations.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write them.")] = Path(
        "expectations"
    ),
) -> None:
    """Write each input table's Great Expectations suite as JSON."""
    from phosflow.tasks.commands.exports.suites import write_suites

    for path in write_suites(study, output):
        print(text.printable(str(path)))


@app.command()
def diff(
    first: Annotated[str, typer.Argument(help="A run's id, or a current analysis.")],
    second: Annotated[
        str | None, typer.Argument(help="Another. Without it, the analysis's run before is taken.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="Rows to list for each kind of change.")] = 10,
    style: Format = "table",
    warehouse: Warehouse = None,
) -> None:
    """Show which inputs, parameters, code and results differ between two runs."""
    from phosflow.tasks.commands.diff import diff_runs

    _print_rows(diff_runs(locate(warehouse), first, second, limit), style)


@app.command()
def prune(
    yes: Annotated[bool, typer.Option("--yes", help="Delete them. Without this, they are only listed.")] = False,
    older_than: Annotated[float, typer.Option(min=0, max=36500, metavar="DAYS", help="Keep younger runs.")] = 0,
    one_offs: Annotated[bool, typer.Option("--one-offs", help="Also the runs that were made with overrides.")] = False,
    warehouse: Warehouse = None,
) -> None:
    """Remove superseded runs that no current run depends on."""
    from phosflow.tasks.commands import history

    file = locate(warehouse)
    names, rows = history.prunable(file, older_than, one_offs)
    _print_rows((names, rows), "table")
    if rows and yes:
        _notice(f"Removed {history.prune(file, [row[0] for row in rows])} runs.")
    else:
        _notice(f"{len(rows)} runs would go. Nothing was removed{'; add --yes to do so' * bool(rows)}.")


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the study.")] = Path("phosflow-demo"),
    warehouse: Warehouse = None,
) -> None:
    """Write a simulated study, run it, print how much of its truth was recovered, and write its report."""
    from phosflow.schemas.kinds import require_ode_libraries

    require_ode_libraries()
    from phosflow import api
    from phosflow.tasks.commands.demo.files import write_demo
    from phosflow.tasks.commands.demo.findings import demo_findings

    path = locate(warehouse)
    study = write_demo(folder)
    api.run(study, warehouse=path, direct=True)
    print(demo_findings(path))
    report = api.report(study, folder / "report.html", warehouse=path)
    _notice(f"The report is {report}, the study {study}, and the warehouse {path}.")


@app.command()
def example(
    name: Annotated[
        Literal["two-groups", "time-course", "tmt-plexes", "dose-series", "cohort", "drug-screen", "model-fit"],
        typer.Argument(help="The kind of project."),
    ],
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")] = Path("data"),
) -> None:
    """Write the simulated input files that one of the guides works through."""
    from phosflow.tasks.commands.demo.examples import EXAMPLES
    from phosflow.tasks.commands.demo.files import write_files

    for path in write_files(folder, EXAMPLES[name]()):
        print(text.printable(str(path)))
    _notice("These data are SIMULATED. To draft a study, give the files to `phosflow init`.")


def main() -> None:
    # Importing the libraries makes millions of objects and no garbage; collecting as usual costs a quarter more.
    gc.set_threshold(500_000)
    if os.environ.get("PHOSFLOW_DEBUG"):
        logging.getLogger("phosflow").addHandler(logging.StreamHandler())
        logging.getLogger("phosflow").setLevel(logging.DEBUG)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        # On Windows, Typer would expand patterns even in quotes, and in a query's `*`.
        app(windows_expand_args=False)
    except (PhosflowError, OSError) as error:
        sys.stdout.flush()
        _notice(f"Error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()
