"""Public data sets whose networks are known, and how their challenges scored them."""

import numpy as np
import polars as pl

from phosflow.models.networks.accuracy import ranking_accuracy
from support.time_series import time_series

CELL_LINES = ("BT20", "BT549")
UNSCORED_ANTIBODIES = ("TAZ_pS89", "FOXO3a_pS318_S321")


def _gold(shared, number):
    path = shared / f"data/dream4/size100/DREAM4_GoldStandard_InSilico_Size100_{number}.tsv"
    return pl.read_csv(path, separator="\t", has_header=False, new_columns=["source", "target", "is_true"])


def _every_pair(names, edges):
    pairs = [(source, target, (source, target) in edges) for source in names for target in names if source != target]
    return pl.DataFrame(pairs, schema=["source", "target", "is_true"], orient="row")


def datasets(shared):
    """Each set's entry in a study, and its true edges. The cell lines are scored in their own way."""
    data, sets = shared / "data", {}
    for number in (1, 2, 3):
        files = {
            role: shared / f"studies/dream4/net{number}/{role}.csv"
            for role in ("measurements", "samples", "treatments")
        }
        sets[f"DREAM4 {number}"] = (
            files | {"measurements": {"path": files["measurements"], "scale": "linear"}},
            _gold(shared, number),
        )
    graph = np.genfromtxt(data / "hpn_dream/TrueGraph.csv", delimiter=",")
    names = [f"AB{number}" for number in range(1, 21)]
    truth = _every_pair(names, {(names[source], names[target]) for source, target in np.argwhere(graph == 1)})
    sets["HPN"] = {"measurements": {"path": data / "hpn_dream/MD_insilico.csv", "scale": "linear"}}, truth
    ignored = [f"DV:{name}" for name in UNSCORED_ANTIBODIES]
    for line in CELL_LINES:
        path = data / f"hpn_dream/{line}/MD-{line}_main.csv"
        present = [name for name in ignored if name in path.read_text()]
        sets[line] = {"measurements": {"path": path, "scale": "linear", "ignore_columns": present}}, None
    cells = pl.read_csv(data / "sachs/sachs_cells.tsv", separator="\t").with_columns(
        sample=pl.format("c{}", pl.int_range(pl.len()))
    )
    signals, cues = cells.columns[:11], cells.columns[11:-1]
    given = (
        cells.unpivot(cues, index="sample", variable_name="agent").filter(value=1).select("agent", condition="sample")
    )
    truth = _every_pair(signals, set(pl.read_csv(data / "sachs/consensus_edges.tsv", separator="\t").rows()))
    sets["Sachs"] = (
        {"measurements": {"frame": cells.select("sample", *signals), "scale": "ln"}, "treatments": given},
        truth,
    )
    return sets


def truth_accuracy(edges, truth):
    scored = truth.join(edges, ["source", "target"], how="left").fill_null(0)
    return ranking_accuracy(scored["confidence"].to_numpy(), scored["is_true"].cast(bool).to_numpy())


def hpn_prior(shared, line, shuffle=None):
    """With a seed to `shuffle` by, the antibodies swap their names."""
    prior = pl.read_csv(shared / f"data/hpn_dream/{line}/prior.csv")
    names = sorted({*prior["source"], *prior["target"]})
    others = names if shuffle is None else np.random.default_rng(shuffle).permutation(names).tolist()
    return prior.with_columns(pl.col("source", "target").replace(names, others))


def descendants_auroc(edges, shared, line):
    """Rank antibodies by the weakest edge on their strongest path from mTOR; the mean AUROC over the stimuli."""
    responded = pl.read_csv(shared / f"data/hpn_dream/{line}/mtor_descendants.csv", null_values="NaN")
    responded = responded.filter(~pl.col("antibody").is_in(UNSCORED_ANTIBODIES))
    index = {name: place for place, name in enumerate(responded["antibody"])}
    widest = np.zeros((len(index), len(index)))
    for source, target, confidence in edges.filter(
        pl.col("source").is_in(list(index)), pl.col("target").is_in(list(index))
    ).rows():
        widest[index[source], index[target]] = confidence
    for via in range(len(index)):
        widest = np.maximum(widest, np.minimum(widest[:, [via]], widest[[via]]))
    reach = widest[index["mTOR_pS2448"]]
    return np.mean(
        [
            ranking_accuracy(reach[each.is_not_null()], each.drop_nulls().to_numpy() == 1)[0]
            for each in responded.drop("antibody")
        ]
    )


def dream4(shared, number):
    series = np.loadtxt(shared / f"data/dream4/size100/insilico_size100_{number}_timeseries.tsv", skiprows=1).reshape(
        10, 21, 101
    )
    times, truth = series[0, :, 0], np.zeros((100, 100), dtype=bool)
    for source, target, _ in _gold(shared, number).filter(is_true=1).rows():
        truth[int(source[1:]) - 1, int(target[1:]) - 1] = True
    return time_series(series[:, :, 1:].transpose(2, 0, 1), times, np.eye(10)[:, :, None] * (times < 500)), truth


def with_loading(experiment, sd, seed):
    """Square roots of the values, after a log-normal factor for each sample."""
    factors = np.random.default_rng(seed).lognormal(0, sd, experiment.values.shape[1])
    return experiment.with_values(np.sqrt(experiment.values * factors))
