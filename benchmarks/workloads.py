"""A study with every kind of analysis, at any size. Nothing was tuned on these seeds or shapes."""

from itertools import combinations

import numpy as np
import polars as pl
import yaml

SIZES = {"small": 0.03, "usual": 1, "large": 10}


def _write_wide(path, features, samples, values):
    pl.DataFrame(values, schema=samples, nan_to_null=True).insert_column(0, pl.Series("feature", features)).write_csv(
        path
    )


def _screen(folder, scale, generator):
    """12,266 sites x 144 injections: 23 drugs in four batches. Each drug hits one kinase, and through it two more."""
    n_sites, n_kinases = round(12_266 * scale), 300
    sites = [f"K{index}_S9" if index < n_kinases else f"P{index // 3}_S{10 + index % 3}" for index in range(n_sites)]
    drugs = [f"drug{index:02}" for index in range(22)]
    blocks = [(name, batch) for batch in range(4) for name in ["control", *drugs[batch % 2 :: 2]]]
    rows = [
        (f"s{block}_{run}", name, f"day{batch}", block)
        for block, (name, batch) in enumerate(blocks)
        for run in range(3)
    ]
    sheet = pl.DataFrame(rows, ["sample", "condition", "batch", "block"], orient="row")
    kinase = np.where(
        np.arange(n_sites) < n_kinases, np.arange(n_sites) % 22, generator.integers(0, n_kinases, n_sites)
    )
    is_hit = (kinase[:, None] % 22 == np.arange(22)) & (kinase[:, None] < 66)
    effects = np.hstack([np.zeros((n_sites, 1)), -2.0 * is_hit])[:, sheet["condition"].rank("dense").to_numpy() - 1]
    logs = generator.normal(21, 2, (n_sites, 1)) + effects + generator.normal(0, 0.25, (n_sites, 48))[:, sheet["block"]]
    logs += generator.normal(0, 0.25, logs.shape)
    logs[logs + generator.normal(0, 2, logs.shape) < 18] = np.nan
    _write_wide(folder / "screen.csv", sites, sheet["sample"].to_list(), np.exp2(logs).round())
    sheet.write_csv(folder / "screen_samples.csv")
    pl.DataFrame({"condition": drugs, "agent": drugs, "targets": [f"K{index}" for index in range(22)]}).write_csv(
        folder / "drugs.csv"
    )

    n_records, known = (
        round(100_000 * scale),
        np.flatnonzero((generator.random(n_sites) < 0.2) | (np.arange(n_sites) < 66)),
    )
    others = n_records - len(known)
    targets = pl.format(
        "Q{}_S{}", pl.lit(generator.integers(0, n_records // 20, others)), pl.lit(generator.integers(1, 5, others))
    )
    prior = {
        "enzyme": [f"K{each}" for each in np.append(kinase[known], generator.integers(0, n_kinases, others))],
        "site": pl.concat([pl.Series(sites).gather(known), pl.select(targets).to_series()]),
    }
    pl.DataFrame(prior).write_csv(folder / "prior.csv")


def _panel(folder, scale, generator):
    """2,000 features x 79 conditions: 12 drugs, alone and in pairs, with viability."""
    n_features = round(2000 * scale)
    given = [each for size in range(3) for each in combinations(range(12), size)]
    names = ["+".join(f"d{drug}" for drug in each) or "none" for each in given]
    doses = np.array([[drug in each for each in given] for drug in range(12)])
    programmes = generator.normal(size=(6, 12)) @ doses + generator.normal(0, 0.5, (6, len(given)))
    values = generator.normal(size=(n_features, 6)) @ programmes + generator.normal(size=(n_features, len(given)))
    _write_wide(folder / "panel.csv", [f"F{index}_S1" for index in range(n_features)], names, values.round(4))
    rows = [(name, f"d{drug}") for name, each in zip(names, given, strict=True) for drug in each]
    pl.DataFrame(rows, ["condition", "agent"], orient="row").write_csv(folder / "panel_drugs.csv")
    pl.DataFrame({"condition": names, "viability": 0.2 * programmes[0]}).write_csv(folder / "panel_viability.csv")


def _curves(folder, scale, generator):
    """2,000 curves of 9 doses, and 100 pairs of drugs on a 6 x 6 grid."""
    n, doses = round(2000 * scale), np.append(0, 10 ** np.linspace(-3, 1, 8))
    curves = pl.DataFrame(
        {
            "cell_line": np.repeat(np.arange(n) % 20, 9),
            "agent": np.repeat(np.arange(n) // 20, 9),
            "dose_um": np.tile(doses, n),
        }
    )
    potency = np.repeat(10 ** generator.uniform(-2, 2, n), 9)
    curves.with_columns(viability=1 / (1 + pl.col("dose_um") / potency) + generator.normal(0, 0.05, 9 * n)).write_csv(
        folder / "curves.csv"
    )
    grid = [(f"a{pair}", a, f"b{pair}", b) for pair in range(round(100 * scale)) for a in range(6) for b in range(6)]
    wells = pl.DataFrame(grid, ["agent", "dose_um", "agent_2", "dose_2_um"], orient="row")
    survival = 1 / (1 + pl.col("dose_um")) / (1 + pl.col("dose_2_um")) + generator.normal(0, 0.02, len(grid))
    wells.with_columns(viability=survival).write_csv(folder / "pairs.csv")


def write_study(folder, scale):
    """Return the study file and its content."""
    generator = np.random.default_rng(20270102)
    for write in (_screen, _panel, _curves):
        write(folder, scale, generator)
    logic = {"gmm": "states", "prior": "prior", "conditions": ["drug03"]}
    model = {"model": "mapk", "duration": 60}

    def levels(count):
        return {"input": "EGF", "levels": np.geomspace(5, 5000, max(round(count * scale), 8)).round(3).tolist()}

    analyses = {
        "changes": {"kind": "differential", "dataset": "screen"},
        "states": {"kind": "gmm", "contrasts": "changes"},
        "activity": {"kind": "kinase_activity", "contrasts": "changes", "prior": "prior"},
        "sampled": {"kind": "logic"} | logic,
        "exact": {"kind": "logic", "solver": "exact"} | logic,
        "which": {"kind": "target_test", "candidates": ["K3", "K4"]} | logic,
        "overview": {"kind": "explore", "dataset": "panel"},
        "blend": {"kind": "network", "dataset": "panel"},
        "dionesus": {"kind": "network", "dataset": "panel", "method": "dionesus"},
        "agreement": {"kind": "compare", "networks": ["blend", "dionesus"], "top_k": 500},
        "survival": {"kind": "response", "dataset": "panel"},
        "candidates": {"kind": "targets", "network": "blend", "response": "survival", "driver": "F1"},
        "untested": {"kind": "predict", "network": "blend"},
        "fits": {"kind": "dose_response", "dataset": "curves"},
        "excess": {"kind": "synergy", "dataset": "pairs"},
        "courses": {"kind": "simulate", "points": 101} | model | levels(30),
        "groups": {"kind": "dynamic_clusters"} | model | levels(60),
        "code": {"kind": "encoding", "outputs": ["ERK_PP"]} | model | levels(600),
        "removals": {"kind": "knockouts", "outputs": ["ERK_PP"], "pairwise": scale > 1} | model,
        "noise": {"kind": "robustness"} | model,
    }
    if scale > 1:
        del analyses["untested"]
    study = {
        "name": "workload",
        "datasets": {
            "screen": {
                "measurements": "screen.csv",
                "samples": "screen_samples.csv",
                "treatments": "drugs.csv",
                "control": "control",
            },
            "panel": {
                "measurements": {"path": "panel.csv", "scale": "log2"},
                "treatments": "panel_drugs.csv",
                "viability": {"path": "panel_viability.csv", "scale": "log2"},
            },
            "curves": {"viability": {"path": "curves.csv", "scale": "fraction"}},
            "pairs": {"viability": {"path": "pairs.csv", "scale": "fraction"}},
        },
        "priors": {"prior": "prior.csv"},
        "ode_models": {"mapk": "builtin:egf_mapk"},
        "analyses": analyses,
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return folder / "study.yaml", study
