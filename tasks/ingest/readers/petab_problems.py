"""A PEtab problem of version 1 or 2, checked by the `petab` library and stored as its model and one fitting problem."""

import io
import logging
import math
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from logging.handlers import BufferingHandler
from typing import Any

import libsbml
import pandas as pd

from phosflow.models.core.errors import ModelError
from phosflow.models.dynamics.batched.expressions import NotBatchableError
from phosflow.models.dynamics.fitting.formulas import NAME, TOKEN, screen
from phosflow.models.dynamics.fitting.priors import bounds_of
from phosflow.models.dynamics.fitting.problem import (
    FitProblem,
    Measurement,
    Observable,
    Parameter,
    Period,
    Prior,
    Protocol,
)
from phosflow.models.dynamics.fitting.unrolled import Unrolled
from phosflow.schemas.errors import InputError
from phosflow.schemas.inputs import ODE_MODELS, PETAB_PROBLEMS
from phosflow.tasks.ingest.readers.decoding import decoded
from phosflow.tasks.ingest.readers.ode_models import as_input_error, read_model
from phosflow.tasks.ingest.readers.parsed import Parsed
from phosflow.tasks.planning.petab_files import TABLES, read_index

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 50_000, 2000, 5_000_000
FORMULAS = ("observableFormula", "noiseFormula", "targetValue")
LISTS = ("observableParameters", "noiseParameters")
_listening = threading.Lock()


class _Row(dict[str, str]):
    """A row's cells as text. One that is empty or absent is ''."""

    place: tuple[str, int]

    def __missing__(self, _: str) -> str:
        return ""

    def error(self, column: str, problem: str, remedy: str = "Correct it.") -> InputError:
        return InputError(f"In {self.place[0]}: {problem}", remedy, self.place[1], column)

    def number(self, column: str, text: str | None = None) -> float:
        try:
            if not math.isnan(value := float(self[column] if text is None else text)):
                return value
        except ValueError:
            pass
        raise self.error(column, f"{self[column][:40]!r} is not a number." if self[column] else "a number is missing.")

    def listed(self, column: str) -> tuple[str, ...]:
        return tuple(each.strip() for each in self[column].split(";")) if self[column] else ()


def _rows(name: str, text: str) -> list[_Row]:
    n_columns = text.lstrip().partition("\n")[0].count("\t") + 1
    if n_columns > MAX_COLUMNS or n_columns * min(text.count("\n"), MAX_ROWS) > MAX_CELLS:
        problem = f"{name} is past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells."
        raise InputError(problem, "Fit a part of the data.")
    try:
        cells = pd.read_csv(io.StringIO(text), sep="\t", header=None, dtype=str, nrows=MAX_ROWS + 2).fillna("")
    except ValueError as error:
        raise InputError(
            f"{name} is not a table: {str(error).strip():.200}.", "Save it with tabs between cells."
        ) from None
    headings, *lines = ([cell.strip() for cell in line] for line in cells.to_numpy().tolist())
    if len(lines) > MAX_ROWS:
        raise InputError(f"{name} is past the limit of {MAX_ROWS:,} rows.", "Fit a part of the data.")
    if len(headings) == 1 and not NAME.fullmatch(headings[0]):
        raise InputError(f"{name} has no tabs between its columns.", "Save it as tab-separated text.", 1)
    for twice in (each for each in headings if each and headings.count(each) > 1):
        raise InputError(f"{name} has the column {twice!r} twice.", "Remove one.", 1, twice)
    rows = []
    for number, line in enumerate(lines, 2):
        row = _Row((heading, cell) for heading, cell in zip(headings, line, strict=True) if heading)
        row.place = name, number
        # The library hands formulas to SymPy, so they are looked at here first.
        for column in (*FORMULAS, *LISTS):
            try:
                for formula in row.listed(column) if column in LISTS else filter(None, [row[column]]):
                    screen(formula)
            except ModelError as error:
                raise row.error(column, str(error).removesuffix(" Correct it.")) from None
        rows += [row] if any(row.values()) else []
    return rows


def _frame(rows: list[_Row]) -> Any:
    """Parse a table as the `petab` library would."""
    text = pd.DataFrame(rows).to_csv(sep="\t", index=False)
    return pd.read_csv(io.StringIO(text), sep="\t")


@contextmanager
def _logged_errors() -> Iterator[list[logging.LogRecord]]:
    logger, handler = logging.getLogger("petab"), BufferingHandler(1000)
    handler.setLevel(logging.ERROR)
    with _listening, warnings.catch_warnings(action="ignore"):
        propagates, logger.propagate = logger.propagate, False
        logger.addHandler(handler)
        try:
            yield handler.buffer
        finally:
            logger.removeHandler(handler)
            logger.propagate = propagates


def _faults(version: int, sbml: str, tables: dict[str, list[_Row]]) -> list[str]:
    """Ask the `petab` library what is wrong. It gets tables and no paths, so that it opens no file."""
    from petab import v1
    from petab.v1.models.sbml_model import SbmlModel

    model = SbmlModel(sbml_document=libsbml.readSBMLFromString(sbml), model_id="model")
    # The model has passed our own checks, which leave out its units.
    model.is_valid = lambda: True
    frames = {name: _frame(rows) for name, rows in tables.items() if rows}
    with _logged_errors() as records:
        if version == 1:
            read = {f"{name}_df": getattr(v1, f"get_{name}_df")(frames[name]) for name in TABLES[:4]}
            v1.lint_problem(v1.Problem(model=model, **read))
            return [record.getMessage() for record in records if record.getMessage() != "Not OK"]
        from petab import v2

        if "modelId" in frames["measurement"]:
            del frames["measurement"]["modelId"]
        read = {f"{name}_tables": [getattr(v2, f"{name.title()}Table").from_df(each)] for name, each in frames.items()}
        issues = v2.Problem(models=[model], **read).validate()
        return [issue.message for issue in issues if issue.level >= v2.lint.ValidationIssueSeverity.ERROR]


def _check(version: int, sbml: str, tables: dict[str, list[_Row]]) -> None:
    for name in (name for name in TABLES[: 4 if version == 1 else 3] if not tables[name]):
        raise InputError(f"The {name} table has no rows.", "Fill it in.")
    for row in tables["measurement"]:
        if row.number("time") == -math.inf or math.isinf(row.number("measurement")):
            raise row.error("measurement", "the measurement or its time is infinite.")
    try:
        faults = _faults(version, sbml, tables)
    except Exception as error:  # The library raises whatever pandas, pydantic or SymPy make of a faulty table.
        faults = [f"{'Missing: ' * isinstance(error, KeyError)}{error}"]
    if faults:
        said = re.sub(r"For further information visit \S+", "", " ".join(" ".join(faults[:3]).split()))
        raise InputError(f"The problem is not valid PEtab: {said[:600].rstrip('. ')}.", "Correct its tables.")


def _prior(row: _Row, kind: str, numbers: str, parameter: Parameter) -> Prior | None:
    if not row[kind] and not row[numbers]:
        return None
    name = row[kind] or "parameterScaleUniform"
    family = re.sub(r"^log(?=[A-Z])", "log-", name.removeprefix("parameterScale")).lower()
    is_scaled, given = (
        name.startswith("parameterScale"),
        tuple(row.number(numbers, each) for each in row.listed(numbers)),
    )
    if not given and family == "uniform":
        given = tuple(parameter.scaled(each) if is_scaled else each for each in (parameter.low, parameter.high))
    return Prior(family, given, is_scaled)


def _parameters(version: int, rows: list[_Row]) -> Iterator[Parameter]:
    for row in rows:
        parameter = Parameter(row["parameterId"], row.number("nominalValue") if row["nominalValue"] else None)
        if row["estimate"].lower() not in ("1", "1.0", "true"):
            yield parameter
            continue
        low, high = row.number("lowerBound"), row.number("upperBound")
        scale = row["parameterScale"] if version == 1 else "log10" if low > 0 else "lin"
        parameter = replace(parameter, is_estimated=True, low=low, high=high, scale=scale)
        if version == 1:
            prior = _prior(row, "objectivePriorType", "objectivePriorParameters", parameter)
            start_prior = _prior(row, "initializationPriorType", "initializationPriorParameters", parameter)
        else:
            prior, start_prior = _prior(row, "priorDistribution", "priorParameters", parameter), None
            if not prior and math.isfinite(high - low) and low < high and any(r["priorDistribution"] for r in rows):
                prior = Prior("uniform", (low, high))
        yield replace(parameter, prior=prior, start_prior=start_prior)


def _observable(version: int, row: _Row) -> Observable:
    key, formula, noise = row["observableId"], row["observableFormula"], row["noiseFormula"]
    transformation, _, distribution = row["noiseDistribution"].rpartition("-")
    places = [row.listed("observablePlaceholders"), row.listed("noisePlaceholders")]
    if version == 1:
        transformation, names = row["observableTransformation"], {*screen(formula), *screen(noise)}
        for index, kind in enumerate(("observable", "noise")):
            count = sum(bool(re.fullmatch(rf"{kind}Parameter\d+_{re.escape(key)}", name)) for name in names)
            places[index] = tuple(f"{kind}Parameter{number}_{key}" for number in range(1, count + 1))
    return Observable(key, formula, noise, transformation or "lin", distribution or "normal", places[0], places[1])


def _experiments_1(tables: dict[str, list[_Row]]) -> dict[str, tuple[Period, ...]]:
    """An experiment is a condition, after the one in which it is equilibrated. Each measurement is given its id."""
    changes = {
        row["conditionId"]: tuple(
            sorted((key, cell) for key, cell in row.items() if cell and key not in ("conditionId", "conditionName"))
        )
        for row in tables["condition"]
    }
    experiments = {}
    for row in tables["measurement"]:
        before, during = row["preequilibrationConditionId"], row["simulationConditionId"]
        row["experimentId"] = f"{during} after {before}" if before else during
        resting = [Period(-math.inf, changes[before])] if before else []
        experiments[row["experimentId"]] = (*resting, Period(0, changes[during]))
    return experiments


def _experiments_2(tables: dict[str, list[_Row]]) -> dict[str, tuple[Period, ...]]:
    changes: dict[str, list[tuple[str, str]]] = {}
    for row in tables["condition"]:
        changes.setdefault(row["conditionId"], []).append((row["targetId"], row["targetValue"]))
    periods: dict[str, dict[float, list[tuple[str, str]]]] = {"": {0: []}}
    for row in tables["experiment"]:
        period = periods.setdefault(row["experimentId"], {}).setdefault(row.number("time"), [])
        period += changes.get(row["conditionId"], [])
        if len(dict(period)) < len(period):
            raise row.error("conditionId", "two conditions set the same target at the same time.")
    for row in (row for row in tables["measurement"] if row["experimentId"] not in periods):
        raise row.error("experimentId", f"{row['experimentId'][:80]!r} is not in the experiment table.")
    return {
        key: tuple(Period(start, tuple(sorted(each))) for start, each in sorted(periods[key].items()))
        for key in {row["experimentId"] for row in tables["measurement"]}
    }


def _use_model_ids(tables: dict[str, list[_Row]]) -> None:
    aliases = {row["petabEntityId"]: row["modelEntityId"] for row in tables["mapping"] if row["modelEntityId"]}
    for row in (row for rows in tables.values() for row in rows if aliases):
        for column in row.keys() & {*FORMULAS, *LISTS, "targetId", "parameterId"}:
            row[column] = TOKEN.sub(lambda token: aliases.get(token[0], token[0]), row[column])


def _problem(version: int, sbml: str, tables: dict[str, list[_Row]]) -> FitProblem:
    """Everything is sorted, so that the order of the rows makes no new version."""
    _use_model_ids(tables)
    experiments = (_experiments_1 if version == 1 else _experiments_2)(tables)
    observables = {row["observableId"]: _observable(version, row) for row in tables["observable"]}
    measurements = []
    for row in tables["measurement"]:
        observable = observables[row["observableId"]]
        fillers = row.listed(LISTS[0]), row.listed(LISTS[1])
        if list(map(len, fillers)) != [len(observable.placeholders), len(observable.noise_placeholders)]:
            raise row.error(LISTS[0], f"the values do not match the placeholders of {observable.id!r}.")
        where = observable.id, row["experimentId"], row.number("time")
        measurements.append(Measurement(*where, row.number("measurement"), *fillers))
    return FitProblem(
        sbml,
        tuple(sorted(_parameters(version, tables["parameter"]), key=lambda each: each.id)),
        tuple(observables[key] for key in sorted(observables)),
        tuple(Protocol(*each) for each in sorted(experiments.items())),
        tuple(sorted(measurements)),
        version,
    )


def read_petab(index: bytes, member: Callable[[str], bytes], encoding: str | None) -> Parsed:
    """`member` gives the content of a file that the problem names."""
    version, files = read_index(index)
    parsed = read_model(member(files["model"][0]), encoding)
    model = parsed.results.tables[ODE_MODELS].row(0, named=True)
    if version == 2 and model["n_events"]:
        raise InputError("The model has events, which are not supported in PEtab version 2.", "Give it as version 1.")
    tables = {
        key: [row for name in files[key] for row in _rows(name, decoded(member(name), encoding))] for key in TABLES
    }
    _check(version, model["sbml"], tables)
    try:
        problem = _problem(version, model["sbml"], tables)
        for parameter in problem.estimated:
            bounds_of(parameter)
        Unrolled(problem, is_compiled=False)
    except ModelError as error:
        raise as_input_error(error) from None
    except (NotBatchableError, RecursionError) as error:
        raise InputError(f"The problem is too complex to fit: {error}.", "Simplify it.") from None
    parsed.layout = "petab"
    counts = {"n_estimated": len(problem.estimated), "n_measurements": len(problem.measurements)}
    parsed.results.add(PETAB_PROBLEMS, [{"format_version": version, **counts, "problem": problem.as_text()}])
    return parsed
