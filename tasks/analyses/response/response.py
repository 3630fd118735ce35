"""`kind: response`."""

from typing import Any

import numpy as np
import polars as pl

from phosflow.models.response.candidates import find_candidates
from phosflow.models.response.cross_validation import Method, ResponseFit, fit_response, unnested_q2
from phosflow.models.response.folds import Structure
from phosflow.models.response.regressions import BestSingle, LeastSquares, Penalised
from phosflow.models.response.stepwise import Stepwise
from phosflow.schemas.analyses.response.response import (
    RESPONSE_CANDIDATES,
    RESPONSE_FITS,
    RESPONSE_PREDICTIONS,
    RESPONSE_PREDICTORS,
    RESPONSE_TUNING,
    Response,
)
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.tasks.analyses.response.single_predictors import add_single_predictors
from phosflow.tasks.core.arrays import codes
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.design import drug_clusters
from phosflow.tasks.prepare.panel import read_panel, replicate_means
from phosflow.tasks.prepare.phenotype import by_individual, viability_scale, with_phenotype
from phosflow.tasks.prepare.wide_panel import WidePanel, widen

L1_RATIOS = {"lasso": 1.0, "elastic_net": 0.5, "ridge": 0.01}
SELECTING = ("pls_vip", "lasso", "elastic_net")


def _panel(parameters: Response, inputs: Inputs, results: Results) -> WidePanel:
    measured = by_individual(parameters, inputs, read_panel(parameters, inputs, results), results)
    rows, values = replicate_means(parameters, measured, results)
    rows = with_phenotype(parameters, inputs, measured, rows, results)
    is_known = rows["phenotype"].is_not_null()
    unknown = rows["series"].filter(~is_known).unique(maintain_order=True)
    results.note_each(f"conditions without {parameters.phenotype}, left out", unknown)
    is_predictor = measured.features != parameters.phenotype
    values = values[np.ix_(is_predictor.to_numpy(), is_known.to_numpy())]
    return widen(parameters, measured.features.filter(is_predictor), rows.filter(is_known), values, results)


def run(parameters: Response, inputs: Inputs) -> Results:
    results = Results()
    panel = _panel(parameters, inputs, results)
    # A mean is taken inside each fold. Zero is known beforehand.
    x, y = panel.values if parameters.missing == "mean" else panel.filled, panel.units["phenotype"].to_numpy()
    past_cap = max(len(x) - parameters.max_predictors, 0)
    results.note(
        "columns least correlated with the phenotype, left out within each fit (see `max_predictors`)", past_cap
    )

    stepwise = Stepwise(tuple(set(parameters.components)), parameters.n_kept)
    methods: dict[str, Method] = {"pls_vip": stepwise, "ols": LeastSquares(), "single": BestSingle()}
    methods |= {name: Penalised(l1_ratio, parameters.penalties) for name, l1_ratio in L1_RATIOS.items()}
    structure = Structure(codes(panel.units, "stratum"), drug_clusters(panel.units, inputs, results))
    if n_strata := structure.strata.max():
        results.note("cell lines or batches that were each centred on their own mean", n_strata + 1)
    options: dict[str, Any] = {
        "structure": structure,
        "n_folds": parameters.folds,
        "max_predictors": parameters.max_predictors,
        "seed": parameters.seed,
    }
    fits = {
        name: fit_response(x, y, methods[name], permutations=parameters.permutations * (name == "pls_vip"), **options)
        for name in dict.fromkeys(parameters.methods)
    }

    kept = [fits[name].coefficients != 0 for name in SELECTING if name in fits]
    columns = panel.columns.with_columns(is_shared=np.all(kept, axis=0) if len(kept) > 1 else None)
    units = panel.units.select(
        "cell_line", "condition", fold=structure.folds(parameters.folds, parameters.seed) + 1, observed=y
    )
    scale = viability_scale(parameters, inputs) if parameters.phenotype == "viability" else None
    for name, fit in fits.items():
        row = {"phenotype": parameters.phenotype, "scale": scale} | _add_fit(name, fit, columns, units, results)
        if name == "pls_vip":
            row |= _judged(fit, parameters, columns, results) | {"q2_unnested": unnested_q2(x, y, stepwise, **options)}
            if row["is_predictive"]:
                features = codes(panel.columns, "feature")
                found = find_candidates(x, y, features, fit, structure, parameters.max_predictors, parameters.seed)
                rows = panel.columns[found.column].drop("name").hstack(pl.DataFrame(vars(found)).drop("column"))
                results.add(RESPONSE_CANDIDATES, rows.with_columns(pl.col("direction").replace(0, None)))
        results.add(RESPONSE_FITS, [row])
    add_single_predictors(panel.columns, panel.values, panel.units, results)
    return results


def _add_fit(
    name: str, fit: ResponseFit, columns: pl.DataFrame, units: pl.DataFrame, results: Results
) -> dict[str, Any]:
    """Store a method's predictors, predictions and tuning, and return its row of `response_fits`."""
    method = pl.lit(name)
    predictors = columns.drop("name").with_columns(method=method, coefficient=fit.coefficients, vip=fit.vip)
    predictors = predictors.filter(pl.col("coefficient") != 0)
    results.add(RESPONSE_PREDICTORS, predictors)
    results.add(RESPONSE_PREDICTIONS, units.with_columns(method=method, fitted=fit.fitted, predicted=fit.predicted))
    if fit.settings:
        surface = pl.DataFrame(fit.settings).with_columns(
            method=method,
            n_predictors=fit.n_nonzero,
            tuning_q2=fit.tuning_q2,
            is_chosen=pl.int_range(pl.len()) == fit.chosen,
        )
        # Few predictors cap the components, which makes some settings the same.
        results.add(RESPONSE_TUNING, surface.unique(list(fit.settings), keep="first", maintain_order=True))
    chosen = {setting: values[fit.chosen].item() for setting, values in fit.settings.items()}
    sizes = {"n_conditions": units.height, "n_predictors": predictors.height}
    return {"method": name, "r2": fit.r2, "q2": fit.q2} | sizes | chosen


def _judged(fit: ResponseFit, parameters: Response, columns: pl.DataFrame, results: Results) -> dict[str, Any]:
    """Store PLS-VIP's predictors as edges, which are selected only if it beats chance."""
    is_predictive = fit.q2 > 0 and fit.p <= parameters.alpha
    if not is_predictive:
        results.note(
            f"PLS-VIP predicts {parameters.phenotype} no better than chance (Q2 {fit.q2:.2f}, p {fit.p:.2g}), "
            "so its predictors mean nothing"
        )
    edges = pl.DataFrame(
        {
            "source": columns["name"],
            "target": parameters.phenotype,
            "confidence": fit.vip,
            "sign": np.sign(fit.coefficients),
            "is_selected": is_predictive,
            "source_type": "feature",
            "target_type": "phenotype",
            "coefficient": fit.coefficients,
            "target_q2": fit.q2,
        }
    )
    results.add(EDGE_CONFIDENCES, edges.drop_nans("confidence"))
    return {"p": fit.p, "is_predictive": is_predictive}
