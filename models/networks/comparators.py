"""The methods that DIONESUS was compared with, at their usual settings.

Those that give no sign of their own take that of the rank correlation.
"""

import warnings

import numpy as np

from phosflow.models.core.arrays import Floats, Ints
from phosflow.models.core.scaling import ranks, unit_rows, z_scores
from phosflow.models.networks.observations import Observations, Scores, best_columns, score_each_target

TIGRESS_ROUNDS = 100
TIGRESS_STEPS = 5
BOOTSTRAPS = 10
BINS = 10
SHORTLIST = 30


def spearman(experiment: Observations, most: int | None) -> Scores:
    """The absolute rank correlation."""
    unit = unit_rows(ranks(experiment.variables))

    def score(target: int, others: Ints) -> tuple[Floats, Floats]:
        correlation = (unit @ unit[target])[others]
        return np.abs(correlation), np.sign(correlation)

    return score_each_target(experiment, score, most, "Spearman")


def genie3(experiment: Observations, most: int | None, trees: int, seed: int) -> Scores:
    """The variance that a predictor's splits remove in a random forest (Huynh-Thu et al. 2010)."""
    z, unit = z_scores(experiment.variables), unit_rows(ranks(experiment.variables))

    def score(target: int, others: Ints) -> tuple[Floats, Floats]:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(trees, max_features="sqrt", random_state=(seed + target) % 2**32)
        forest.fit(z[others].T, z[target])
        removed = [each.tree_.compute_feature_importances(normalize=False) for each in forest.estimators_]
        return np.maximum(np.mean(removed, axis=0), 0), np.sign(unit[others] @ unit[target])

    return score_each_target(experiment, score, most, "GENIE3")


def tigress(experiment: Observations, most: int | None, seed: int) -> Scores:
    """How early a predictor enters LARS, over random halves and weights (Haury et al. 2012)."""
    z, unit = z_scores(experiment.variables), unit_rows(ranks(experiment.variables))

    def score(target: int, others: Ints) -> tuple[Floats, Floats]:
        from sklearn.linear_model import lars_path

        generator, area = np.random.default_rng([seed, target]), np.zeros(len(others))
        for _ in range(TIGRESS_ROUNDS):
            weighted = z[others].T * generator.uniform(0.2, 1, len(others))
            for half in np.array_split(generator.permutation(z.shape[1]), 2):
                x, y = weighted[half], z[target, half]
                entered = lars_path(x - x.mean(axis=0), y - y.mean(), max_iter=TIGRESS_STEPS, return_path=False)[1]
                area[entered] += TIGRESS_STEPS - np.arange(len(entered))
        return area / (2 * TIGRESS_ROUNDS * TIGRESS_STEPS), np.sign(unit[others] @ unit[target])

    with warnings.catch_warnings(action="ignore"):
        return score_each_target(experiment, score, most, "TIGRESS")


def _mutual_information(outputs: Floats, predictors: Floats) -> Floats:
    """(outputs, predictors), on bins of equal counts."""
    n = outputs.shape[1]
    rows, columns = ((ranks(each) * BINS // n).astype(np.int64) for each in (outputs, predictors))
    offsets, information = np.arange(len(columns))[:, None] * BINS**2, []
    for row in rows:
        joint = np.bincount((offsets + columns * BINS + row).ravel(), minlength=len(columns) * BINS**2) / n
        joint = joint.reshape(-1, BINS, BINS)
        apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
        information.append((joint * np.log(np.maximum(joint, 1e-300) / np.maximum(apart, 1e-300))).sum(axis=(1, 2)))
    return np.array(information)


def _context_likelihood(information: Floats) -> Floats:
    """CLR: each value as a z-score in its row and in its column, with a feature and itself left out."""
    is_own = np.eye(len(information), information.shape[1]) > 0
    masked, squares = np.ma.array(information, mask=is_own), np.zeros(information.shape)
    for axis in (0, 1):
        z = (masked - masked.mean(axis=axis, keepdims=True)) / masked.std(axis=axis, keepdims=True)
        squares += np.maximum(z.filled(0), 0) ** 2
    return np.sqrt(squares)


def inferelator(experiment: Observations, most: int | None, seed: int) -> Scores:
    """An elastic net on a shortlist by CLR (Greenfield et al. 2010). The time constant is twice the median step."""
    outputs, predictors = experiment.values, experiment.variables
    if experiment.has_time:
        steps = experiment.steps
        earlier, later = outputs[:, steps.before], outputs[:, steps.after]
        outputs = earlier + 2 * np.median(steps.minutes) * (later - earlier) / steps.minutes
        predictors = np.vstack([earlier, steps.cues])
    outputs, predictors, n = z_scores(outputs), z_scores(predictors), outputs.shape[1]
    context = _context_likelihood(_mutual_information(outputs, predictors))

    def score(target: int, others: Ints) -> tuple[Floats, Floats]:
        from sklearn.linear_model import ElasticNet, ElasticNetCV

        generator, y = np.random.default_rng([seed, target]), outputs[target]
        listed = np.argsort(-context[target, others], kind="stable")[:SHORTLIST]
        # Across time a feature's own level is a predictor too, though no edge.
        x = predictors[[*others[listed], *[target] * experiment.has_time]].T
        penalty = ElasticNetCV(l1_ratio=0.5, alphas=15, eps=0.02, cv=min(5, n)).fit(x, y).alpha_
        share, effect = np.zeros((2, len(others)))
        for rows in generator.integers(n, size=(BOOTSTRAPS, n)):
            fit = ElasticNet(penalty, l1_ratio=0.5).fit(x[rows], y[rows])
            per_weight = max(fit.score(x[rows], y[rows]), 0) / max(np.abs(fit.coef_).sum(), 1e-12)
            share[listed] += np.abs(fit.coef_[: len(listed)]) * per_weight
            effect[listed] += fit.coef_[: len(listed)]
        return share, np.sign(np.where(effect, effect, predictors[others] @ y))

    with warnings.catch_warnings(action="ignore"):
        found = score_each_target(experiment, score, None, "Inferelator")
    both = np.array([found.confidence.ravel(), np.take_along_axis(context, found.sources, axis=1).ravel()])
    confidence = ((ranks(both) + 1).mean(axis=0) / both.shape[1] * both.any(axis=0)).reshape(found.sources.shape)
    kept = best_columns(confidence, most or confidence.shape[1])
    sources, confidence, sign = (
        np.take_along_axis(np.asarray(each), kept, axis=1) for each in (found.sources, confidence, found.sign)
    )
    return Scores(sources, confidence, sign)
