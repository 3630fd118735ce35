"""How well each network method recovers known networks, and what that costs. Needs the public data in ../shared."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import SHARED, one_core, show, time_call, time_study

import phosflow
from phosflow.models.networks.accuracy import ranking_accuracy
from phosflow.models.networks.inference import Method, infer_network

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.public_networks import bt20_auroc, datasets, dream4, truth_accuracy, with_loading
from support.simulated_networks import REGIMES, mapk_under_inhibitors, signalling

AS_PUBLISHED = {"cues": False}
METHODS = {
    "default": {},
    "default, no loading correction": {"correct_loading": False},
    "dionesus": {"method": "dionesus"},
    "dionesus, lags": {"method": "dionesus", "lags": True},
    "spearman": {"method": "spearman"},
    "genie3": {"method": "genie3"},
    "tigress": {"method": "tigress"},
    "inferelator": {"method": "inferelator"},
}
SLOW = ("genie3", "tigress", "inferelator")
DEFAULT = Method(corrects_loading=True)


def simulated():
    """AUROC / AUPR on the networks that the default method was developed on."""
    methods = {"default": DEFAULT, "dionesus": Method("dionesus"), "spearman": Method("spearman")}
    makers = {name: lambda seed, settings=settings: signalling(seed, **settings) for name, settings in REGIMES.items()}
    for name, make in (makers | {"EGF/MAPK": mapk_under_inhibitors}).items():
        scores = []
        for experiment, truth in map(make, range(100, 105)):
            roots, others = experiment.with_values(np.sqrt(experiment.values)), ~np.eye(len(truth), dtype=bool)
            found = [infer_network(roots, method).matrix(len(truth)) for method in methods.values()]
            scores.append([ranking_accuracy(each[others], truth[others] != 0) for each in found])
        cells = (
            f"{method} {auroc:.2f}/{aupr:.2f}"
            for method, (auroc, aupr) in zip(methods, np.mean(scores, axis=0), strict=True)
        )
        show(f"simulated: {name}", "  ".join(cells))


def public(folder, names):
    warehouse, sets = folder / "warehouse.duckdb", datasets(SHARED)
    for name in names:
        settings, cells = METHODS[name], []
        for label, (entry, truth) in sets.items():
            is_published = settings.get("method") and not settings.get("lags")
            if (settings.get("lags") and label == "Sachs") or (settings.get("method") in SLOW and label == "Sachs"):
                continue
            # The peers are run as they were measured by others: no cues, and DREAM4 untransformed.
            extra = AS_PUBLISHED | ({"transform": "none"} if label.startswith("DREAM4") else {}) if is_published else {}
            study = {
                "name": "b",
                "datasets": {"d": entry},
                "analyses": {"n": {"kind": "network", "dataset": "d"} | settings | extra},
            }
            phosflow.run(study, warehouse=warehouse, direct=True)
            edges = phosflow.sql("SELECT source, target, confidence FROM latest.edge_confidences", warehouse=warehouse)
            cells.append(
                f"{label} "
                + (
                    f"{bt20_auroc(edges, SHARED):.3f}"
                    if truth is None
                    else "{:.3f}/{:.3f}".format(*truth_accuracy(edges, truth))
                )
            )
            if label == "DREAM4 3":
                cells.append(f"({phosflow.sql('SELECT seconds FROM latest.runs', warehouse=warehouse).item():.2f} s)")
        show(name, "  ".join(cells))


def loading_and_speed():
    networks = [dream4(SHARED, number) for number in (1, 2, 3)]
    for sd in (0, 0.05, 0.1):
        for method in (DEFAULT, Method()):
            scores = []
            for (experiment, truth), seed in ((each, seed) for each in networks for seed in range(3)):
                found = infer_network(with_loading(experiment, sd, seed), method).matrix(100)
                scores.append(ranking_accuracy(found[~np.eye(100, dtype=bool)], truth[~np.eye(100, dtype=bool)])[1])
            show(
                f"DREAM4 mean AUPR, loading error {sd:.0%}, {'' if method is DEFAULT else 'not '}corrected",
                f"{np.mean(scores):.3f}",
            )
    with one_core():
        show(
            "one DREAM4 network, one core",
            time_call(lambda: infer_network(with_loading(networks[0][0], 0, 0), DEFAULT))[0],
        )


def large(folder):
    experiment, _ = signalling(7, n=2000, n_series=25, times=(0, 2, 5, 10, 20, 40, 60, 120), wander=0.05, loading=0.1)
    samples = [f"s{index}" for index in range(200)]
    table = pl.DataFrame(experiment.values, schema=samples).with_columns(feature=pl.format("f{}", pl.int_range(2000)))
    table.write_csv(folder / "m.csv")
    times = [0, 2, 5, 10, 20, 40, 60, 120] * 25
    pl.DataFrame({"sample": samples, "condition": experiment.conditions, "time_min": times}).write_csv(folder / "s.csv")
    (folder / "study.yaml").write_text(
        "name: l\ndatasets: {d: {measurements: m.csv, samples: s.csv}}\nanalyses: {n: {kind: network, dataset: d}}"
    )
    show("2,000 features x 200 samples: run --direct", time_study(folder / "study.yaml", folder / "large.duckdb"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        simulated()
        public(Path(scratch), sys.argv[1:] or METHODS)
        loading_and_speed()
        large(Path(scratch))
