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
from phosflow.tasks.core.garbage import collecting_rarely
from phosflow.warehouse.location import locate

app = typer.Typer(
    help="From phosphoproteomics measurements to changed sites, kinases, networks and drug targets. "
    "To analyse your own files, use init, then run, then report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
fetch = typer.Typer(help="Download known substrates, or a model.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(fetch, name="fetch")

Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save the download.")]
Server = Annotated[str | None, typer.Option(metavar="URL", help="Download from this mirror instead.")]
Warehouse = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The file that stores the results. Default: $PHOSFLOW_WAREHOUSE, or else ./warehouse.duckdb.",
    ),
]
Format = Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="How to print the rows.")]
Only = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this input or analysis, and what it needs.")]
Direct = Annotated[bool, typer.Option("--direct", help="Start faster, without Prefect. The results are the same.")]
Dask = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Use the Dask scheduler at this address, or `local` for one worker on each core."
    ),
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
    files: Annotated[
        list[Path], typer.Argument(help="Your measurements, and any sample sheet, prior, gene sets, FASTA or model.")
    ],
    folder: Annotated[Path, typer.Option(help="Where to write study.yaml and samples.csv.")] = Path(),
) -> None:
    """Draft a study file and a sample sheet from your data files."""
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
    organism: Annotated[str, typer.Option(help="The organism: human, mouse or rat.")] = "human",
    licence: Annotated[
        Literal["academic", "commercial"],
        typer.Option("--license", "--licence", help="Academic use allows more sources, such as PhosphoSitePlus."),
    ] = "commercial",
    output: Output = None,
    server: Server = None,
) -> None:
    """Download OmniPath's table of kinases, phosphatases and their substrates."""
    from phosflow.tasks.commands.fetch import fetch_omnipath

    print(fetch_omnipath(organism, licence, output, server))


@fetch.command()
def biomodels(
    model: Annotated[str, typer.Argument(help="The model's id, such as BIOMD0000000019.")],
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
    force: Annotated[bool, typer.Option("--force", help="Also repeat work that is already stored.")] = False,
    direct: Direct = False,
    dask: Dask = None,
    warehouse: Warehouse = None,
) -> None:
    """Check a study's files, and run what is out of date."""
    from phosflow import api

    _report(lambda: [api.run(study, warehouse=warehouse, only=only or (), direct=direct, dask=dask, force=force)])


@app.command()
def reanalyse(
    study: Annotated[str | None, typer.Argument(help="The name of a stored study. Default: all.")] = None,
    only: Only = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="ANALYSIS.PARAMETER=VALUE",
            help="Try another value. The run is stored, but does not replace the current results.",
        ),
    ] = None,
    direct: Direct = False,
    dask: Dask = None,
    warehouse: Warehouse = None,
) -> None:
    """Update results from the stored data, as after an upgrade. The files are not needed."""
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
    studies: Annotated[
        list[Path], typer.Argument(help="Study files. Put a pattern in quotes, so that new studies are found later.")
    ],
    port: Annotated[
        int,
        typer.Option(
            min=1, max=65535, help="The port of the Prefect server that is started, unless PREFECT_API_URL is set."
        ),
    ] = 4200,
    interval: Annotated[
        float | None, typer.Option(min=1, metavar="SECONDS", help="How often to look for changes. Default: 300.")
    ] = None,
    cron: Annotated[
        str | None, typer.Option(metavar="EXPR", help="A cron schedule in UTC, in place of --interval.")
    ] = None,
    settle: Annotated[
        float,
        typer.Option(
            min=0, metavar="SECONDS", help="A file that changed more recently than this is left for the next time."
        ),
    ] = 15,
    dask: Dask = None,
    warehouse: Warehouse = None,
) -> None:
    """Keep studies up to date whenever their files change."""
    from phosflow.tasks.running.update import check_studies

    if interval and cron:
        raise PhosflowError("Give --interval or --cron, not both.")
    check_studies(studies)
    from phosflow.flows.serving import serve_studies

    schedule = {"cron": cron} if cron else {"interval": interval} if interval else None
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
    name: Annotated[str | None, typer.Argument(help="A table whose columns to explain.")] = None,
    style: Format = "table",
    warehouse: Warehouse = None,
) -> None:
    """List the tables with rows, or explain one's columns."""
    from phosflow.tasks.commands.tables import columns_of, tables_with_rows

    _print_rows(columns_of(name) if name else tables_with_rows(locate(warehouse)), style)


@app.command()
def runs(
    run: Annotated[str | None, typer.Argument(help="A run's id or an analysis's name, to trace.")] = None,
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
    """Show which results are up to date. The exit code is 1 unless all of them are."""
    from phosflow.tasks.commands import studies

    names, rows = studies.status(locate(warehouse), study)
    _print_rows((names, rows), style)
    raise typer.Exit(any(row[names.index("status")] != "current" for row in rows))


@app.command()
def forget(
    study: Annotated[str, typer.Argument(help="A stored study's name, or its file.")], warehouse: Warehouse = None
) -> None:
    """Remove a study from the current results. Its name can then be used again."""
    from phosflow.tasks.commands import studies

    name = studies.forget(locate(warehouse), study)
    _notice(f"{name} was removed from the current results. Its runs stay until you prune them.")


@app.command()
def backup(
    output: Annotated[Path, typer.Argument(help="The name of the copy, or a folder to put it in.")],
    warehouse: Warehouse = None,
) -> None:
    """Copy the warehouse safely, even while studies run."""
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
    """Write a study's report, as one offline HTML file."""
    from phosflow.tasks.report import write_report

    print(text.printable(str(write_report(locate(warehouse), study, output))))


@app.command()
def export(
    name: Annotated[
        str,
        typer.Argument(help="An analysis, a run's id, a table of `latest` or a query. For AnnData, name a dataset."),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="The file to write. For CSV, Parquet, SVG and PEtab it may be a folder."),
    ],
    style: Annotated[
        Literal["csv", "parquet", "xlsx", "excel", "graphml", "cytoscape", "svg", "h5ad", "petab"] | None,
        typer.Option("--format", help="By default, the format follows from the output's ending."),
    ] = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="Export only this table or figure.")] = None,
    selected: Annotated[bool, typer.Option("--selected", help="Export only the selected edges.")] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="In CSV, do not guard text that a spreadsheet would take for a formula.")
    ] = False,
    warehouse: Warehouse = None,
) -> None:
    """Save results as tables, figures or networks."""
    from phosflow.tasks.commands import exports
    from phosflow.tasks.commands.studies import warn_of_old_results

    for path in exports.export(locate(warehouse), name, output, style, table, selected=selected, exact=exact):
        print(text.printable(str(path)))
    warn_of_old_results(locate(warehouse))


@app.command()
def expectations(
    study: Annotated[Path | None, typer.Argument(help="A study file, to include its own expectations.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the suites.")] = Path(
        "expectations"
    ),
) -> None:
    """Write the input checks as Great Expectations suites."""
    from phosflow.tasks.commands.exports.suites import write_suites

    for path in write_suites(study, output):
        print(text.printable(str(path)))


@app.command()
def diff(
    first: Annotated[str, typer.Argument(help="A run's id, or a current analysis.")],
    second: Annotated[
        str | None, typer.Argument(help="The run to compare it with. Default: the analysis's previous run.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="How many rows to list for each kind of change.")] = 10,
    style: Format = "table",
    warehouse: Warehouse = None,
) -> None:
    """Compare the inputs, parameters and results of two runs."""
    from phosflow.tasks.commands.diff import diff_runs

    _print_rows(diff_runs(locate(warehouse), first, second, limit), style)


@app.command()
def prune(
    yes: Annotated[bool, typer.Option("--yes", help="Delete them. Without this, they are only listed.")] = False,
    older_than: Annotated[
        float, typer.Option(min=0, max=36500, metavar="DAYS", help="Remove only what is older than this.")
    ] = 0,
    one_offs: Annotated[bool, typer.Option("--one-offs", help="Also remove the runs of `reanalyse --set`.")] = False,
    warehouse: Warehouse = None,
) -> None:
    """Remove old runs and data, and shrink the warehouse. Whatever a current result needs is kept."""
    from phosflow.tasks.commands import history

    file = locate(warehouse)
    names, rows = history.prunable(file, older_than, one_offs)
    _print_rows((names, rows), "table")
    if rows and yes:
        _notice(f"Removed {history.prune(file, [row[0] for row in rows])} runs and input versions.")
    else:
        advice = "; add --yes to do so" * bool(rows)
        _notice(f"{len(rows)} runs and input versions can be removed. Nothing was removed{advice}.")


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write the study.")] = Path("phosflow-demo"),
    warehouse: Warehouse = None,
) -> None:
    """Run a simulated study, and write its report. It also prints how much of the simulated truth was found."""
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
    """Write the simulated files of one of the guides."""
    from phosflow.tasks.commands.demo.examples import EXAMPLES
    from phosflow.tasks.commands.demo.files import write_files

    for path in write_files(folder, EXAMPLES[name]()):
        print(text.printable(str(path)))
    _notice("These data are SIMULATED. To draft a study, give the files to `phosflow init`.")


@collecting_rarely()
def main() -> None:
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
