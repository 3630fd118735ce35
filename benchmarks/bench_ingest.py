"""A MaxQuant site table at full width, beside pandas merely reading it, and the memory that a cohort's matrix takes."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import show, time_command, time_study

N_SITES, N_SAMPLES, ROWS_AT_ONCE = 100_000, 100, 10_000


def rows(start, generator):
    """The columns of a label-free search: 13 for each sample, and about 45 others."""
    n, ids = ROWS_AT_ONCE, np.arange(start, start + ROWS_AT_ONCE)
    proteins, positions = [f"P{each // 8:05}" for each in ids], ids % 8 * 50 + 7
    columns = {
        "Proteins": proteins,
        "Positions within proteins": positions,
        "Leading proteins": proteins,
        "Protein": proteins,
    }
    columns["Fasta headers"] = [
        f">sp|{each}|X_HUMAN Some protein OS=Homo sapiens OX=9606 GN=G{each} PE=1 SV=1" for each in proteins
    ]
    columns |= {
        "Localization prob": generator.beta(3, 0.5, n).round(6),
        "Score diff": generator.uniform(0, 50, n).round(3),
    }
    columns |= {"Amino acid": generator.choice(list("SSSSTY"), n), "Position": positions, "Positions": positions}
    columns |= {
        "Reverse": np.where(ids % 100 == 0, "+", ""),
        "Potential contaminant": np.where(ids % 100 == 1, "+", ""),
    }
    columns |= {
        "Phospho (STY) Score diffs": ["AAS(63.99)PT(-63.99)K"] * n,
        "Intensity": generator.lognormal(20, 2, n).round(),
    }
    columns |= {f"Annotation {each}": ["AMETLNGAGDTGGKPSTRGGDPAARSRRTEG"] * n for each in range(8)}
    columns |= {f"Best score {each}": generator.integers(0, 10**6, n) for each in range(24)}
    for sample in range(N_SAMPLES):
        is_seen = generator.random(n) < 0.6
        intensity = np.where(is_seen, generator.lognormal(16, 2, n), 0).astype(np.int64)
        for name in (
            "Localization prob",
            "Score diff",
            "PEP",
            "Score",
            "Ratio mod/base",
            "Occupancy",
            "Occupancy ratio",
            "Occupancy error scale",
        ):
            columns[f"{name} s{sample}"] = np.where(is_seen, generator.random(n).round(5), np.nan)
        columns[f"Identification type s{sample}"] = np.where(is_seen, "By MS/MS", "")
        columns |= {f"Intensity s{sample}{part}": intensity * (part < "___2") for part in ("", "___1", "___2", "___3")}
    return pl.DataFrame(columns).fill_nan(None)


def cohort(folder, n_sites=30_000, n_samples=2000):
    """Log2 values with a fifth missing, in four batches."""
    generator, samples = np.random.default_rng(1), [f"s{index}" for index in range(n_samples)]
    with (folder / "cohort.csv").open("wb") as file:
        for sites in np.array_split(np.arange(n_sites), 10):
            values = generator.normal(22, 2, (len(sites), 1)) + generator.normal(0, 0.5, (len(sites), n_samples))
            values[generator.random(values.shape) < 0.2] = np.nan
            names = pl.Series("feature", [f"P{each // 4}_S{each % 4 + 1}" for each in sites])
            part = pl.DataFrame(values.round(5), samples, nan_to_null=True).insert_column(0, names)
            part.write_csv(file, include_header=not sites[0])
    number = np.arange(n_samples)
    pl.DataFrame({"sample": samples, "condition": number % 5, "batch": number % 4}).write_csv(folder / "sheet.csv")
    dataset = "{measurements: {path: cohort.csv, scale: log2}, samples: sheet.csv}"
    (folder / "cohort.yaml").write_text(f"name: s\ndatasets: {{d: {dataset}}}")
    cost = time_study(folder / "cohort.yaml", folder / "cohort.duckdb")
    show(f"{n_sites:,} sites x {n_samples:,} samples: read, validate, prepare and store", cost)


def main(folder):
    table, generator = folder / "sites.txt", np.random.default_rng(0)
    with table.open("wb") as file:
        for start in range(0, N_SITES, ROWS_AT_ONCE):
            part = rows(start, generator)
            part.write_csv(file, separator="\t", include_header=not start, quote_style="never")
    (folder / "study.yaml").write_text("name: s\ndatasets: {d: {measurements: sites.txt}}")
    show(f"{N_SITES:,} x {part.width:,} columns, {table.stat().st_size / 1e6:.0f} MB", "")
    script = (
        "import sys, time, pandas; start = time.perf_counter(); "
        "pandas.read_csv(sys.argv[1], sep='\\t'); print(time.perf_counter() - start)"
    )
    reading = float(time_command(sys.executable, "-c", script, table)[1])
    importing = time_command(sys.executable, "-c", "import great_expectations")[0].wall
    ours = time_study(folder / "study.yaml", folder / "warehouse.duckdb")
    show("  run --direct: read, validate, prepare and store", ours)
    show(
        "  pandas.read_csv, plus importing Great Expectations",
        f"{reading:.2f} + {importing:.2f} s; {(reading + importing) / ours.wall:.2f} times",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
        cohort(Path(scratch))
