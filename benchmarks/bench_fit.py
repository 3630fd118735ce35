"""Fitting: gradients and starts beside pyPESTO, the optima of published problems, and the coverage of intervals.

PEER_PYTHON names a Python that has `pip install amici pypesto fides petab` and a C++ compiler. Without it, only our own
figures are printed. Arguments choose among the parts: `speed`, `optima` and `coverage`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from harness import SHARED, one_core, show, time_call, time_study

import phosflow
from phosflow.models.dynamics.fitting.multistart import CONVERGED, search, starting_points
from phosflow.models.dynamics.fitting.objective import POLISH, SEARCH, Objective

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.petab_problems import read_problem, read_starts
from support.planted_pathway import FIT, TRUTH, study

PEER = os.environ.get("PEER_PYTHON")
# The best objectives in the published runs of PEtab.jl (Persson et al. 2025), and the starts that we give each problem.
BEST = {"Boehm": (138.222, 200), "Brannmark": (141.825, 200), "Fujita": (-66.581, 200), "Bachmann": (-419.130, 10)}
N_DATASETS = 40


def path_of(name):
    return next((SHARED / "data/petab/problems").glob(f"{name}*/*.yaml"))


def run_peer(name, folder, n_starts):
    command = [PEER, Path(__file__).with_name("fit_peer.py"), path_of(name), folder / name, str(n_starts)]
    tools = {"PATH": f"{Path(PEER).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | tools)
    if done.returncode:
        sys.exit(f"The peer failed on {name}:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def per_converged(label, cpu, objectives):
    n_converged = int((np.array(objectives) < BEST["Boehm"][0] + CONVERGED).sum())
    cost = cpu / n_converged if n_converged else np.inf
    show(f"Boehm, {label}", f"{n_converged} of {len(objectives)} converged, {cost:.3f} s CPU for each")
    return cost


def race_starts(objective, peer):
    starts = read_starts(path_of("Boehm"), objective, BEST["Boehm"][1])
    cost, found = time_call(lambda: search(objective, starts, 0), 1)
    ours = per_converged("phosflow", cost.cpu, [each.objective for each in found])
    for key, label in {"plain": "pyPESTO", "direct": "pyPESTO, noise solved directly"}.items() if peer else ():
        show("  ratio", f"{per_converged(label, peer[key]['cpu'], peer[key]['objectives']) / ours:.0f}")


def first_fit(folder, peer):
    """The whole command, with no compiled code of any kind at hand."""
    analyses = {"fit": {"kind": "fit", "petab": str(path_of("Boehm"))}}
    (folder / "study.yaml").write_text(json.dumps({"name": "cold", "analyses": analyses}))
    with patch.dict(os.environ, {name: str(folder / name) for name in ("PHOSFLOW_CACHE", "NUMBA_CACHE_DIR")}):
        show("Boehm, 200 starts stored, from a cold cache", time_study(folder / "study.yaml", folder / "cold.duckdb"))
    if peer:
        show("  AMICI builds its model", f"{peer['build_wall']:.1f} s wall, {peer['build_cpu']:.1f} s CPU")


def speed(folder):
    for name in ("Boehm", "Fujita", "Brannmark", "Raia"):
        objective = Objective(read_problem(path_of(name)))
        peer = PEER and run_peer(name, folder, BEST["Boehm"][1] * (name == "Boehm"))
        x = objective.nominal()
        for accuracy in (POLISH, SEARCH):
            cost, point = time_call(lambda x=x, objective=objective, at=accuracy: objective.at(x, at), 20)
            said = f"{cost.cpu * 1e3:.2f} ms"
            if peer:
                said += (
                    f"; AMICI at 1e-08 {peer['gradient_cpu'] * 1e3:.1f} ms, ratio {peer['gradient_cpu'] / cost.cpu:.1f}"
                )
                said += f"; objectives differ by {abs(point.objective - peer['objective']):.0e}"
            show(f"{name}, a gradient at tolerance {accuracy.tolerance:g}", said)
        if name == "Boehm":
            race_starts(objective, peer)
            first_fit(folder, peer)


def optima(_):
    for name, (known, n_starts) in BEST.items():
        objective = Objective(read_problem(path_of(name)))
        published = read_starts(path_of(name), objective, n_starts)
        own = starting_points(objective, n_starts, 0)
        for label, starts in {f"{len(published)} published starts": published, f"{n_starts} own starts": own}.items():
            cost, found = time_call(lambda starts=starts, objective=objective: search(objective, starts, 0), 1)
            gaps = np.array([each.objective for each in found]) - known
            said = f"{gaps.min():+.3f} from the best known, {(gaps < CONVERGED).sum()} within 0.1, {cost.cpu:.1f} s CPU"
            show(f"{name}, from {label}", said)


def coverage(folder):
    """Each dataset has its own noise, and every other one has batches too."""
    warehouse, names = folder / "planted.duckdb", [*TRUTH, "k_side"]
    for seed in range(N_DATASETS):
        content = study(folder, seed, batches=0.3 * (seed % 2), fit=FIT | {"profile": names})
        with patch("sys.stderr"):
            phosflow.run(content | {"name": f"planted{seed}"}, warehouse=warehouse, direct=True)
    found = phosflow.sql("FROM latest.fitted_parameters", warehouse=warehouse)
    planted = found.filter(pl.col("parameter").is_in(list(TRUTH)))
    is_held = (
        pl.col("parameter")
        .replace_strict(TRUTH)
        .is_between(pl.col("low").fill_null(0), pl.col("high").fill_null(np.inf))
    )
    n_closed = planted["is_identified"].sum()
    show(
        "Intervals that hold the planted value",
        f"{planted.filter(is_held).height} of {planted.height}; {n_closed} are closed",
    )
    idle = found.filter(parameter="k_side", is_identified=False).height
    show("Fits that call the idle constant not identified", f"{idle} of {N_DATASETS}")
    doubted = phosflow.sql("FROM latest.ode_fits WHERE NOT is_adequate", warehouse=warehouse).height
    show("Fits that wrongly say the model does not describe the data", f"{doubted} of {N_DATASETS}")


if __name__ == "__main__":
    with one_core(), tempfile.TemporaryDirectory() as scratch:
        for part in (speed, optima, coverage):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(scratch))
