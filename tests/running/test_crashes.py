import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import duckdb
import numpy as np
import pytest

from support.small_study import wide

BROKEN = """
SELECT run_id FROM runs r WHERE status = 'succeeded' AND (
    (SELECT count(*) FROM edge_confidences e WHERE e.run_id = r.run_id)
        IS DISTINCT FROM (SELECT n_edges FROM network_fits f WHERE f.run_id = r.run_id)
    OR run_id NOT IN (SELECT run_id FROM run_inputs))
UNION ALL SELECT run_id FROM edge_confidences WHERE run_id NOT IN (SELECT run_id FROM runs)
UNION ALL SELECT version_id FROM input_versions v WHERE role = 'measurements'
    AND n_rows <> (SELECT count(*) FROM measurements m WHERE m.version_id = v.version_id)
UNION ALL SELECT version_id FROM measurements WHERE version_id NOT IN (SELECT version_id FROM input_versions)
UNION ALL SELECT run_id FROM latest.run_inputs WHERE input_id NOT IN (SELECT version_id FROM latest.input_versions)
"""


def new_study(lab, seed, name="study"):
    lab.write(f"{name}.csv", wide(np.random.default_rng(seed).normal(size=(150, 12))))
    analyses = {
        f"n{each}": {"kind": "network", "method": "dionesus", "dataset": "d", "components": each} for each in (1, 2, 3)
    }
    entry = {"measurements": {"path": f"{name}.csv", "scale": "log2"}}
    return lab.write(f"{name}.yaml", {"name": name, "datasets": {"d": entry}, "analyses": analyses})


@pytest.fixture
def run_until(lab):
    """Run study.yaml in another process. Gives its exit code and how long it took."""
    command = [sys.executable, Path(__file__).parents[1] / "support/crash_runner.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=lab.folder, text=True, **pipes) as runner:

        def run(seconds=300, most_bytes=0):
            print(seconds, most_bytes, file=runner.stdin, flush=True)
            return tuple(map(float, runner.stdout.readline().split()))

        yield run


def reader(lab, is_wanted):
    """An open reader sends commits the other way, through a copy. A leftover log would make them wait for it."""
    is_clean = not Path(f"{lab.warehouse}.wal").exists()
    return duckdb.connect(lab.warehouse, read_only=True) if is_wanted and is_clean else nullcontext()


def test_a_kill_at_fifty_random_moments_leaves_no_partial_run(lab, run_until):
    lab.run(new_study(lab, 0))
    new_study(lab, 1)
    _, usual = run_until()
    generator, n_killed, seed = np.random.default_rng(0), 0, 1
    while n_killed < 50:
        new_study(lab, seed := seed + 1)
        with reader(lab, seed % 2):
            code, seconds = run_until(generator.uniform(0.15, 1) * usual)
        n_killed, usual = n_killed + (code == -9), usual if code == -9 else seconds
        assert code in (0, -9)
        assert lab.sql(BROKEN).is_empty()
        if seed % 5 == 0:
            lab.run(lab.folder / "study.yaml")
            assert lab.count("latest.runs") == 3
    assert lab.count("runs WHERE status = 'failed'") == 0


def test_a_full_disk_leaves_no_partial_run(lab, run_until):
    """A limit on file size makes writes fail as a full disk does, and needs no privilege."""
    lab.run(new_study(lab, 0))
    codes = []
    for seed, share in enumerate((0.001, 0.02, 0.1, 0.5, 1.0, 1.05), 1):
        new_study(lab, seed)
        with reader(lab, seed % 2 == 0):
            codes.append(run_until(most_bytes=share * lab.warehouse.stat().st_size)[0])
        assert lab.sql(BROKEN).is_empty()
        lab.run(lab.folder / "study.yaml")
        assert lab.count("latest.runs") == 3
    assert set(codes) <= {0, 1}
    assert codes.count(1) >= 3


def test_four_runs_at_once_beside_an_open_reader_all_commit(lab):
    lab.run(new_study(lab, 0))
    studies = [new_study(lab, seed, f"study{seed}") for seed in range(1, 5)]
    with duckdb.connect(lab.warehouse, read_only=True) as analyst, ThreadPoolExecutor(5) as pool:
        done = list(pool.map(lambda study: lab.command("run", study, "--direct"), [*studies, studies[0]]))
        assert analyst.execute("SELECT count(*) FROM runs").fetchall() == [(3,)]
    assert [each.returncode for each in done] == [0] * 5, [each.stderr for each in done]
    assert sum(each.stdout.count("computed") for each in done) == 12
    assert lab.count("latest.runs") == lab.count("runs") == 15
    assert lab.sql(BROKEN).is_empty()
