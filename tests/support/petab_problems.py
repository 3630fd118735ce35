"""PEtab problems for tests and benchmarks."""

import polars as pl

from phosflow.models.dynamics.fitting.problem import problem_from
from phosflow.schemas.inputs import PETAB_PROBLEMS
from phosflow.tasks.ingest.readers.petab_problems import read_petab

SMALL_PROBLEM = {
    "p.yaml": "format_version: 1\nparameter_file: par.tsv\nproblems:\n- {sbml_files: [m.ant], condition_files: [con.tsv], observable_files: [obs.tsv], measurement_files: [mea.tsv]}\n",
    "m.ant": "A -> ; k * A; A = 1; k = 5",
    "par.tsv": "parameterId\tparameterScale\tlowerBound\tupperBound\tnominalValue\testimate\tobjectivePriorType\tobjectivePriorParameters\nk\tlog10\t0.01\t100\t1\t1\tparameterScaleNormal\t0;2\n",
    "con.tsv": "conditionId\tA\nfull\tNaN\nhalf\t0.5\n",
    "obs.tsv": "observableId\tobservableFormula\tnoiseFormula\ny\t2 * A\tnoiseParameter1_y\n",
    "mea.tsv": "observableId\tsimulationConditionId\ttime\tmeasurement\tnoiseParameters\ny\tfull\t1\t1\t0.5\ny\thalf\t1\t0.5\t0.25\n",
}


def read_problem(path):
    parsed = read_petab(path.read_bytes(), lambda name: (path.parent / name).read_bytes(), None)
    return problem_from(parsed.results.tables[PETAB_PROBLEMS]["problem"].item())


def read_starts(path, objective, count):
    """The published starting points that lie beside a problem."""
    starts = pl.read_csv(path.with_name("starts.tsv"), separator="\t", infer_schema_length=None)
    return starts.select(each.id for each in objective.parameters).to_numpy()[:count]
