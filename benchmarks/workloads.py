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


def _sequences(folder, scale, generator):
    """A time course of 15,000 peptides x 28 samples, a dose series of them, their FASTA, a prior and 1,500 sets."""
    n_proteins, n_kinases = max(round(5000 * scale), 150), 80
    letters = generator.choice(list("ACDEFGHIKLMNPQRVW"), (n_proteins, 400))
    protein, position = np.repeat(np.arange(n_proteins), 3), np.tile([57, 163, 311], n_proteins)
    kinase = generator.integers(n_kinases, size=len(protein))
    letters[protein, position - 1] = "S"
    for offset, preferred in zip((-3, 1, 3), generator.choice(list("ADEKLPQR"), (3, n_kinases)), strict=True):
        letters[protein, position - 1 + offset] = preferred[kinase]
    entries = (f">sp|Q{index:05}|G{index}_HUMAN GN=G{index}\n{''.join(row)}\n" for index, row in enumerate(letters))
    (folder / "proteins.fasta").write_text("".join(entries))
    sites = [f"G{each}_S{place}" for each, place in zip(protein, position, strict=True)]
    windows = ["".join(letters[each, place - 8 : place + 7]) for each, place in zip(protein, position, strict=True)]
    known = pl.DataFrame({"enzyme": [f"G{each}" for each in kinase], "site": sites, "window": windows})
    known.filter(generator.random(len(sites)) < 0.25).write_csv(folder / "curated.csv")
    sets = (generator.choice(n_proteins, generator.integers(10, 120)) for _ in range(max(round(1500 * scale), 40)))
    lines = (f"set{index}\t\t" + "\t".join(f"G{each}" for each in members) for index, members in enumerate(sets))
    (folder / "sets.gmt").write_text("\n".join(lines))

    level, is_moved = generator.normal(23, 2, (len(sites), 1)), (kinase < 12)[:, None]
    times = np.repeat([0, 1, 2, 5, 10, 20, 60], 4)
    rise = times / np.array([2, 10, 60])[kinase % 3, None]
    logs = level + 2 * is_moved * rise * np.exp(1 - rise) + generator.normal(0, 0.3, rise.shape)
    logs[generator.random(logs.shape) < 0.12] = np.nan
    samples = [f"t{index}" for index in range(len(times))]
    _write_wide(folder / "course.csv", sites, samples, np.exp2(logs).round())
    sheet = {"sample": samples, "condition": np.where(times, "insulin", "basal"), "time_min": times}
    pl.DataFrame(sheet | {"batch": np.tile(["a", "b"], 14)}).write_csv(folder / "course_samples.csv")

    doses = np.append(0, np.geomspace(0.001, 10, 10))
    logs = level - is_moved * np.log2(1 + 5 * doses / (doses + 0.1)) + generator.normal(0, 0.15, (len(sites), 11))
    names = ["DMSO", *(f"dose{index}" for index in range(10))]
    _write_wide(folder / "series.csv", sites, names, np.exp2(logs).round())
    pl.DataFrame({"condition": names[1:], "agent": "drug", "dose_um": doses[1:]}).write_csv(folder / "doses.csv")


def _rates(folder, scale, generator):
    """Twelve stimuli of a two-step cascade, as a PEtab problem with 500 measurements."""
    (folder / "cascade.ant").write_text(
        "-> A; u * k1 * (1 - A); A -> ; k2 * A; -> B; k3 * A; B -> ; k4 * B; "
        "A = 0; B = 0; u = 1; k1 = 1; k2 = 1; k3 = 1; k4 = 1"
    )
    stimuli = np.geomspace(0.1, 10, max(round(12 * scale), 2))
    rows = []
    for index, u in enumerate(stimuli):
        times, rate = np.linspace(0.2, 12, 21), 0.8 * u + 0.3
        a = 0.8 * u / rate * (1 - np.exp(-rate * times))
        decay = (np.exp(-rate * times) - np.exp(-0.2 * times)) / (0.2 - rate)
        b = 1.5 * 0.8 * u / rate * ((1 - np.exp(-0.2 * times)) / 0.2 - decay)
        for name, values in (("yA", a), ("yB", b)):
            noisy = values + generator.normal(0, 0.05, len(times))
            rows += [(name, f"c{index}", *each) for each in zip(times, noisy, strict=True)]
    bounds = {"parameterScale": "log10", "lowerBound": 0.001, "upperBound": 1000, "nominalValue": 1, "estimate": 1}
    tables = {
        "measurement": pl.DataFrame(
            rows, ["observableId", "simulationConditionId", "time", "measurement"], orient="row"
        ),
        "condition": pl.DataFrame({"conditionId": [f"c{index}" for index in range(len(stimuli))], "u": stimuli}),
        "observable": pl.DataFrame(
            {"observableId": ["yA", "yB"], "observableFormula": ["A", "B"], "noiseFormula": 0.05}
        ),
        "parameter": pl.DataFrame({"parameterId": ["k1", "k2", "k3", "k4"]} | bounds),
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.tsv", separator="\t")
    files = {f"{name}_files": [f"{name}.tsv"] for name in list(tables)[:3]} | {"sbml_files": ["cascade.ant"]}
    index = {"format_version": 1, "parameter_file": "parameter.tsv", "problems": [files]}
    (folder / "problem.yaml").write_text(yaml.safe_dump(index))


def write_study(folder, scale):
    """Return the study file and its content."""
    generator = np.random.default_rng(20270102)
    for write in (_screen, _panel, _curves, _sequences, _rates):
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
        "over_time": {"kind": "differential", "dataset": "course"},
        "motifs": {"kind": "kinase_activity", "contrasts": "over_time", "prior": "curated"},
        "pathways": {"kind": "enrichment", "contrasts": "over_time", "gene_sets": "sets"},
        "shapes": {"kind": "dynamic_clusters", "dataset": "course"},
        "site_curves": {"kind": "dose_response", "dataset": "series"},
        "constants": {"kind": "fit", "petab": "cascade"},
    }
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
            "course": {
                "measurements": "course.csv",
                "samples": "course_samples.csv",
                "fasta": "proteins.fasta",
                "control": "basal",
            },
            "series": {"measurements": "series.csv", "treatments": "doses.csv", "control": "DMSO"},
            "curves": {"viability": {"path": "curves.csv", "scale": "fraction"}},
            "pairs": {"viability": {"path": "pairs.csv", "scale": "fraction"}},
        },
        "priors": {"prior": "prior.csv", "curated": "curated.csv"},
        "gene_sets": {"sets": "sets.gmt"},
        "ode_models": {"mapk": "builtin:egf_mapk", "cascade": "problem.yaml"},
        "analyses": analyses,
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return folder / "study.yaml", study
