import json
import os
import time

import pytest

import phosflow
from phosflow.tasks.running.execute import plain_steps
from phosflow.tasks.running.reanalysis import lagging_paths, reanalyse
from phosflow.tasks.running.update import update_unattended
from phosflow.warehouse.turns import turn_of
from support.small_study import MEASUREMENTS, dataset, statuses, study

CHANGED = MEASUREMENTS.replace("7.25", "7.5")


def tick(lab, pattern="*.yaml", settle=0):
    summaries = update_unattended([str(lab.folder / pattern)], lab.warehouse, plain_steps(), settle)
    return {summary.study: statuses(summary) for summary in summaries}


@pytest.fixture
def two_studies(lab):
    """`small` and `other` share the files of `d`; `other` also has a dataset of its own."""
    lab.run(study(lab))
    own = dataset(lab, "own_", measurements=MEASUREMENTS.replace("0.5\n", "0.25\n"))
    analyses = {
        "shared": {"kind": "network", "method": "dionesus", "dataset": "same", "components": 2},
        "apart": {"kind": "network", "method": "dionesus", "dataset": "own"},
    }
    lab.run(
        lab.write("other.yaml", {"name": "other", "datasets": {"same": dataset(lab), "own": own}, "analyses": analyses})
    )


def test_a_new_version_reruns_exactly_its_dependents_in_every_study_without_their_files(lab, two_studies):
    paths = lab.run(study(lab, measurements=CHANGED))["d"].paths
    assert paths == [str(lab.folder / "measurements.csv")]
    assert paths[0] in lagging_paths(lab.warehouse, [])
    for path in [*lab.folder.glob("*.csv"), *lab.folder.glob("*.yaml")]:
        path.unlink()
    other, small = reanalyse(lab.warehouse, plain_steps(), paths=paths)
    assert statuses(other) == {"same": "ingested", "shared": "computed"}
    assert statuses(small) == {"d": "unchanged", "net": "reused"}
    assert lab.count("latest.measurements WHERE value = 7.5") == 2
    assert (lab.count("runs"), lab.count("latest.runs")) == (5, 3)
    assert lagging_paths(lab.warehouse, []) == []

    before = lab.warehouse.read_bytes()
    reanalyse(lab.warehouse, plain_steps(), paths=paths)
    assert lab.warehouse.read_bytes() == before


def test_a_late_event_takes_up_the_newest_content_and_not_its_own(lab, two_studies):
    late = lab.run(study(lab, measurements=CHANGED))["d"].paths
    lab.run(study(lab, measurements=MEASUREMENTS.replace("7.25", "8")))
    reanalyse(lab.warehouse, plain_steps(), paths=late)
    assert (lab.count("latest.measurements WHERE value = 8"), lab.count("latest.measurements WHERE value = 7.5")) == (
        2,
        0,
    )


def test_overrides_are_stored_and_never_current(lab):
    current = lab.run(study(lab))["net"].id
    done = lab.command("reanalyse", "--set", "net.components=2", "--direct")
    assert done.returncode == 0, done.stderr
    [(parameters,)] = lab.sql("SELECT parameters FROM runs WHERE is_one_off").rows()
    assert json.loads(parameters)["components"] == 2
    [again] = phosflow.reanalyse(overrides={"net": {"components": 2}}, warehouse=lab.warehouse)
    assert again["net"].status == "reused"
    with pytest.raises(phosflow.RunError, match="is not a measured feature"):
        phosflow.reanalyse(overrides={"net": {"loading_controls": ["x"]}}, warehouse=lab.warehouse, direct=True)
    with pytest.raises(phosflow.RunError, match="Did you mean 'components'"):
        phosflow.reanalyse(overrides={"net": {"component": 2}}, warehouse=lab.warehouse)
    assert lab.sql("SELECT run_id FROM latest.runs").item() == current


def test_a_schedule_picks_up_new_studies_and_files_that_match(lab):
    lines = [line.split(",") for line in MEASUREMENTS.splitlines()]

    def write_columns(name, *columns):
        lab.write(name, "".join(",".join(line[each] for each in (0, *columns)) + "\n" for line in lines))

    assert tick(lab) == {}
    write_columns("plates/a.csv", 1, 2, 3, 4)
    lab.write("plates/~$a.csv", "an editor's lock")
    entry = {"measurements": {"path": "plates/*.csv", "scale": "log2"}}
    lab.write(
        "s.yaml",
        {
            "name": "s",
            "datasets": {"d": entry},
            "analyses": {"n": {"kind": "network", "method": "dionesus", "dataset": "d"}},
        },
    )
    lab.write("broken.yaml", "name: [")
    assert tick(lab) == {
        "s": {"d": "ingested", "n": "computed"},
        str(lab.folder / "broken.yaml"): {"broken.yaml": "failed"},
    }
    write_columns("plates/b.csv", 5, 6)
    assert tick(lab, "s.yaml") == {"s": {"d": "ingested", "n": "computed"}}
    assert (lab.count("latest.measurements"), lab.count("latest.samples"), lab.count("latest.features")) == (23, 6, 4)
    write_columns("plates/c.csv", 6)
    assert "b.csv, row 2: The feature '007' with sample 's6' is in 'b.csv', 'c.csv'" in lab.fail(lab.folder / "s.yaml")


def test_a_schedule_leaves_a_file_that_is_being_written(lab):
    lab.run(study(lab))
    time.sleep(1.1)
    half = lab.write("measurements.csv", CHANGED[: CHANGED.index("SEPT2")])
    os.utime(half, (0, 0))
    assert tick(lab, settle=1) == {"small": {"d": "waiting", "net": "waiting"}}
    assert (lab.count("latest.measurements"), lab.count("latest.runs")) == (23, 1)
    lab.write("measurements.csv", CHANGED)
    time.sleep(1.1)
    assert tick(lab, settle=1) == {"small": {"d": "ingested", "net": "computed"}}


def test_a_schedule_does_not_queue_behind_a_long_run(lab):
    lab.write("study.yaml", study(lab))
    with turn_of(lab.warehouse, "small", lambda: None):
        assert list(tick(lab).values()) == [{"study.yaml": "waiting"}]
