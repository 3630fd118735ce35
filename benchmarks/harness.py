"""What the benchmarks share: timing of calls and of whole commands, and one way to print a result."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from threadpoolctl import threadpool_limits

SHARED = Path(__file__).resolve().parents[2] / "shared"
PHOSFLOW = str(Path(sys.executable).with_name("phosflow"))
THREAD_SETTINGS = ("PHOSFLOW_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_gb: float = float("nan")

    def __str__(self):
        memory = f", {self.peak_gb:.2f} GB" if self.peak_gb > 0 else ""
        return f"{self.wall:.3f} s wall, {self.cpu:.3f} s CPU{memory}"


@contextmanager
def one_core():
    """Hold phosflow, its peers and the commands started meanwhile to one thread."""
    with patch.dict(os.environ, dict.fromkeys(THREAD_SETTINGS, "1")), threadpool_limits(1):
        yield


def time_call(call, repeats=3):
    """The fastest of several calls, and what the last one returned."""
    costs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = call()
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu))
    return min(costs, key=lambda cost: cost.wall), result


# A child's peak memory starts at its parent's, so a small process in between starts and measures it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[2:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(sys.argv[1], "w") as out:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=out)
sys.exit(code)
"""


def time_command(*command):
    """The cost of a whole process, start-up included, and its standard output."""
    with tempfile.NamedTemporaryFile("r") as figures:
        measured = [sys.executable, "-c", MEASURE, figures.name, *map(str, command)]
        done = subprocess.run(measured, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
        wall, cpu, peak = map(float, figures.read().split())
    return Cost(wall, cpu, peak * (1 if sys.platform == "darwin" else 1024) / 1e9), done.stdout


def time_study(study, warehouse):
    """The cost of `phosflow run --direct`."""
    return time_command(PHOSFLOW, "run", study, "--direct", "--warehouse", warehouse)[0]


def show(label, figure):
    print(f"{label:<68} {figure}", flush=True)
