"""The batched solver beside a libRoadRunner loop, on one core, and the cost of whole commands.

Arguments choose among `solvers`, `sweeps` and `commands`.

Error is the median over a few runs of the worst species' deviation over its peak, against libRoadRunner at a
relative tolerance of 1e-10. A peak counts as at least one molecule, or 1e-6 of a concentration unit.
The loop runs at 1e-6. phosflow takes the loosest tolerance that is as accurate.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import roadrunner
import yaml
from harness import SHARED, one_core, show, time_call, time_study

from phosflow.models.dynamics.features import simulate_features
from phosflow.models.dynamics.information import mutual_information
from phosflow.models.dynamics.model import load_model
from phosflow.models.dynamics.runs import Runs, controlled
from phosflow.models.dynamics.simulation import Experiment, simulate

MODELS = SHARED / "data/sbml_models"
# Duration, and the loop's absolute tolerance: its default, except where the model counts molecules.
SETTINGS = {19: (100, 1e-6), 9: (150, 1e-12), 10: (9000, 1e-12), 33: (60, 1e-6), 48: (120, 1e-12), 49: (3600, 1e-12)}
SETTINGS |= {84: (100, 1e-12), 255: (7200, 1e-12)}
TOLERANCES = (1e-4, 5e-5, 3e-5, 2e-5, 1e-5, 5e-6, 3e-6, 2e-6, 1e-6, 5e-7, 2e-7, 1e-7, 1e-8)
# Three BioModels entries that are in none of those races, as the PEtab benchmark collection has them: the ligand, its
# highest level in the paper, the duration and two outputs.
SWEEPS = {
    "Bachmann_MSB2011": ("Epo", 1.25e-6, 240, ["pSTAT5", "CIS"]),
    "Raia_CancerResearch2011": ("il13_level", 80, 120, ["pSTAT5", "SOCS3"]),
    "Fujita_SciSignal2010": ("EGF_0", 30, 3600, ["pAkt", "pS6"]),
}
N_LEVELS, N_PEER_LEVELS = 10_000, 200


def load(number):
    return load_model((MODELS / f"BIOMD{number:010}.xml").read_text())


def peer_loop(experiment, outputs, runs, relative, absolute):
    """Loaded once. Like a user's loop, it sets values after a reset, and recomputes no initial assignment."""
    model = experiment.model
    changed = controlled(model, Runs(clamped=runs.clamped))
    runner = roadrunner.RoadRunner(changed.sbml)
    runner.timeCourseSelections = [key if model.quantities[key].is_amount else f"[{key}]" for key in outputs]
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = relative, absolute
    runner.integrator.maximum_num_steps = 10**6

    def run(index):
        runner.reset()
        for key, value in experiment.set.items():
            runner.model.setValue(key, float(value))
        for key, values in runs.set.items():
            runner.model.setValue(key, float(values[index]))
        for control, (key, flags) in zip(changed.controls, runs.clamped.items(), strict=True):
            runner.model.setValue(control, float(not flags[index]))
            if flags[index]:
                runner.model.setValue(key, 0.0)
        return runner.simulate(0, experiment.duration, experiment.points)

    return run


def error(values, truth, floor):
    return np.median((np.abs(values - truth).max(axis=1) / np.maximum(np.abs(truth).max(axis=1), floor)).max(axis=1))


def race(label, experiment, runs, n_runs, n_peer_runs, absolute):
    outputs, checked = experiment.model.dynamic_species, np.linspace(0, n_runs - 1, min(n_peer_runs, 9)).astype(int)
    few = Runs(
        **{part: {key: each[checked] for key, each in getattr(runs, part).items()} for part in ("set", "clamped")}
    )
    exact, floor = peer_loop(experiment, outputs, runs, 1e-10, max(absolute * 1e-4, 1e-13)), absolute / 1e-6
    loop = peer_loop(experiment, outputs, runs, 1e-6, absolute)
    truth = np.array([np.array(exact(index)) for index in checked])
    peer_error = error(np.array([np.array(loop(index)) for index in checked]), truth, floor)
    for tolerance in TOLERANCES:
        experiment = replace(experiment, tolerance=tolerance)
        if (our_error := error(simulate(experiment, outputs, few).values, truth, floor)) <= peer_error:
            break
    else:
        raise SystemExit(f"{label}: the error {our_error:.1e} never came down to the peer's {peer_error:.1e}")
    timed = np.linspace(0, n_runs - 1, n_peer_runs).astype(int)
    theirs = time_call(lambda: [loop(index)[-1, 0] for index in timed])[0].cpu / n_peer_runs
    ours, done = time_call(lambda: simulate(experiment, outputs, runs, lambda batch: batch.values[:, -1, 0].copy()))
    if done.report.failures:
        raise SystemExit(f"{label}: {done.report.failures}")
    times = f"{1e3 * ours.cpu / n_runs:.3f} ms against {1e3 * theirs:.3f} ms a run"
    errors = f"error {our_error:.1e} at tolerance {tolerance:g}, against {peer_error:.1e}"
    show(label, f"{theirs * n_runs / ours.cpu:.1f} times: {times}; {errors}")


def solvers():
    for number, (duration, absolute) in SETTINGS.items():
        experiment = Experiment(model := load(number), duration, solver="batched")
        if number == 19:
            race("Schoeberl, dose sweep", experiment, Runs(set={"x1": np.linspace(5, 5000, 630)}), 630, 60, absolute)
            flags = dict(zip(model.dynamic_species, np.eye(93, dtype=bool), strict=True))
            race("Schoeberl, 93 knock-outs", experiment, Runs(clamped=flags), 93, 93, absolute)
            continue
        constant = next(each for each in model.rate_constants if model.quantities[each].value)
        n_runs, n_peer_runs = (64, 3) if number == 255 else (2000, 60)
        levels = model.quantities[constant].value * np.geomspace(0.5, 2, n_runs)
        race(f"{model.name:.50}", experiment, Runs(set={constant: levels}), n_runs, n_peer_runs, absolute)


def command(folder, name, path, **analysis):
    study = {"name": "bench", "ode_models": {"m": str(path)}, "analyses": {"only": analysis | {"model": "m"}}}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return time_study(folder / "study.yaml", folder / f"{name}.duckdb")


def sweep(folder, name, path, ligand, highest, duration, outputs, absolute=1e-12, **settings):
    """The whole `encoding` command, once the model is compiled, beside a loop that only simulates."""
    experiment = Experiment(load_model(path.read_text()), duration, 10_001, settings.get("set", {}), solver="batched")
    levels = np.linspace(highest / N_LEVELS, highest, N_LEVELS)
    sample = Runs(set={ligand: levels[:: N_LEVELS // N_PEER_LEVELS]})
    areas = simulate_features(experiment, outputs, sample).values[:, 0]
    mutual_information(sample.set[ligand], areas, np.random.default_rng(0))
    settings |= {"kind": "encoding", "input": ligand, "duration": duration, "outputs": outputs}
    settings["levels"] = [{"from": highest / N_LEVELS, "to": highest, "step": highest / N_LEVELS}]
    ours = command(folder, name, path, **settings)
    again = command(folder, name, path, seed=1, **settings)
    show(f"First command, {N_LEVELS:,} levels of {name}", ours)
    show("  with the model already stored", again)
    for tolerance in (1e-6, 1e-8):
        loop = peer_loop(experiment, outputs, sample, tolerance, absolute)
        cost, _ = time_call(lambda loop=loop: [loop(index)[-1, 0] for index in range(N_PEER_LEVELS)], 1)
        theirs = cost.cpu * N_LEVELS / N_PEER_LEVELS
        show(
            f"  libRoadRunner at {tolerance:g}, scaled from {N_PEER_LEVELS} levels",
            f"{theirs:.1f} s CPU; {theirs / ours.cpu:.1f} and {theirs / again.cpu:.1f} times",
        )


def sweeps(folder):
    """At the default tolerance, which is 1e-8. libRoadRunner's default is 1e-6."""
    for name, case in SWEEPS.items():
        path = SHARED / f"data/petab/problems/{name}/model_{name}.xml"
        sweep(folder, name, path, *case, **({"set": {"EGF_end": 3600}} if "Fujita" in name else {}))


def commands(folder):
    path, outputs = MODELS / "BIOMD0000000019.xml", ["x59", "x83"]
    sweep(folder, "Schoeberl", path, "x1", 5000, 100, outputs, 1e-6)
    pairs = {"kind": "knockouts", "pairwise": True, "set": {"x1": 5000}, "duration": 100, "outputs": outputs}
    show("Command, 4,278 double knock-outs", command(folder, "pairs", path, **pairs))
    os.environ |= {"PHOSFLOW_CACHE": str(folder / "cold"), "NUMBA_CACHE_DIR": str(folder / "numba")}
    show("The MAPK study, cold caches", time_study(SHARED / "studies/mapk/study.yaml", folder / "study.duckdb"))


if __name__ == "__main__":
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    with one_core(), tempfile.TemporaryDirectory() as scratch:
        os.environ["PHOSFLOW_CACHE"] = str(Path(scratch) / "cache")
        for part in sys.argv[1:] or ("solvers", "sweeps", "commands"):
            solvers() if part == "solvers" else {"sweeps": sweeps, "commands": commands}[part](Path(scratch))
