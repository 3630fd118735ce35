"""The demo's folder, which is also a template for a study of one's own."""

from itertools import product
from pathlib import Path

import numpy as np

from phosflow.models.dynamics.simulated_screen import KINASES, REPLICATES, TIMES, simulate_screen
from phosflow.schemas.errors import PhosflowError, listing
from phosflow.tasks.commands.demo import knowledge
from phosflow.tasks.core.text import as_csv

NAME = "simulated_demo"
STUDY = f"""\
# SIMULATED data: four inhibitors on a model of EGF/MAPK signalling, with invented substrates.
# To start a study of your own, copy this folder, change the name and replace the files.
name: {NAME}
report: {{simulated: true}}
datasets:
  simulated:
    measurements: {{path: measurements.csv, scale: linear}}
    samples: samples.csv
    treatments: treatments.csv
    viability: {{path: viability.csv, scale: fraction}}
    fasta: proteins.fasta
    control: DMSO
priors:
  kinases: prior.csv  # half of its records are decoys
gene_sets:
  sets: pathways.gmt
ode_models:
  mapk: builtin:egf_mapk
analyses:
  # From the data alone: which site acts on which, and which to push to lower viability.
  overview: {{kind: explore, dataset: simulated}}
  signalling: {{kind: network, dataset: simulated}}
  survival: {{kind: response, dataset: simulated, max_predictors: 100}}
  candidates: {{kind: targets, network: signalling, response: survival, driver: MAPK1, prior: kinases}}
  # With prior knowledge: which kinases carry each drug's effect.
  changes: {{kind: differential, dataset: simulated}}
  activity: {{kind: kinase_activity, contrasts: changes, prior: kinases}}
  pathways: {{kind: enrichment, contrasts: changes, gene_sets: sets}}
  states: {{kind: gmm, contrasts: changes, method: p_value}}
  routes: {{kind: logic, gmm: states, prior: kinases, conditions: [EGFRi_1, RAFi_1, MEKi_1, ERKi_1]}}
  # From a mechanistic model: which species move together, and which the output cannot do without.
  groups: {{kind: dynamic_clusters, model: mapk, duration: 60, input: EGF, levels: [5, 20, 100, 500, 5000]}}
  removals: {{kind: knockouts, model: mapk, duration: 60, set: {{EGF: 10}}, outputs: [total_ERK_PP]}}
  # From both: constants of the model, fitted to the screen. `model: constants` above would predict from this fit.
  constants:
    kind: fit
    model: mapk
    dataset: simulated
    conditions: [DMSO, EGFRi_1, RAFi_1, MEKi_1]
    set: {{EGF: 10}}
    features:
      EGFR_Y1092: total_pDimer
      RAF1_S338: total_Raf_act
      MAP2K1_S218: total_MEK_PP
      MAPK1_T185: total_ERK_PP
    agents:
      EGFRi: {{inhibits: [k3], ic50: 0.1}}
      RAFi: {{inhibits: [k45, k47], ic50: 0.1}}
      MEKi: {{inhibits: [k53, k55], ic50: 0.1}}
    estimate: [k3, k47, k55]
    profile: [k3, k47, k55]
    starts: 4
"""


def screen_files(seed: int = 0) -> dict[str, str]:
    screen, targets = simulate_screen(seed), {kinase.inhibitor: name for name, kinase in KINASES.items()}
    names = ["+".join(f"{agent}_{dose:g}" for agent, dose in each.items()) or "DMSO" for each in screen.conditions]
    samples = [
        (f"{name}_t{time}_r{run}", name, time, f"day{run}")
        for name, time, run in product(names, TIMES, range(1, REPLICATES + 1))
    ]
    # Three digits are more than the noise leaves, and keep the file the same on every machine.
    rows = [
        [feature, *(None if np.isnan(value) else int(float(f"{value:.3g}")) for value in values.ravel())]
        for feature, values in zip(screen.features, screen.intensities, strict=True)
    ]
    given = [
        (name, agent, dose, targets[agent])
        for name, each in zip(names, screen.conditions, strict=True)
        for agent, dose in each.items()
    ]
    wells = [
        (name, value)
        for name, values in zip(names, screen.viability.round(3).tolist(), strict=True)
        for value in values
    ]
    proteins = knowledge.sequences(screen.features)
    records = [(enzyme, site, knowledge.window(proteins[site])) for enzyme, site in sorted(screen.prior)]
    return {
        "measurements.csv": as_csv(["feature", *(sample[0] for sample in samples)], rows),
        "samples.csv": as_csv(["sample", "condition", "time_min", "batch"], samples),
        "treatments.csv": as_csv(["condition", "agent", "dose", "targets"], given),
        "viability.csv": as_csv(["condition", "viability"], wells),
        "prior.csv": as_csv(["enzyme", "site", "window"], records),
        "proteins.fasta": knowledge.as_fasta(proteins),
        "pathways.gmt": knowledge.pathways(),
    }


def write_files(folder: Path, contents: dict[str, str]) -> list[Path]:
    """A file with other content is never overwritten."""
    files = {folder / name: content.encode() for name, content in contents.items()}
    if changed := [path.name for path, content in files.items() if path.exists() and path.read_bytes() != content]:
        raise PhosflowError(f"{folder} already has other files named {listing(changed)}. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        if not path.exists():
            path.write_bytes(content)
    return list(files)


def write_demo(folder: Path, seed: int = 0) -> Path:
    """Write the demo's files, and return its study file."""
    return write_files(folder, {"study.yaml": STUDY} | screen_files(seed))[0]
