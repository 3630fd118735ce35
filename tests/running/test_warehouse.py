import shutil
import subprocess
import sys
from contextlib import contextmanager

import duckdb
import pytest

import phosflow
from phosflow.schemas.catalog import all_tables
from phosflow.tasks.analyses.networks import network
from phosflow.warehouse import change
from support.small_study import MEASUREMENTS, study

CHANGED = MEASUREMENTS.replace("7.25", "7.5")
HOLDER = """
import duckdb, sys
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "read")
print("open", flush=True)
for query in sys.stdin:
    print(connection.execute(query).fetchall(), flush=True)
"""


@contextmanager
def held(path, access):
    """Another process with the file open. Yields its id and a function that runs a query there."""
    command = [sys.executable, "-c", HOLDER, path, access]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:

        def ask(query):
            print(query, file=holder.stdin, flush=True)
            return holder.stdout.readline().strip()

        assert holder.stdout.readline() == "open\n"
        yield holder.pid, ask


def test_a_reader_keeps_its_snapshot_and_blocks_nothing(lab):
    lab.run(study(lab))
    with duckdb.connect(lab.warehouse) as own:
        own.execute("CREATE TABLE mine AS SELECT 42 AS answer; CREATE VIEW latest.my_view AS FROM main.mine")
    lab.warehouse.chmod(0o640)
    with held(lab.warehouse, "read") as (_, ask):
        lab.run(study(lab, measurements=CHANGED))
        assert ask("SELECT count(*) FROM runs") == "[(1,)]"
        assert lab.count("runs") == 2
    assert lab.sql("FROM latest.my_view").item() == 42
    assert lab.warehouse.stat().st_mode & 0o777 == 0o640
    assert not list(lab.folder.glob("*.copy*"))


def test_a_reader_in_the_same_process_blocks_nothing(lab):
    lab.run(study(lab))
    with duckdb.connect(lab.warehouse, read_only=True) as notebook:
        lab.run(study(lab, measurements=CHANGED))
        assert notebook.execute("SELECT count(*) FROM runs").fetchall() == [(1,)]
    assert lab.count("runs") == 2


def test_results_wait_on_disk_for_a_writer_and_are_not_computed_again(lab, monkeypatch):
    monkeypatch.setenv("PHOSFLOW_WAIT_SECONDS", "0.2")
    compute, holders = network.run, []
    holding = held(lab.warehouse, "write")

    def compute_then_be_locked_out(*arguments):
        results = compute(*arguments)
        holders.append(holding.__enter__())
        return results

    monkeypatch.setattr(network, "run", compute_then_be_locked_out)
    message = lab.fail(study(lab))
    [(pid, ask)] = holders
    assert f"PID {pid}" in message
    assert "next command commits it" in message
    assert f"PID {pid}" in lab.fail(study(lab))
    ask("CREATE TABLE mine AS SELECT 1")
    holding.__exit__(None, None, None)
    assert lab.count("latest.edge_confidences") > 0
    assert (lab.count("mine"), lab.run(study(lab))["net"].status) == (1, "reused")


def test_a_commit_that_breaks_halfway_leaves_nothing(lab, monkeypatch):
    lab.run(study(lab), only="d")

    def broken(*_):
        raise OSError("no space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(change, "append_moves", broken)
        assert "no space left on device" in lab.fail(study(lab))
    assert lab.count("runs") == lab.count("edge_confidences") == 0
    assert lab.run(study(lab))["net"].status == "computed"


def test_the_file_can_be_moved_and_opened_by_any_client(lab):
    lab.run(study(lab))
    moved = shutil.move(lab.warehouse, lab.folder / "it's mailed.db")
    with duckdb.connect(moved, read_only=True) as client:
        for table in all_tables().values():
            if table.owner:
                assert client.execute(f"DESCRIBE latest.{table.name}").fetchall()[0][0] == "study"
        assert client.execute("SELECT count(*) FROM latest.measurements").fetchall() == [(23,)]
        assert (
            client.execute(
                "FROM duckdb_columns() WHERE NOT internal AND schema_name = 'main' AND comment IS NULL"
            ).fetchall()
            == []
        )
        [(tags,)] = client.execute("SELECT tags FROM duckdb_databases() WHERE NOT internal").fetchall()
    assert tags["storage_version"].startswith("v1.0.0")


def test_a_newer_format_is_refused_by_name(lab):
    lab.run(study(lab))
    with duckdb.connect(lab.warehouse) as client:
        client.execute("UPDATE warehouse_format SET format_version = 99")
    assert "has format 99" in lab.fail(study(lab))


def test_tables_and_columns_of_a_later_release_are_added(lab):
    lab.run(study(lab))
    with duckdb.connect(lab.warehouse) as client:
        client.execute("DROP TABLE network_fits; ALTER TABLE edge_confidences DROP target_q2")
        client.execute("UPDATE warehouse_format SET layout_hash = 'earlier'")
    lab.run(study(lab, measurements=CHANGED))
    assert lab.count("latest.network_fits") == 1
    assert lab.count("edge_confidences WHERE target_q2 IS NULL") > lab.count(
        "latest.edge_confidences WHERE target_q2 IS NULL"
    )


def test_someone_elses_file_is_not_overwritten(lab):
    lab.write("warehouse.duckdb", "feature,s1\n" * 1000)
    assert "cannot be opened as a warehouse" in lab.fail(study(lab))
    lab.warehouse.unlink()
    with duckdb.connect(lab.warehouse) as client:
        client.execute("CREATE TABLE samples AS SELECT 1 AS mine")
    assert "tables that phosflow did not make" in lab.fail(study(lab))
    assert lab.sql("FROM samples").rows() == [(1,)]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM runs",
        "SELECT 1; DROP TABLE runs",
        "COPY runs TO '{out}'",
        "EXPLAIN ANALYZE COPY runs TO '{out}'",
        "COPY (PIVOT runs ON kind USING count(*)) TO '{out}'",
        "ATTACH '{out}'",
        "INSTALL httpfs",
    ],
)
def test_sql_writes_nothing(module_lab, query):
    module_lab.run(study(module_lab))
    with pytest.raises(phosflow.PhosflowError):
        module_lab.sql(query.format(out=module_lab.folder / "out"))
    assert not (module_lab.folder / "out").exists()
    assert module_lab.sql("PIVOT runs ON kind USING count(*) GROUP BY status").rows() == [("succeeded", 1)]
    assert module_lab.sql("EXPLAIN SELECT 1").height == 1
