"""PEtab problems for tests and benchmarks."""

import polars as pl

from phosflow.models.dynamics.fitting.problem import problem_from
from phosflow.schemas.inputs import PETAB_PROBLEMS
from phosflow.tasks.ingest.readers.petab_problems import read_petab


def read_problem(path):
    parsed = read_petab(path.read_bytes(), lambda name: (path.parent / name).read_bytes(), None)
    return problem_from(parsed.results.tables[PETAB_PROBLEMS]["problem"].item())


def read_starts(path, objective, count):
    """The published starting points that lie beside a problem."""
    starts = pl.read_csv(path.with_name("starts.tsv"), separator="\t", infer_schema_length=None)
    return starts.select(each.id for each in objective.parameters).to_numpy()[:count]
