"""A small dataset that can be checked by eye, and a study on it."""

import numpy as np
import polars as pl

MEASUREMENTS = """\
feature,s1,s2,s3,s4,s5,s6
007,1.5,2.25,3.5,4.75,5.5,7.25
15_3,2.5,1.25,,3.5,6.25,5.5
SEPT2,0,-1.5,2.25,0.5,1.75,3.25
AKT1_S473,4.5,3.25,2.5,2.75,1.25,0.5
"""
SAMPLES = "sample,condition\n" + "".join(f"s{i},c{i}\n" for i in range(1, 7))
TREATMENTS = "condition,agent,dose\nc2,drugA,1\nc3,drugB,0.5\nc4,drugA,1\nc4,drugB,0.5\nc5,drugA,2\n"
VIABILITY = "condition,viability\n" + "".join(f"c{i},0.{10 - i}\n" for i in range(1, 7))
FILES = {"measurements": MEASUREMENTS, "samples": SAMPLES, "treatments": TREATMENTS, "viability": VIABILITY}


def dataset(lab, prefix="", **replaced):
    """Write the files, some perhaps replaced, and return the study's entry for them."""
    for role, content in (FILES | replaced).items():
        lab.write(f"{prefix}{role}.csv", content)
    return {
        "measurements": {"path": f"{prefix}measurements.csv", "scale": "log2"},
        "samples": f"{prefix}samples.csv",
        "treatments": f"{prefix}treatments.csv",
        "viability": {"path": f"{prefix}viability.csv", "scale": "fraction"},
    }


def study(lab, **replaced):
    return {
        "name": "small",
        "datasets": {"d": dataset(lab, **replaced)},
        "analyses": {"net": {"kind": "network", "method": "dionesus", "dataset": "d"}},
    }


def wide(values, features=None, samples=None):
    """A matrix as a wide table, with NaN as missing."""
    values = np.asarray(values, dtype=float)
    features = features or [f"f{i:03}" for i in range(len(values))]
    samples = samples or [f"s{i:03}" for i in range(values.shape[1])]
    return pl.DataFrame({"feature": features} | dict(zip(samples, values.T, strict=True))).fill_nan(None)


def statuses(summary):
    return {outcome.name: outcome.status for outcome in summary.outcomes}
