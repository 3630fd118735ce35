"""Models of one response, judged by nested cross-validation.

    R2 = 1 - sum (y - fit)^2 / TSS,   Q2 = 1 - sum (y_i - prediction made without row i)^2 / TSS

with TSS about the mean of all y, or of each stratum: see `Structure`. A method offers candidates (numbers of
predictors, penalties). For each outer fold, the filling of gaps, the scaling, the selection of predictors and the
choice among the candidates see only the other rows. Ciaccio et al. 2015 (Integr. Biol. 7:776) select on all rows and
then cross-validate, which gives pure noise a high Q2; `unnested_q2` is that figure.

Predictors `x` are (predictors, rows), and may hold NaN.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from phosflow.models.core.arrays import Bools, Floats, Ints
from phosflow.models.core.errors import ModelError
from phosflow.models.core.parallel import kernel, map_blocks, slices
from phosflow.models.core.scaling import z_scores
from phosflow.models.response.folds import Structure
from phosflow.models.response.stepwise import Stepwise, fit_subset

MIN_ROWS = 6
INNER_FOLDS = 5
RESPONSES_PER_BLOCK = 50
Predictor = Callable[[Floats, Bools], tuple[Floats, Floats]]


class Method(Protocol):
    """`z` (predictors, rows) and `y` are z-scores. Candidates go from the smallest model to the largest."""

    def settings(self, n_predictors: int) -> dict[str, Floats]:
        """What sets each candidate apart. Empty where there is only one."""

    def path(self, z: Floats, y: Floats) -> Floats:
        """Coefficients: (candidates, predictors)."""

    def predictions(
        self, z: Floats, responses: Floats, kept: Ints, test: Floats, chosen: Ints | None = None
    ) -> Iterator[Floats]:
        """(candidates, test rows) for each response, from its row of `kept` predictors; or its `chosen` one alone."""


@dataclass(frozen=True)
class ResponseFit:
    coefficients: Floats
    """(predictors,), on z-scores; 0 for those left out."""
    vip: Floats
    """(predictors,); NaN unless PLS kept the predictor."""
    fitted: Floats
    predicted: Floats
    """(rows,), each by a model that was selected, tuned and fitted without the row's fold."""
    r2: float
    q2: float
    p: float
    """The share of permuted responses, and the real one, with as high a nested Q2. NaN without permutations."""
    settings: dict[str, Floats]
    tuning_q2: Floats
    """(candidates,). Its maximum picks the model, and is therefore an optimistic measure of that model."""
    n_nonzero: Ints
    """(candidates,), when fitted on all rows."""
    chosen: int


def scaled(x: Floats, is_training: Bools, structure: Structure) -> Floats:
    """Z-scores of all rows, within their strata, by the training rows alone. A gap takes their mean."""
    z = np.empty(x.shape)
    _scale(np.ascontiguousarray(x, np.float64), is_training, structure.strata, structure.behind_offsets(is_training), z)
    return z


@kernel(fastmath={"reassoc"})
def _scale(x: Floats, is_training: Bools, strata: Ints, is_counted: Bools, z: Floats) -> None:
    """Turn rows into z-scores, so that the training rows have the mean 0 within each stratum and overall."""
    n, n_strata = x.shape[1], strata.max() + 1
    means, counts = np.zeros(n_strata), np.zeros(n_strata)
    for row in range(len(x)):
        means[:] = counts[:] = 0.0
        for i in range(n):
            if is_counted[i] and not np.isnan(x[row, i]):
                means[strata[i]] += x[row, i]
                counts[strata[i]] += 1
        means /= counts
        squares, n_training = 0.0, 0
        for i in range(n):
            centred = x[row, i] - means[strata[i]]
            # What rounding leaves of a constant must not be scaled up into a predictor.
            z[row, i] = centred if abs(centred) > 1e-12 * abs(x[row, i]) else 0.0
            squares += z[row, i] * z[row, i] * is_training[i]
            n_training += is_training[i]
        scale = np.sqrt((n_training - 1) / squares) if squares > 0 else 0.0
        for i in range(n):
            z[row, i] *= scale


def _screened(z: Floats, responses: Floats, max_predictors: int) -> Ints:
    """(responses, predictors): those most correlated with each, where there are too many."""
    if len(z) <= max_predictors:
        return np.tile(np.arange(len(z)), (len(responses), 1))
    return np.sort(np.argpartition(-np.abs(responses @ z.T), max_predictors)[:, :max_predictors])


class _Split:
    """Training rows and test rows, scaled by the former."""

    def __init__(self, x: Floats, is_test: Bools, structure: Structure, max_predictors: int) -> None:
        self.is_test, self.structure, self.max_predictors = is_test, structure, max_predictors
        z = scaled(x, ~is_test, structure)
        self.training, self.test = z.compress(~is_test, axis=1), z.compress(is_test, axis=1)

    def predict(self, method: Method, responses: Floats, chosen: Ints | None = None) -> Iterator[Floats]:
        """For each response, (candidates, test rows) predictions that are made from the training rows."""
        offsets = self.structure.offsets(responses, ~self.is_test)
        known = (responses - offsets)[:, ~self.is_test]
        targets = z_scores(known)
        kept = _screened(self.training, targets, self.max_predictors)
        each = method.predictions(self.training, targets, kept, self.test, chosen)
        for predicted, deviation, offset in zip(each, known.std(axis=1, ddof=1), offsets[:, self.is_test], strict=True):
            yield predicted * deviation + offset


def _best(errors: Floats) -> Ints:
    """The first candidate that has the least error, to rounding: ties go to the smaller model."""
    return np.asarray((errors <= errors.min(axis=-1, keepdims=True) * (1 + 1e-9)).argmax(axis=-1))


def _total_squares(responses: Floats, structure: Structure, folds: Ints | None = None) -> Floats:
    """(responses,) about the mean. With strata and folds, what the strata's own means would leave unpredicted."""
    offsets = structure.offsets(responses, np.ones(responses.shape[1], bool))
    if folds is not None and np.ptp(structure.strata):
        for is_test in folds == np.unique(folds)[:, None]:
            offsets[:, is_test] = structure.offsets(responses, ~is_test)[:, is_test]
    return np.asarray(((responses - offsets) ** 2).sum(axis=1))


def _q2(y: Floats, predicted: Floats, total: Floats) -> Floats:
    return np.asarray(1 - ((y - predicted) ** 2).sum(axis=-1) / total)


def _predict_fold(
    method: Method, x: Floats, structure: Structure, max_predictors: int, seed: int, responses: Floats, is_test: Bools
) -> tuple[Floats, Floats]:
    """Of the test rows: each response's prediction, tuned on the other rows, and every candidate's of the first."""
    outer = _Split(x, is_test, structure, max_predictors)
    [every] = outer.predict(method, responses[:1])
    errors = np.zeros((len(responses), len(every)))
    if len(every) > 1:
        inner_x, inner_y, rest = x.compress(~is_test, axis=1), responses[:, ~is_test], structure.only(~is_test)
        inner = rest.folds(INNER_FOLDS, seed)
        for is_out in inner == np.unique(inner)[:, None]:
            for row, missed in enumerate(_Split(inner_x, is_out, rest, max_predictors).predict(method, inner_y)):
                missed -= inner_y[row, is_out]
                errors[row] += np.einsum("ct,ct->c", missed, missed)
    chosen = _best(errors)
    others = outer.predict(method, responses[1:], chosen[1:]) if len(responses) > 1 else ()
    return np.vstack([every[chosen[0]], *others]), every


def _n_reaching(q2: float, predict: Predictor, responses: Floats, totals: Floats, tests: list[Bools]) -> int:
    """How many of the responses have a nested Q2 of `q2` or more.

    Errors only add up from fold to fold, so a response is dropped as soon as it has more than that Q2 allows.
    """

    def squared_errors(block: tuple[Ints, Bools]) -> Floats:
        some, is_test = responses[block[0]], block[1]
        return np.asarray(((predict(some, is_test)[0] - some[:, is_test]) ** 2).sum(axis=1))

    allowed = (1 - q2 + 1e-12) * totals
    # A shuffled response lasts for about the share 1 - Q2 of the folds. A round takes half of that.
    for folds in slices(len(tests), max(round(len(tests) * (1 - q2) / 2), 1)):
        left = np.flatnonzero(allowed >= 0)
        blocks = [(left[some], is_test) for some in slices(len(left), RESPONSES_PER_BLOCK) for is_test in tests[folds]]
        for (some, _), errors in zip(blocks, map_blocks(squared_errors, blocks, "Permuting"), strict=True):
            allowed[some] -= errors
    return int((allowed >= 0).sum())


def on_all_rows(x: Floats, y: Floats, structure: Structure, max_predictors: int) -> tuple[Floats, Floats, Ints]:
    z, [response] = (scaled(each, np.ones(len(y), bool), structure) for each in (x, y[None]))
    [kept] = _screened(z, response[None], max_predictors)
    return z[kept], response, kept


def fit_response(
    x: Floats,
    y: Floats,
    method: Method,
    *,
    structure: Structure | None = None,
    n_folds: int = 10,
    permutations: int = 0,
    max_predictors: int = 500,
    seed: int = 0,
) -> ResponseFit:
    """Fit y on x, and judge the whole procedure on rows that it never saw.

    Past `max_predictors`, each fit starts from that many: those most correlated with y in its own training rows.
    """
    if len(y) < MIN_ROWS:
        raise ModelError(f"A response model needs at least {MIN_ROWS} conditions, and there are {len(y)}.")
    if not np.isfinite(y).all() or np.isinf(x).any():
        raise ModelError("The response must be finite, and the predictors finite or missing.")
    structure = structure or Structure.plain(len(y))
    [offsets] = structure.offsets(y[None], np.ones(len(y), bool))
    if np.ptp(y - offsets) <= 1e-12 * np.abs(y).max():
        where = "within each cell line and batch" if np.ptp(structure.strata) else "in every condition"
        raise ModelError(f"The response is the same {where}, so there is nothing to predict.")
    y, folds = y.astype(float), structure.folds(n_folds, seed)
    tests = list(folds == np.unique(folds)[:, None])
    predict = partial(_predict_fold, method, x, structure, max_predictors, seed)
    done, order = (
        map_blocks(partial(predict, y[None]), tests, "Cross-validating"),
        folds.argsort(kind="stable").argsort(),
    )
    [predicted], by_candidate = (np.hstack(each)[:, order] for each in zip(*done, strict=True))
    [total] = _total_squares(y[None], structure, folds)
    q2, tuning_q2 = float(_q2(y, predicted, total)), _q2(y, by_candidate, total)
    shuffled = y[structure.permutations(permutations, np.random.default_rng([seed, 1]))]
    n_as_good = _n_reaching(q2, predict, shuffled, _total_squares(shuffled, structure, folds), tests)

    z, response, kept = on_all_rows(x, y, structure, max_predictors)
    chosen, settings = int(_best(1 - tuning_q2)), method.settings(len(z))
    coefficients, vip = np.zeros(len(x)), np.full(len(x), np.nan)
    path = method.path(z, response)
    coefficients[kept] = path[chosen]
    if isinstance(method, Stepwise):
        rows = np.flatnonzero(coefficients[kept])
        vip[kept[rows]] = fit_subset(z, response, rows, int(settings["components"][chosen]))[0]
    fitted = coefficients[kept] @ z * (y - offsets).std(ddof=1) + offsets
    return ResponseFit(
        coefficients=coefficients,
        vip=vip,
        fitted=fitted,
        predicted=predicted,
        r2=float(_q2(y, fitted, _total_squares(y[None], structure)[0])),
        q2=q2,
        p=(n_as_good + 1) / (permutations + 1) if permutations else np.nan,
        settings=settings,
        tuning_q2=tuning_q2,
        n_nonzero=np.count_nonzero(path, axis=1),
        chosen=chosen,
    )


def unnested_q2(
    x: Floats,
    y: Floats,
    method: Stepwise,
    *,
    structure: Structure | None = None,
    n_folds: int = 10,
    max_predictors: int = 500,
    seed: int = 0,
) -> float:
    """The paper's Q2: eliminate on all rows, cross-validate each set of survivors, and take the highest."""
    structure = structure or Structure.plain(len(y))
    z, response, kept = on_all_rows(x, y, structure, max_predictors)
    survivors = [np.flatnonzero(coefficients) for coefficients in method.path(z, response)]
    components = method.settings(len(z))["components"]
    folds, predicted = structure.folds(n_folds, seed), np.empty((len(survivors), len(y)))
    for is_test in folds == np.unique(folds)[:, None]:
        z, [mean] = scaled(x[kept], ~is_test, structure), structure.offsets(y[None], ~is_test)
        training, test, centred = np.ascontiguousarray(z[:, ~is_test]), z[:, is_test], (y - mean)[~is_test]
        for candidate, rows in enumerate(survivors):
            coefficients = fit_subset(training, centred, rows, int(components[candidate]))[1]
            predicted[candidate, is_test] = coefficients @ test[rows] + mean[is_test]
    return float(_q2(y, predicted, _total_squares(y[None], structure, folds)[0]).max())
