"""How well each network method recovers known networks, and what that costs. Needs the public data in ../shared."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import SHARED, one_core, show, time_call, time_study

import phosflow
from phosflow.models.core.scaling import is_constant
from phosflow.models.networks.accuracy import ranking_accuracy
from phosflow.models.networks.inference import Method, infer_network

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.public_networks import (
    CELL_LINES,
    datasets,
    descendants_auroc,
    dream4,
    hpn_prior,
    truth_accuracy,
    with_loading,
)
from support.selections import described, tally_of
from support.simulated_networks import REGIMES, demo_screen, mapk_under_inhibitors, signalling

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
    """AUROC / AUPR, and how many selected edges are true, on simulations that had no part in training."""
    methods = {"default": DEFAULT, "dionesus": Method("dionesus"), "spearman": Method("spearman")}
    makers = {name: lambda seed, settings=settings: signalling(seed, **settings) for name, settings in REGIMES.items()}
    for name, make in (makers | {"EGF/MAPK": mapk_under_inhibitors, "demo": demo_screen}).items():
        scores, tallies = [], []
        for experiment, truth in map(make, range(300, 305 if name in ("demo", "slow, 100 nodes") else 320)):
            if is_constant(experiment.cues).any():
                continue
            roots, others = experiment.with_values(np.sqrt(experiment.values)), ~np.eye(len(truth), dtype=bool)
            found = [infer_network(roots, method) for method in methods.values()]
            scores.append([ranking_accuracy(each.matrix(len(truth))[others], truth[others] != 0) for each in found])
            tallies.append(tally_of(found[0], truth))
        cells = (
            f"{method} {auroc:.2f}/{aupr:.2f}"
            for method, (auroc, aupr) in zip(methods, np.mean(scores, axis=0), strict=True)
        )
        show(f"simulated: {name}", "  ".join(cells))
        show("  the default's edges", described(tallies))


def with_priors(folder):
    """HPN-DREAM's cell lines, with their prior and with five shuffles of it."""
    warehouse, sets = folder / "warehouse.duckdb", datasets(SHARED)
    for line in CELL_LINES:
        priors = {f"p{shuffle}": hpn_prior(SHARED, line, shuffle) for shuffle in (None, *range(5))}
        analyses = {f"with_{name}": {"kind": "network", "dataset": "d", "prior": name} for name in priors}
        study = {"name": "b", "datasets": {"d": sets[line][0]}, "priors": priors, "analyses": analyses}
        phosflow.run(study, warehouse=warehouse, direct=True)
        query = "SELECT source, target, confidence FROM latest.edge_confidences WHERE analysis = ?"
        true, *shuffled = (
            descendants_auroc(phosflow.sql(query, [name], warehouse=warehouse), SHARED, line) for name in analyses
        )
        fit = phosflow.sql(
            "SELECT prior_weight, prior_p FROM latest.network_fits WHERE analysis = 'with_pNone'", warehouse=warehouse
        )
        show(f"{line} with its prior", "{:.3f} (weight {:.2f}, p {:.3f})".format(true, *fit.row(0)))
        show("  with shuffled ones", f"{np.mean(shuffled):.3f}")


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
                    f"{descendants_auroc(edges, SHARED, label):.3f}"
                    if truth is None
                    else "{:.3f}/{:.3f}".format(*truth_accuracy(edges, truth))
                )
            )
            if label == "DREAM4 3":
                cells.append(f"({phosflow.sql('SELECT seconds FROM latest.runs', warehouse=warehouse).item():.2f} s)")
        show(name, "  ".join(cells))


def loading_and_speed():
    networks = [dream4(SHARED, number) for number in (1, 2, 3)]
    tallies = [tally_of(infer_network(with_loading(each, 0, 0), DEFAULT), truth) for each, truth in networks]
    show("DREAM4, the default's edges", described(tallies))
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
        with_priors(Path(scratch))
        loading_and_speed()
        large(Path(scratch))
