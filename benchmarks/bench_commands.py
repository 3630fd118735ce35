"""Every kind of analysis and every command, as users call them. Arguments choose among the sizes and `interfaces`."""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from harness import PHOSFLOW, show, time_call, time_command
from workloads import SIZES, write_study

import phosflow
from phosflow.schemas.kinds import parameters_of
from phosflow.tasks.core.inputs import Inputs

API = "import phosflow, sys; phosflow.run(sys.argv[1], warehouse=sys.argv[2], direct=True)"


def command(*arguments, warehouse):
    return time_command(PHOSFLOW, *arguments, "--warehouse", warehouse)[0]


def around(name, wall, warehouse):
    """The seconds of start-up, loading and storing, and the rows moved. Loading is that of all it may read."""
    run = phosflow.sql("FROM latest.runs WHERE analysis = ?", [name], warehouse=warehouse).row(0, named=True)
    ids = {}
    for slot, role, input_id in phosflow.sql(
        "SELECT slot, role, input_id FROM run_inputs WHERE run_id = ?", [run["run_id"]], warehouse=warehouse
    ).rows():
        ids.setdefault(slot, {})[role] = input_id
    loading, inputs = time_call(lambda: Inputs(warehouse, ids, portable=True), 1)
    counts = " + ".join(
        f"(SELECT count(*) FROM {table.name} WHERE run_id = $run)" for table in parameters_of(run["kind"]).tables
    )
    n_rows = phosflow.sql(f"SELECT {counts}", {"run": run["run_id"]}, warehouse=warehouse).item()
    return wall - run["seconds"] + loading.wall, n_rows + sum(frame.height for frame in inputs._rows.frames.values())


def every_kind(folder, size):
    study, content = write_study(folder, SIZES[size])
    show(
        f"{size}: CSV to stored GMM scores",
        command("run", study, "--direct", "--only", "states", warehouse=folder / "gmm.duckdb"),
    )
    warehouse = folder / "all.duckdb"
    for name in (*content["datasets"], *content["priors"], *content["ode_models"]):
        show(f"  ingest {name}", command("run", study, "--direct", "--only", name, warehouse=warehouse))
    for name, analysis in content["analyses"].items():
        cost = command("run", study, "--direct", "--only", name, warehouse=warehouse)
        seconds, n_rows = around(name, cost.wall, warehouse)
        show(f"  {analysis['kind']} ({name})", f"{cost}; around it {seconds:.1f} s of {2 + n_rows / 1e6:.1f} allowed")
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
    ):
        show(f"  {arguments[0]} {Path(str(arguments[-1])).suffix}", command(*arguments, warehouse=warehouse))
    show("  init", time_command(PHOSFLOW, "init", folder / "screen.csv", "--folder", folder / "draft")[0])


def interfaces(folder):
    """The small study whole, from empty caches and then warm."""
    study, _ = write_study(folder, SIZES["small"])
    caches = {"NUMBA_CACHE_DIR": "cache/numba", "XDG_CACHE_HOME": "cache/user", "PREFECT_HOME": "prefect"}

    def compiled():
        return {path: path.stat().st_mtime_ns for path in (folder / "cache").rglob("*") if path.is_file()}

    with patch.dict(os.environ, {name: str(folder / place) for name, place in caches.items()}):
        show("every kind, small: --direct, cold", command("run", study, "--direct", warehouse=folder / "1.duckdb"))
        before = compiled()
        show("  --direct, warm", command("run", study, "--direct", warehouse=folder / "2.duckdb"))
        show("  Python API, warm", time_command(sys.executable, "-c", API, study, folder / "3.duckdb")[0])
        show("  Prefect flow, with a new embedded server", command("run", study, warehouse=folder / "4.duckdb"))
        show("  Prefect flow, embedded server again", command("run", study, warehouse=folder / "5.duckdb"))
        show("  compiled files that were written again", len(compiled().items() - before.items()))
    with patch.dict(os.environ, {name: str(folder / "new" / place) for name, place in caches.items()}):
        show("demo, cold", command("demo", folder / "demo", warehouse=folder / "6.duckdb"))


if __name__ == "__main__":
    for part in sys.argv[1:] or [*SIZES, "interfaces"]:
        with tempfile.TemporaryDirectory() as scratch:
            interfaces(Path(scratch)) if part == "interfaces" else every_kind(Path(scratch), part)
