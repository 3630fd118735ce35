"""The Python API: a study of data frames, its results in SQL, and a method on plain arrays. The data are simulated."""

import numpy as np
import polars as pl

import phosflow
from phosflow.models.dionesus import infer_edges

# Ten sites in 60 samples. P0 lowers P1, and the rest are noise.
values = np.random.default_rng(0).normal(size=(10, 60))
values[1] = 0.4 * values[1] - values[0]
table = pl.DataFrame(values).with_columns(feature=pl.format("P{}_S1", pl.int_range(10)))

study = {
    "name": "simulated_example",
    "datasets": {"panel": {"measurements": {"frame": table, "scale": "log2"}}},
    "analyses": {"signalling": {"kind": "network", "dataset": "panel"}},
}
run_id = phosflow.run(study, direct=True)["signalling"].id
print(
    phosflow.sql(
        "SELECT source, target, confidence, sign FROM edge_confidences WHERE run_id = ? AND is_selected", [run_id]
    )
)

edges = infer_edges(values, max_parents=1)
print("The best parent of row 1 is row", edges.source[1])
