"""The built-in study: simulated data with a planted network, and how much of it a run recovers."""

from pathlib import Path

import numpy as np

from phosflow.models.toy import EDGES, simulate_screen
from phosflow.schemas.errors import PhosflowError, listing
from phosflow.tasks.text import as_csv, as_table
from phosflow.warehouse.query import query_rows

STUDY = """\
# SIMULATED data with a planted network (planted_edges.csv). Copy this folder to start a study of your own.
name: simulated_demo
datasets:
  simulated:
    measurements: {path: measurements.csv, scale: linear}
    samples: samples.csv
    treatments: treatments.csv
    viability: {path: viability.csv, scale: fraction}
    control: untreated
analyses:
  signalling: {kind: network, dataset: simulated, method: dionesus, refit: false}
"""


def _files() -> dict[str, str]:
    screen = simulate_screen()
    names = ["+".join(agents) or "untreated" for agents in screen.conditions]
    samples = [(f"{name}_{run + 1}", name) for name in names for run in range(screen.log2_values.shape[2])]
    intensities = np.exp2(screen.log2_values).reshape(len(screen.features), -1)
    rows = [
        [feature, *(None if np.isnan(value) else round(value) for value in values)]
        for feature, values in zip(screen.features, intensities, strict=True)
    ]
    given = [(name, agent) for name, agents in zip(names, screen.conditions, strict=True) for agent in agents]
    viability = list(zip(names, np.exp2(screen.log2_viability).round(3).tolist(), strict=True))
    return {
        "study.yaml": STUDY,
        "measurements.csv": as_csv(["feature", *(sample for sample, _ in samples)], rows),
        "samples.csv": as_csv(["sample", "condition"], samples),
        "treatments.csv": as_csv(["condition", "agent"], given),
        "viability.csv": as_csv(["condition", "viability"], viability),
        "planted_edges.csv": as_csv(["source", "target", "weight"], EDGES),
    }


def write_demo(folder: Path) -> Path:
    """Write the study's files, and return the study file. A file with other content is never overwritten."""
    files = {folder / name: content.encode() for name, content in _files().items()}
    if changed := [path.name for path, content in files.items() if path.exists() and path.read_bytes() != content]:
        raise PhosflowError(f"{folder} already has other files named {listing(changed)}. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    return folder / "study.yaml"


def demo_findings(warehouse: Path) -> str:
    _, edges = query_rows(
        warehouse,
        "SELECT source, target, confidence, sign, target_q2, is_selected FROM latest.edge_confidences "
        "WHERE study = 'simulated_demo' AND analysis = 'signalling' ORDER BY confidence DESC",
    )
    planted = {(source, target): np.sign(weight) for source, target, weight in EDGES}
    selected = [edge for edge in edges if edge[5]]
    found = [edge for edge in selected if edge[:2] in planted]
    rows = [
        (
            *edge[:5],
            "planted" if edge[:2] in planted else "reversed" if edge[1::-1] in planted else "not planted",
        )
        for edge in selected[:10]
    ]
    return (
        "SIMULATED data: the strongest edges, beside the network that was planted\n\n"
        + as_table(("source", "target", "confidence", "sign", "target_q2", "truth"), rows)
        + f"\nThe {len(selected)} selected edges, of {len(edges)}, hold {len(found)} of the {len(planted)} planted "
        f"ones, {sum(edge[3] == planted[edge[:2]] for edge in found)} with the right sign.\n"
    )
