"""Every kind of analysis and every command, as users call them. Arguments choose among the parts."""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from harness import PHOSFLOW, show, time_command
from workloads import SIZES, write_study

from phosflow.warehouse.query import query_rows

API = "import phosflow, sys; phosflow.run(sys.argv[1], only=sys.argv[2:-1], warehouse=sys.argv[-1], direct=True)"
REPORT = "import phosflow, sys; phosflow.report(*sys.argv[1:3], warehouse=sys.argv[3])"
THROUGH_ALL = ("motifs", "pathways", "shapes", "site_curves", "blend", "constants")


def command(*arguments, warehouse):
    return time_command(PHOSFLOW, *arguments, "--warehouse", warehouse)[0]


def every_kind(folder, size):
    study, content = write_study(folder, SIZES[size])
    show(size, "")
    warehouse = folder / "all.duckdb"
    for name in (*content["datasets"], *content["priors"], *content["gene_sets"], *content["ode_models"]):
        show(f"  ingest {name}", command("run", study, "--direct", "--only", name, warehouse=warehouse))
    for name, analysis in content["analyses"].items():
        show(f"  {analysis['kind']} ({name})", command("run", study, "--direct", "--only", name, warehouse=warehouse))
    for arguments in (
        ("run", study),
        ("reanalyse",),
        ("runs",),
        ("sql", "SELECT * FROM latest.gmm_scores ORDER BY score LIMIT 10"),
        ("diff", "blend", "dionesus"),
        ("prune",),
        ("report", study, "--output", folder / "report.html"),
        ("export", "changes", "--output", folder / "changes.csv"),
        ("export", "blend", "--selected", "--output", folder / "blend.graphml"),
        ("export", "fits", "--output", folder / "fits.xlsx"),
        ("export", "course", "--output", folder / "course.h5ad"),
        ("export", "over_time", "--output", folder / "sites.xlsx"),
        ("status",),
    ):
        show(
            f"  {arguments[0]} {Path(str(arguments[-1])).name * ('--output' in arguments)}",
            command(*arguments, warehouse=warehouse),
        )
    show("  init", time_command(PHOSFLOW, "init", folder / "screen.csv", "--folder", folder / "draft")[0])


def interfaces(folder, size):
    """From the files to the stored results of `THROUGH_ALL`, and then the report, by each way of calling."""
    study, _ = write_study(folder, SIZES[size])
    only = [word for name in THROUGH_ALL for word in ("--only", name)]
    calls = {
        "command line": (PHOSFLOW, "run", study, *only, "--direct", "--warehouse"),
        "Python API": (sys.executable, "-c", API, study, *THROUGH_ALL),
        "Prefect flow": (PHOSFLOW, "run", study, *only, "--warehouse"),
    }
    with patch.dict(os.environ, PREFECT_HOME=str(folder / "prefect")):
        for name, call in calls.items():
            show(f"{size}, {name}", time_command(*call, warehouse := folder / f"{name}.duckdb")[0])
            _, seconds = query_rows(warehouse, "SELECT analysis, seconds FROM latest.runs ORDER BY started_at")
            show("  " + ", ".join(f"{analysis} {each:.1f}" for analysis, each in seconds), "")
    show("  its report, command line", command("report", study, "--output", folder / "r.html", warehouse=warehouse))
    show("  its report, Python API", time_command(sys.executable, "-c", REPORT, study, folder / "r.html", warehouse)[0])


def demo(folder, _):
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "numba"), XDG_CACHE_HOME=str(folder / "user")):
        for state in ("from cold caches", "once compiled"):
            show(f"demo, {state}", command("demo", folder / state, warehouse=folder / f"{state}.duckdb"))


if __name__ == "__main__":
    for part in sys.argv[1:] or [*SIZES, "interfaces-small", "interfaces-large", "demo"]:
        work, _, size = part.rpartition("-")
        with tempfile.TemporaryDirectory() as scratch:
            (interfaces if work else demo if part == "demo" else every_kind)(Path(scratch), size)
