"""A fit as a PEtab problem, with the best fit as its nominal values."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from phosflow.models.dynamics.fitting.problem import FitProblem, Parameter, Prior, new_id, problem_from
from phosflow.schemas.analyses.dynamics.fit import FIT_PROBLEMS
from phosflow.schemas.errors import PhosflowError
from phosflow.tasks.core.files import write_whole

Rows = list[dict[str, Any]]


def _prior(prior: Prior | None, kind: str, numbers: str, version: int) -> dict[str, str]:
    if prior is None:
        return {}
    name = prior.family
    if version == 1:
        first, *rest = ["parameterScale"] * prior.is_scaled + name.split("-")
        name = first + "".join(each.title() for each in rest)
    return {kind: name, numbers: ";".join(map(repr, prior.parameters))}


def _parameter(each: Parameter, version: int) -> dict[str, Any]:
    row = {"parameterId": each.id, "parameterScale": each.scale, "lowerBound": None, "upperBound": None}
    bounds = {"lowerBound": each.low, "upperBound": each.high} if each.is_estimated else {}
    whole: dict[str, Any] = {**row, **bounds, "nominalValue": each.nominal, "estimate": int(each.is_estimated)}
    if version == 1:
        whole |= _prior(each.start_prior, "initializationPriorType", "initializationPriorParameters", 1)
        return whole | _prior(each.prior, "objectivePriorType", "objectivePriorParameters", 1)
    del whole["parameterScale"]
    return (
        whole
        | {"estimate": str(each.is_estimated).lower()}
        | _prior(each.prior, "priorDistribution", "priorParameters", 2)
    )


def _design(problem: FitProblem) -> tuple[Rows, Rows, dict[str, dict[str, str]]]:
    """The conditions, the experiments, and the cells by which a measurement names each experiment."""
    taken = {each.id for each in problem.parameters} | {each.id for each in problem.observables}
    conditions: Rows = []
    experiments: Rows = []
    cells: dict[str, dict[str, str]] = {}
    resting: dict[object, str] = {}
    for protocol in problem.experiments:
        key = new_id(f"experiment_{protocol.id}", taken)
        cells[protocol.id] = {"experimentId": key} if problem.version == 2 else {}
        for period in protocol.periods:
            is_rest = period.start == -math.inf
            if not (name := resting.get(period)):
                name = new_id("rest" if is_rest else f"condition_{protocol.id}", taken)
                resting |= {period: name} if is_rest else {}
                long = [{"conditionId": name, "targetId": target, "targetValue": to} for target, to in period.changes]
                conditions += long if problem.version == 2 else [{"conditionId": name, **dict(period.changes)}]
            if problem.version == 1:
                cells[protocol.id]["preequilibrationConditionId" if is_rest else "simulationConditionId"] = name
            else:
                experiments.append(
                    {"experimentId": key, "time": period.start, "conditionId": name if period.changes else None}
                )
    return conditions, experiments, cells


def _tables(problem: FitProblem) -> dict[str, Rows]:
    conditions, experiments, cells = _design(problem)
    observables = []
    for each in problem.observables:
        row = {"observableId": each.id, "observableFormula": each.formula, "noiseFormula": each.noise}
        if problem.version == 1:
            row |= {"observableTransformation": each.transformation, "noiseDistribution": each.distribution}
        else:
            row["noiseDistribution"] = f"{each.transformation}-{each.distribution}".removeprefix("lin-")
            row["observablePlaceholders"] = ";".join(each.placeholders)
            row["noisePlaceholders"] = ";".join(each.noise_placeholders)
        observables.append(row)
    measurements = [
        {"observableId": row.observable, **cells[row.experiment], "time": row.time, "measurement": row.value}
        | {"observableParameters": ";".join(row.fillers), "noiseParameters": ";".join(row.noise_fillers)}
        for row in problem.measurements
    ]
    parameters = [_parameter(each, problem.version) for each in problem.parameters]
    tables = {"parameter": parameters, "observable": observables, "measurement": measurements}
    return {
        name: rows for name, rows in (tables | {"condition": conditions, "experiment": experiments}).items() if rows
    }


def write_petab(tables: dict[str, pl.DataFrame], output: Path) -> list[Path]:
    """`output` is a folder, or the YAML file in one. Only ids and numbers are written, never a user's own text."""
    if FIT_PROBLEMS.name not in tables or tables[FIT_PROBLEMS.name].height != 1:
        raise PhosflowError("Only a fit can be written as PEtab. Name an analysis of the kind `fit`.")
    problem = problem_from(tables[FIT_PROBLEMS.name]["problem"].item())
    index = output if output.suffix.lower() in (".yaml", ".yml") else output / "problem.yaml"
    model, listed = f"{index.stem}_model.xml", {}
    files = {model: problem.sbml}
    for name, rows in _tables(problem).items():
        listed[f"{name}_files"] = [file := f"{index.stem}_{name}s.tsv"]
        files[file] = pl.DataFrame(rows, infer_schema_length=None).write_csv(separator="\t", quote_style="never")
    content: dict[str, Any]
    if problem.version == 1:
        parameters = listed.pop("parameter_files")[0]
        content = {"format_version": 1, "parameter_file": parameters, "problems": [{"sbml_files": [model], **listed}]}
    else:
        content = {
            "format_version": "2.0.0",
            "model_files": {"model": {"language": "sbml", "location": model}},
            **listed,
        }
    files[index.name] = yaml.safe_dump(content, sort_keys=False)
    return [
        write_whole(index.with_name(name), partial(Path.write_bytes, data=text.encode()))
        for name, text in files.items()
    ]
