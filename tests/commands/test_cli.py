import json
import re

import pytest

from support.small_study import MEASUREMENTS, study


def imported(lab, *arguments):
    done = lab.command(*arguments, PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"\| +(\w+)\n", done.stderr))


def test_quick_commands_import_nothing_heavy(lab):
    lab.run(study(lab))
    heavy = {"prefect", "great_expectations", "polars", "pandas", "numba", "scipy"}
    for arguments in (["--help"], ["sql", "FROM runs"], ["runs"], ["run", "study.yaml"]):
        assert "typer" in (modules := imported(lab, *arguments))
        assert not heavy & modules, arguments


def test_sql_formats_and_the_choice_of_warehouse(lab):
    lab.run(study(lab))
    lab.warehouse.rename(lab.folder / "w.db")
    query = "SELECT '[red]a,\"b\"' || chr(27) AS t, 0.1::DOUBLE + 0.2 AS x, NULL AS x, 'nan'::DOUBLE AS y"
    as_json = lab.command("sql", query, "--format", "json", "--warehouse", "w.db").stdout
    assert json.loads(as_json) == [{"t": '[red]a,"b"\x1b', "x": 0.1 + 0.2, "x_1": None, "y": None}]
    as_csv = lab.command("--warehouse", "w.db", "sql", query, "--format", "csv").stdout
    assert as_csv == 't,x,x,y\n"[red]a,""b""\x1b",0.30000000000000004,,nan\n'
    as_table = lab.command("sql", query, PHOSFLOW_WAREHOUSE="w.db").stdout
    assert as_table.splitlines()[2].split() == ['[red]a,"b"\\x1b', "0.3", "NULL", "nan"]
    lineage = lab.command("runs", "net", "--format", "json", "--warehouse", "w.db").stdout
    assert [row["what"] for row in json.loads(lineage)] == [
        "network",
        "measurements.csv",
        "prepared",
        "samples.csv",
        "treatments.csv",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sql", "SELECT 1"], "There is no warehouse"),
        (["run", "absent.yaml"], "cannot be read"),
        (["run", "study.yaml", "--direct"], "row 3, column 's5': 'oops' is text"),
        (["run", "study.yaml", "--direct", "--warehouse", "."], "cannot be opened"),
    ],
)
def test_a_mistake_exits_with_its_cause_and_no_traceback(lab, arguments, message):
    lab.write("study.yaml", study(lab, measurements=MEASUREMENTS.replace("6.25", "oops")))
    done = lab.command(*arguments)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
