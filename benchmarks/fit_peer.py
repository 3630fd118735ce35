"""pyPESTO with AMICI and Fides on one PEtab problem, for `bench_fit.py`. It runs in the peer's own Python.

Arguments: the problem's YAML file, a folder to build in, and the number of starts. The last line printed is JSON.
"""

import json
import logging
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import petab.v1 as petab
import pypesto.optimize
import pypesto.petab

TOLERANCE = 1e-8


def cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def fitted(problem, starts):
    """The CPU seconds of all starts, and where each ended."""
    problem.set_x_guesses(np.array([problem.get_full_vector(row) for row in starts[free_names(problem)].to_numpy()]))
    optimizer, before = pypesto.optimize.FidesOptimizer(verbose=logging.ERROR), cpu()
    result = pypesto.optimize.minimize(problem, optimizer, n_starts=len(starts), progress_bar=False)
    return {"cpu": cpu() - before, "objectives": [float(each) for each in result.optimize_result.fval]}


def free_names(problem):
    return [problem.x_names[index] for index in problem.x_free_indices]


def main(path, folder, n_starts):
    logging.disable(logging.ERROR)
    tables, before, wall = petab.Problem.from_yaml(path), cpu(), time.perf_counter()
    problem = pypesto.petab.PetabImporter(tables, output_folder=folder).create_problem()
    figures = {"build_cpu": cpu() - before, "build_wall": time.perf_counter() - wall}
    # AMICI's default absolute tolerance, 1e-16, fails on Fujita. The timed gradients get this looser, faster one.
    solver = problem.objective.amici_solver
    default = solver.get_absolute_tolerance()
    solver.set_absolute_tolerance(TOLERANCE)
    solver.set_relative_tolerance(TOLERANCE)
    problem.objective.guess_steadystate = False
    nominal, costs = np.array(tables.x_nominal_free_scaled), []
    for _ in range(10):
        before = cpu()
        objective, _ = problem.objective(nominal, sensi_orders=(0, 1))
        costs.append(cpu() - before)
    figures |= {"objective": objective, "gradient_cpu": min(costs)}
    solver.set_absolute_tolerance(default)
    if n_starts:
        starts = pd.read_csv(Path(path).with_name("starts.tsv"), sep="\t", nrows=n_starts)
        figures["plain"] = fitted(problem, starts)
        # Boehm has no scales. Its three noise levels are what pyPESTO can solve for, and it wants them unbounded.
        tables.parameter_df = tables.parameter_df.astype({"lowerBound": float, "upperBound": float})
        is_noise = tables.parameter_df.index.str.startswith("sd_")
        tables.parameter_df["parameterType"] = np.where(is_noise, "sigma", None)
        tables.parameter_df.loc[is_noise, ["parameterScale", "lowerBound", "upperBound"]] = "lin", 0, np.inf
        importer = pypesto.petab.PetabImporter(tables, output_folder=folder, hierarchical=True)
        figures["direct"] = fitted(importer.create_problem(), starts)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
