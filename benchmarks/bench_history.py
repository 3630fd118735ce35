"""What a commit and a query of `latest` cost with 2,000 runs stored, beside 10."""

import shutil
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
from harness import PHOSFLOW, show, time_call, time_command

import phosflow
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.ledger import RUNS
from phosflow.tasks.planning.plan import content_id
from phosflow.warehouse.change import Change, Record
from phosflow.warehouse.commit import commit
from phosflow.warehouse.pointers import Key, Move
from phosflow.warehouse.reads import read_frame, read_rows

QUERY = "SELECT source, target, confidence FROM latest.edge_confidences WHERE analysis = 'net' ORDER BY 3 DESC LIMIT 5"


def main(folder):
    generator, warehouse = np.random.default_rng(0), folder / "warehouse.duckdb"
    panel = pl.DataFrame(generator.normal(size=(90, 89))).with_columns(feature=pl.format("f{}", pl.int_range(90)))
    panel.write_csv(folder / "panel.csv")
    study = folder / "study.yaml"
    study.write_text(
        "name: s\ndatasets: {d: {measurements: {path: panel.csv, scale: log2}}}\n"
        "analyses: {net: {kind: network, dataset: d, method: dionesus}}"
    )
    first = phosflow.run(study, warehouse=warehouse, direct=True)["net"].id
    [row], edges, numbers = read_rows(warehouse, RUNS, [first]), read_frame(warehouse, EDGE_CONFIDENCES, first), count()

    def add_run():
        run_id = content_id(next(numbers))
        rows = edges.with_columns(confidence=generator.random(edges.height))
        record = Record(RUNS.name, run_id, row | {"request_id": run_id}, {EDGE_CONFIDENCES.name: rows})
        commit(warehouse, Change("s", [record], [Move(Key("analysis", "net", "run"), run_id)]))

    stored, costs = 1, []
    for size in (10, 2000):
        for _ in range(size - stored):
            add_run()
        shutil.copy(warehouse, folder / "before.duckdb")
        query = time_call(lambda: phosflow.sql(QUERY, warehouse=warehouse), 15)[0].wall
        command = min(time_command(PHOSFLOW, "sql", QUERY, "--warehouse", warehouse)[0].wall for _ in range(5))
        # The mean, because a commit costs more as the last row group fills.
        adding = time_call(lambda: [add_run() for _ in range(45)], 1)[0].wall / 45
        (folder / "before.duckdb").replace(warehouse)
        stored = size
        costs.append(np.array([adding, query, command]))
        show(f"{size:,} runs of {edges.height:,} edges ({warehouse.stat().st_size / 1e6:.0f} MB)", "")
        for label, seconds, ratio in zip(
            ("commit", "query of latest", "`phosflow sql`"), costs[-1], costs[-1] / costs[0], strict=True
        ):
            show(f"  {label}", f"{seconds:.3f} s; {ratio:.2f} times that with 10")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
