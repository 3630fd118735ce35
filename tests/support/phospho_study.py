"""A simulated phosphoproteomics experiment, written as a lab's files."""

import numpy as np
import polars as pl

FEATURES = [f"P{index:04}_S1" for index in range(1000)]


def baseline(samples, seed=0, deviation=0.25):
    """log2 values, (features, samples), with no effect in them."""
    rng = np.random.default_rng(seed)
    spread = deviation * np.sqrt(8 / rng.chisquare(8, (len(FEATURES), 1)))
    return rng.normal(22, 2, (len(FEATURES), 1)) + spread * rng.normal(size=(len(FEATURES), samples))


def write_wide(lab, name, values, features=FEATURES):
    columns = {f"s{index:02}": column for index, column in enumerate(values.T)}
    lab.write(name, pl.DataFrame({"feature": features, **columns}).fill_nan(None))
    return {"path": name, "scale": "log2"}


def study_of(lab, values, sheet, control="ctrl", **parameters):
    """A study with the dataset `data` and its differential analysis `changes`. Add to it freely."""
    lab.write("samples.csv", pl.DataFrame({"sample": [f"s{i:02}" for i in range(values.shape[1])], **sheet}))
    dataset = {"measurements": write_wide(lab, "sites.csv", values), "samples": "samples.csv"}
    return {
        "name": "phospho",
        "datasets": {"data": dataset | ({"control": control} if control else {})},
        "analyses": {"changes": {"kind": "differential", "dataset": "data", **parameters}},
    }


def inhibitor_study(lab):
    """Three against three. Sites 0-19 fall fourfold, 20-29 appear, and 30 is seen once, brightly."""
    values = baseline(6)
    values[:20] += 24 - values[:20].mean(axis=1, keepdims=True) - np.repeat([0, 2], 3)
    values[20:31] += 26 - values[20:31].mean(axis=1, keepdims=True)
    values[20:31, :3] = values[30, 3:5] = np.nan
    values[values < 18.5] = np.nan
    return study_of(lab, values, {"condition": ["ctrl"] * 3 + ["drug"] * 3})


def contrasts_study(lab, changes, analysis, **columns):
    """A study of the fold changes (features, conditions), with the one analysis `result`."""
    features, conditions = changes.shape
    rows = {
        "feature": np.repeat(FEATURES[:features], conditions),
        "condition": np.tile([f"c{index:02}" for index in range(conditions)], features),
        "log2_fc": changes.ravel(),
    }
    lab.write("contrasts.csv", pl.DataFrame(rows | {k: v.ravel() for k, v in columns.items()}).fill_nan(None))
    return {
        "name": "phospho",
        "datasets": {"data": {"contrasts": "contrasts.csv"}},
        "analyses": {"result": {"contrasts": "data", **analysis}},
    }
