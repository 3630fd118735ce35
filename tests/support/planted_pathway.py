"""A small pathway with planted constants, and measurements of it that SciPy simulates."""

import numpy as np
import polars as pl
from scipy.integrate import solve_ivp

# The model's own constants are not the planted ones. Nothing that is measured depends on k_side.
MODEL = """
activation: R -> Ra; k_on * L * R; decay: Ra -> R; k_off * Ra
kinase: S -> Sp; k_cat * Ra * S; phosphatase: Sp -> S; k_p * Sp
side: X -> Y; k_side * Sp * X; brake: Y -> X; Y
R = 1; Ra = 0; S = 1; Sp = 0; X = 1; Y = 0; L = 1; k_on = 1; k_off = 1; k_cat = 1; k_p = 1; k_side = 1
"""
TRUTH = {"k_on": 0.3, "k_off": 0.1, "k_cat": 0.8, "k_p": 0.25, "drug_ic50": 2.0}
TIMES = (0, 0.5, 1, 2, 4, 8, 16)
# The ligand's dose and the drug's.
CONDITIONS = {"low": (0.2, 0), "high": (2, 0), "high + drug": (2, 10)}
FIT = {
    "kind": "fit",
    "model": "pathway",
    "dataset": "data",
    "time_unit": "min",
    "features": {"REC_Y1": "Ra", "SUB_S2": "Sp"},
    "agents": {"ligand": {"sets": "L"}, "drug": {"inhibits": ["k_cat"]}},
    "estimate": ["k_on", "k_off", "k_cat", "k_p", "k_side"],
    "starts": 12,
}


def courses(ligand, drug, washed_at=np.inf):
    """(2, times): Ra and Sp."""
    k_on, k_off, k_cat, k_p, ic50 = TRUTH.values()

    def rates(time, y):
        binding = k_on * ligand * (time < washed_at) * (1 - y[0])
        return binding - k_off * y[0], k_cat / (1 + drug / ic50) * y[0] * (1 - y[1]) - k_p * y[1]

    return solve_ivp(rates, (0, TIMES[-1]), [0, 0], t_eval=TIMES, rtol=1e-10, atol=1e-12).y


def study(folder, seed=0, noise=0.1, signal=courses, batches=0.0, end_min=None, **analyses):
    generator, columns, samples = np.random.default_rng(seed), {"feature": list(FIT["features"])}, []
    shifts = generator.normal(0, batches, (3, 2))
    for condition, doses in CONDITIONS.items():
        for time, levels in zip(TIMES, signal(*doses).T, strict=True):
            for replicate in range(3):
                samples.append((name := f"s{len(samples)}", condition, float(time), f"day{replicate * bool(batches)}"))
                columns[name] = [5e4, 2e6] * (levels + 0.05) * generator.lognormal(shifts[replicate], noise)
    given = [
        (condition, agent, float(dose), end_min if agent == "ligand" else None)
        for condition, doses in CONDITIONS.items()
        for agent, dose in zip(("ligand", "drug"), doses, strict=True)
    ]
    (folder / "pathway.ant").write_text(MODEL)
    data = {
        "measurements": {"frame": pl.DataFrame(columns), "scale": "linear"},
        "samples": pl.DataFrame(samples, ["sample", "condition", "time_min", "batch"], orient="row"),
        "treatments": pl.DataFrame(given, ["condition", "agent", "dose", "end_min"], orient="row").cast(
            {"end_min": float}
        ),
        "normalize": "none",
    }
    models = {"pathway": folder / "pathway.ant"}
    return {"name": "planted", "datasets": {"data": data}, "ode_models": models, "analyses": analyses}
