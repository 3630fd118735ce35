"""Fit the weights that turn evidence into edge probabilities, and write them to models/networks/fitted.py.

bench_accuracy.py judges them on other experiments.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

from phosflow.models.networks import fitted
from phosflow.models.networks.evidence import gather_evidence
from phosflow.models.networks.probability import Classifier

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.training_networks import SIMULATORS, training_case

CASES = {
    "switches": 420,
    "genes": 240,
    "kinases": 480,
    "cascades": 400,
    "linear": 180,
    "unlinked": 140,
    "slow_switches": 130,
    "screens": 300,
}
WEAK_PAIRS, HIDDEN, PASSES = 120, (48, 16), 40
HEADER = '''"""The fitted numbers behind edge probabilities, as written by benchmarks/train_edge_model.py.

There is one text for time courses, and one for data with no time axis. Its first table has the lowest, highest and mean
value of each measure in training, and its deviation. Each further table is a layer, with a row for each input and a
column for each output. The last columns are: not linked, forward, backward, both.
"""
'''


def examples(simulator, seed):
    """Measures, classes and weights of an experiment's pairs: a sample that favours those with some evidence."""
    experiment, links = training_case(simulator, seed)
    evidence, generator = gather_evidence(experiment, seed), np.random.default_rng(seed)
    measures, targets = evidence.measures(), np.arange(len(evidence.sources))[:, None]
    square = np.pad(links, ((0, 0), (0, len(experiment.cues))))
    classes = (square[evidence.sources, targets] + 2 * square[targets, evidence.sources]).ravel()
    names = [name + way for name in ("direct", "lag_of_hub", "middle", "end") for way in ("", "_back")]
    is_strong = (np.max([measures[name] for name in names if name in measures], axis=0) > 8).ravel() | (classes > 0)
    chance = np.where(is_strong, min(1, 400 / max(is_strong.sum(), 1)), min(1, WEAK_PAIRS / max((~is_strong).sum(), 1)))
    is_kept = generator.random(len(classes)) < chance
    rows = np.stack([each.ravel()[is_kept] for each in measures.values()], axis=1)
    # A large experiment counts for more than a small one, but not in proportion.
    weights = 1 / chance[is_kept] / np.sqrt(len(targets) / 30)
    return {
        "names": tuple(measures),
        "has_time": experiment.has_time,
        "rows": rows,
        "classes": classes[is_kept],
        "weights": weights,
    }


def fit(cases):
    """A classifier for experiments that all have a time axis, or that all lack one."""
    rows, classes, weights = (np.concatenate([each[name] for each in cases]) for name in ("rows", "classes", "weights"))
    scales = np.array([rows.min(axis=0), rows.max(axis=0), rows.mean(axis=0), rows.std(axis=0) + 0.01]).round(3)
    scaled = ((rows - scales[2]) / scales[3]).astype(np.float32)
    network = MLPClassifier(
        HIDDEN, alpha=0.005, batch_size=512, learning_rate_init=0.002, random_state=np.random.RandomState(0)
    )
    # The mean of the weights over the later passes is steadier than the last of them.
    passes = []
    for _ in range(PASSES):
        network.partial_fit(scaled, classes, sample_weight=weights / weights.mean(), classes=range(4))
        passes.append([np.vstack(each) for each in zip(network.coefs_, network.intercepts_, strict=True)])
    layers = (np.mean(each, axis=0, dtype=float).round(3) for each in zip(*passes[PASSES // 2 :], strict=True))
    return Classifier(cases[0]["names"], scales, tuple(layers))


def fit_both(cases):
    return {has_time: fit([each for each in cases if each["has_time"] == has_time]) for has_time in (True, False)}


def as_text(classifier):
    tables, names = [classifier.scales.T, *classifier.layers], [classifier.names, [*classifier.names, "bias"]]
    names += [[*(f"unit_{unit}" for unit in range(len(layer) - 1)), "bias"] for layer in classifier.layers[1:]]
    return "\n\n".join(
        "\n".join(
            f"{name:22}" + "".join(f" {value + 0:6.3f}" for value in row) for name, row in zip(*each, strict=True)
        )
        for each in zip(names, tables, strict=True)
    )


def write(classifiers):
    texts = (
        f'{name} = """\n{as_text(classifiers[key])}\n"""\n' for name, key in (("IN_TIME", True), ("AT_ONCE", False))
    )
    Path(fitted.__file__).write_text("\n".join([HEADER, *texts]))


if __name__ == "__main__":
    write(fit_both([examples(each, seed) for each in SIMULATORS for seed in range(CASES[each.__name__])]))
