"""Whole commands on designs with many levels, and on panels with many conditions. Arguments choose among the shapes."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import yaml
from harness import PHOSFLOW, show, time_command, time_study
from workloads import SIZES, write_study


def _write(folder, values, sheet, analyses, **dataset):
    sites = pl.Series("feature", [f"P{index // 3}_S{10 + index % 3}" for index in range(len(values))])
    table = pl.DataFrame(values.astype(np.float32), schema=sheet["sample"].to_list(), orient="row", nan_to_null=True)
    table.insert_column(0, sites).write_parquet(folder / "values.parquet")
    sheet.write_csv(folder / "samples.csv")
    pl.DataFrame({"enzyme": [f"K{index % 50}" for index in range(1000)], "site": sites[:1000]}).write_csv(
        folder / "prior.csv"
    )
    dataset |= {"measurements": {"path": "values.parquet", "scale": "log2"}, "samples": "samples.csv"}
    study = {"name": "shape", "datasets": {"data": dataset}, "priors": {"prior": "prior.csv"}, "analyses": analyses}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))


def _screen(folder, n_sites, shared, **columns):
    """A fifth of the values is missing, mostly the faint ones. Samples with the same `shared` have an offset."""
    generator, sheet = np.random.default_rng(7), pl.DataFrame(columns).with_row_index("sample").cast(pl.String)
    labels, is_treated = sheet[shared].rank("dense").to_numpy() - 1, (sheet["condition"] != "control").to_numpy()

    def noise(size, n_columns):
        return size * generator.standard_normal((n_sites, n_columns), np.float32)

    logs = 21 + noise(2, 1) + noise(0.5, labels.max() + 1)[:, labels] + noise(0.3, sheet.height)
    logs[::20] += is_treated
    logs[logs + noise(2, sheet.height) < 18.6] = np.nan
    analyses = {
        "changes": {"kind": "differential", "dataset": "data"},
        "states": {"kind": "gmm", "contrasts": "changes"},
        "activity": {"kind": "kinase_activity", "contrasts": "changes", "prior": "prior"},
        "overview": {"kind": "explore", "dataset": "data"},
    }
    _write(folder, logs, sheet, analyses, control="control")


def pairs(folder):
    """differential, 1,000 pairs x 20,000 sites (under 45 s from the file)"""
    _screen(folder, 20_000, "patient", patient=np.arange(2000) // 2, condition=["control", "tumour"] * 1000)
    return "data", "changes"


def blocks(folder):
    """differential, 1,600 blocks of two injections x 5,000 sites"""
    block = np.arange(3200) // 2
    _screen(folder, 5000, "block", block=block, condition=np.array(["control", "a", "b", "c"])[block % 4])
    return "data", "changes"


def lines(folder):
    """differential, 1,000 cell lines x 3 conditions x 2 replicates x 2,000 sites"""
    line = np.arange(6000) // 6
    _screen(folder, 2000, "cell_line", cell_line=line, condition=["control", "a", "b"] * 2000, batch=line // 50)
    return "data", "changes"


def conditions(folder):
    """response, 2,000 conditions x 2,000 features (under 2 min)"""
    generator, names = np.random.default_rng(8), [f"c{index}" for index in range(2000)]
    programmes = generator.normal(size=(6, 2000))
    values = generator.normal(size=(2000, 6)) @ programmes + generator.normal(size=(2000, 2000))
    viability = 0.2 * programmes[0] + generator.normal(0, 0.1, 2000)
    pl.DataFrame({"condition": names, "viability": viability}).write_csv(folder / "viability.csv")
    sheet, analysis = pl.DataFrame({"sample": names, "condition": names}), {"kind": "response", "dataset": "data"}
    _write(folder, values, sheet, {"survival": analysis}, viability={"path": "viability.csv", "scale": "log2"})
    return "data", "survival"


def usual(folder):
    """response (under 4.75 s) and predict (under 4.7 s), 79 conditions x 2,000 features"""
    write_study(folder, SIZES["usual"])
    return "panel", "survival", "blend", "untested"


def chance(folder):
    """response on the same panel with shuffled viabilities, where every permutation must be followed to the end"""
    write_study(folder, SIZES["usual"])
    path = folder / "panel_viability.csv"
    pl.read_csv(path).with_columns(pl.col("viability").shuffle(0)).write_csv(path)
    return "panel", "survival"


def courses(folder):
    """predict, 16 conditions x 5 times x 2,000 features, where each fold infers the network again"""
    generator, condition = np.random.default_rng(3), np.arange(80) // 5
    programmes = generator.normal(size=(6, 16, 5)).cumsum(axis=2).reshape(6, 80)
    values = generator.normal(size=(2000, 6)) @ programmes + generator.normal(size=(2000, 80))
    sheet = pl.DataFrame({"sample": range(80), "condition": condition, "time_min": np.arange(80) % 5 * 10})
    given = [(each, f"drug{drug}") for each in range(16) for drug in range(4) if each >> drug & 1]
    pl.DataFrame(given, ["condition", "agent"], orient="row").write_csv(folder / "drugs.csv")
    analyses = {"blend": {"kind": "network", "dataset": "data"}, "untested": {"kind": "predict", "network": "blend"}}
    _write(folder, values, sheet.cast(pl.String), analyses, treatments="drugs.csv")
    return "data", "blend", "untested"


def limits(folder):
    """Just within the limits: 99,000 sites x 2,000 samples, in 399 comparisons (under 16 GB)"""
    sample = np.arange(2000)
    names = ["control" if each < 5 else f"compound {each // 5}" for each in sample]
    _screen(folder, 99_000, "replicate", replicate=sample, condition=names)
    study = yaml.safe_load((folder / "study.yaml").read_text())
    del study["analyses"]["overview"]
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    report, export = (
        ("report", "shape", "--output", folder / "r.html"),
        ("export", "changes", "--output", folder / "c.csv"),
    )
    return "data", "changes", "states", "activity", report, export


def large(folder):
    """predict, 79 conditions x 20,000 features"""
    path, study = write_study(folder, SIZES["large"])
    study["analyses"]["untested"] = {"kind": "predict", "network": "blend"}
    path.write_text(yaml.safe_dump(study))
    return "panel", "blend", "untested"


def compile_kernels(folder):
    """So that no timing holds what happens once on a machine."""
    path, study = write_study(folder, SIZES["small"])
    study["analyses"] = {name: study["analyses"][name] for name in ("changes", "survival", "blend", "untested")}
    study["datasets"] = {name: study["datasets"][name] for name in ("screen", "panel")}
    study["analyses"]["survival"] |= {"permutations": 19}
    path.write_text(yaml.safe_dump({key: study[key] for key in ("name", "datasets", "analyses")}))
    time_study(path, folder / "warehouse.duckdb")


SHAPES = {shape.__name__: shape for shape in (pairs, blocks, lines, conditions, usual, chance, large, courses, limits)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compile_kernels(Path(scratch))
    for name in sys.argv[1:] or SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            print(SHAPES[name].__doc__, flush=True)
            for step in SHAPES[name](folder):
                is_command = isinstance(step, tuple)
                run = step if is_command else ("run", folder / "study.yaml", "--direct", "--only", step)
                show(
                    f"  {step[0] if is_command else step}",
                    time_command(PHOSFLOW, *run, "--warehouse", folder / "warehouse.duckdb")[0],
                )
