"""A study with every kind of analysis, whose names would break a careless page."""

from itertools import product

import numpy as np
import polars as pl

ODD = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    "a\"b'c\\d $& ${e} `f`",
    "{{ 7*7 }} {% if %} {0}",
    "<!--<b>&amp;",
    "constructor",
]
NAME = "simulated <i>{{ study }}</i>"
DRUGS = ["<u>A</u>", 'B"$1']
SITES = [f"SUB{index}_S1" for index in range(12)]
MODEL = """
first: A -> B; k1 * L * A; second: B -> C; k2 * B; third: C -> D; k3 * C; fourth: D -> E; k3 * D; E -> F; k1 * E
A = 10; B = 0; C = 0; D = 0; E = 0; F = 0; L = 1; k1 = 1; k2 = 0.5; k3 = 0.3
B is "<b>bound</b> & {{ B }}"
"""


def _screen(lab):
    """The first drug lowers the first half of the sites and the first odd feature, which sets viability."""
    rng = np.random.default_rng(0)
    doses = list(product([0, 0.1, 0.3, 1, 3, 10], [0, 0.3, 1, 3]))
    conditions = ["ctrl", *(f"<c{index}>" for index in range(1, len(doses)))]
    effects = np.array(doses) / (1 + np.array(doses))
    loadings = np.zeros((60, 2))
    loadings[:6, 0], loadings[6:12, 1], loadings[12:15, 0], loadings[15:18, 1] = -3, -3, -2, 2
    values = 20 + np.repeat(loadings @ effects.T, 3, axis=1) + rng.normal(0, 0.15, (60, 3 * len(doses)))
    samples = [f"s{index}" for index in range(values.shape[1])]
    features = [*SITES, *ODD, *(f"IDLE{index}_S1" for index in range(42))]
    lab.write("sites.csv", pl.DataFrame({"feature": features} | dict(zip(samples, values.T, strict=True))))
    lab.write("samples.csv", pl.DataFrame({"sample": samples, "condition": np.repeat(conditions, 3)}))
    given = [
        (condition, drug, dose, target)
        for condition, pair in zip(conditions, doses, strict=True)
        for drug, dose, target in zip(DRUGS, pair, ("KINA", "KINB"), strict=True)
        if dose
    ]
    lab.write("treatments.csv", pl.DataFrame(given, ["condition", "agent", "dose", "targets"], orient="row"))
    viability = (1 - 0.8 * effects[:, 0]) * (1 - 0.3 * effects[:, 1]) + rng.normal(0, 0.01, len(doses))
    lab.write("viability.csv", pl.DataFrame({"condition": conditions, "viability": viability}))
    lab.write("prior.csv", pl.DataFrame({"enzyme": ["KINA"] * 6 + ["KINB"] * 6, "site": SITES}))
    return {
        "measurements": {"path": "sites.csv", "scale": "log2"},
        "samples": "samples.csv",
        "treatments": "treatments.csv",
        "viability": {"path": "viability.csv", "scale": "fraction"},
        "control": "ctrl",
    }


def _plate(lab):
    doses = [0, *np.geomspace(0.01, 10, 11)]
    wells = [
        (f"{row}{at}", drug, dose)
        for row, drug in zip("ABCD", DRUGS * 2, strict=True)
        for at, dose in enumerate(doses, 1)
    ]
    layout = pl.DataFrame(wells, {"well": pl.String, "agent": pl.String, "dose_um": pl.Float64}, orient="row")
    layout = layout.with_columns(agent=pl.when(dose_um=0).then(pl.lit("vehicle")).otherwise("agent"))
    noise = np.random.default_rng(1).normal(0, 15, layout.height)
    lab.write("map.csv", layout)
    lab.write("plate.csv", layout.select("well", signal=100 + 900 / (1 + pl.col("dose_um") / 0.5) + noise))
    return {"plates": "plate.csv", "plate_maps": "map.csv"}


def _matrix(lab):
    doses = list(product([0.0, 0.1, 1.0, 10.0], repeat=2))
    rows = [(DRUGS[0], a, DRUGS[1], b, 1 / (1 + a + b + 5 * a * b)) for a, b in doses]
    lab.write("matrix.csv", pl.DataFrame(rows, ["agent", "dose_um", "agent_2", "dose_2_um", "viability"], orient="row"))
    return {"viability": {"path": "matrix.csv", "scale": "fraction"}}


def _courses(lab):
    times, rng = np.array([0, 2, 5, 10, 20, 40]), np.random.default_rng(2)
    shapes = np.repeat([np.exp(-times / 5), 1 - np.exp(-times / 10)], 3, axis=0)
    values = 20 + 3 * np.hstack([shapes, np.roll(shapes, 1, axis=0)]) + rng.normal(0, 0.05, (6, 12))
    samples = [f"t{index}" for index in range(12)]
    lab.write("courses.csv", pl.DataFrame({"feature": ODD} | dict(zip(samples, values.T, strict=True))))
    sheet = {"sample": samples, "condition": np.repeat(DRUGS, 6), "time_min": np.tile(times, 2)}
    lab.write("times.csv", pl.DataFrame(sheet))
    return {"measurements": {"path": "courses.csv", "scale": "log2"}, "samples": "times.csv"}


def every_kind(lab):
    lab.write("model.ant", MODEL)
    lab.write("sets.gmt", "\t".join([ODD[0], "", *(site.removesuffix("_S1") for site in SITES[:6])]))
    data, model = {"dataset": "screen"}, {"model": "chain", "duration": 10, "points": 101, "solver": "roadrunner"}
    sweep = model | {"input": "L", "levels": [{"from": 0.1, "to": 3, "step": 0.1}]}
    search = {"gmm": "states", "prior": "kinases", "conditions": ["<c20>"], "models": 200, "generations": 10}
    drugs = {DRUGS[0]: {"inhibits": ["k1"], "ic50": 1}, DRUGS[1]: {"inhibits": ["k2"], "ic50": 1}}
    return {
        "name": NAME,
        "report": {"simulated": True},
        "datasets": {"screen": _screen(lab), "plate": _plate(lab), "courses": _courses(lab), "matrix": _matrix(lab)},
        "priors": {"kinases": "prior.csv"},
        "gene_sets": {"sets": "sets.gmt"},
        "ode_models": {"chain": "model.ant"},
        "analyses": {
            "overview": {"kind": "explore", **data},
            "net": {"kind": "network", "method": "dionesus", **data},
            ODD[1]: {"kind": "network", "top_k": 30, **data},
            "both": {"kind": "compare", "networks": ["net", ODD[1]]},
            "forecast": {"kind": "predict", "network": "net"},
            "survival": {"kind": "response", "methods": ["pls_vip", "single"], "permutations": 19, **data},
            "candidates": {
                "kind": "targets",
                "network": "net",
                "response": "survival",
                "driver": "SUB0_S1",
                "min_confidence": 1,
            },
            "changes": {"kind": "differential", **data},
            "activity": {"kind": "kinase_activity", "contrasts": "changes", "prior": "kinases"},
            "pathways": {"kind": "enrichment", "contrasts": "changes", "gene_sets": "sets"},
            "states": {"kind": "gmm", "contrasts": "changes", "method": "p_value"},
            "mixtures": {"kind": "gmm", "contrasts": "changes", "method": "mixture"},
            "routes": {"kind": "logic", **search},
            "which": {"kind": "target_test", "candidates": {ODD[4]: ["KINA"], "b": ["KINB"]}, **search},
            "pairs": {"kind": "synergy", "dataset": "matrix"},
            "wells": {"kind": "plates", "dataset": "plate"},
            "curves": {"kind": "dose_response", "dataset": "plate"},
            "course": {"kind": "simulate", **sweep},
            "groups": {"kind": "dynamic_clusters", "shuffles": 20, "level_shuffles": 5, **sweep},
            "measured": {"kind": "dynamic_clusters", "dataset": "courses", "shuffles": 20},
            "shapes": {"kind": "dynamic_clusters", "dataset": "courses", "fdr": 1, "groups": 2},
            "code": {"kind": "encoding", "outputs": ["B"], **sweep},
            "removals": {"kind": "knockouts", "outputs": ["D"], **model},
            "fitted": {
                "kind": "fit",
                "model": "chain",
                "dataset": "courses",
                "conditions": DRUGS[:1],
                "features": {ODD[0]: "A", ODD[3]: "F"},
                "estimate": ["k1"],
                "profile": ["k1"],
                "starts": 3,
            },
            "noise": {"kind": "robustness", "draws": 5, **model},
            "drugs": {
                "kind": "virtual_drugs",
                "outputs": ["D"],
                "drugs": drugs,
                "pairs": [DRUGS],
                "mutants": {ODD[3]: {"k1": 20}},
                **model,
            },
        },
    }
