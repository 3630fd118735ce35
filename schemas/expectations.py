"""A lab's own Great Expectations checks, and the tables that they can be about."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from phosflow.schemas import inputs
from phosflow.schemas.analysis import Name, Settings
from phosflow.schemas.errors import suggest
from phosflow.schemas.table import Table, integer, number

MEASURED_SAMPLES = Table(
    "measured_samples",
    "What was measured in each sample. It is checked, and not stored.",
    (
        inputs.SAMPLE,
        integer("n_values", "How many features have a value."),
        number("share_measured", "The share of the file's features that have a value."),
        number("median", "The median value, on the file's scale.", optional=True),
    ),
    key=("sample",),
    roles=("measurements",),
)
CHECKED_TABLES = {table.name: table for table in (*inputs.TABLES, MEASURED_SAMPLES) if "ode_model" not in table.roles}
COLUMN_KEYS = ("column", "column_A", "column_B", "column_list")
# Great Expectations would evaluate these as code.
CODE_KEYS = ("row_condition", "condition_parser")


class LabExpectation(Settings):  # type: ignore[no-redef]
    """`type` and `kwargs` are as Great Expectations writes them in a suite."""

    table: str
    """The input table to check, such as `measurements`, `samples` or `measured_samples`."""
    type: str = Field(pattern=r"^expect_(column|table|compound|multicolumn|select)_\w+$")
    """The name of one of Great Expectations' column or table expectations."""
    arguments: dict[str, Any] = Field(default_factory=dict, alias="kwargs")
    """That expectation's arguments. `row_condition` is not supported."""
    severity: Literal["error", "warning"] = "error"
    """An `error` rejects the file, and a `warning` is only reported."""
    inputs: tuple[Name, ...] = ()
    """The datasets or priors to check. By default, all that have the table."""
    remedy: str = Field("Correct the file, or the study's `expectations`.", max_length=2000)
    """The advice that is shown when the check fails."""

    @property
    def columns(self) -> list[str]:
        given = [self.arguments[key] for key in COLUMN_KEYS if key in self.arguments]
        return [str(name) for each in given for name in (each if isinstance(each, list) else [each])]

    def applies_to(self, name: str, role: str) -> bool:
        return role in CHECKED_TABLES[self.table].roles and name in (self.inputs or (name,))

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if self.table not in CHECKED_TABLES:
            raise ValueError(f"there is no input table {self.table!r}. {suggest(self.table, CHECKED_TABLES)}")
        if code := [key for key in CODE_KEYS if key in self.arguments]:
            raise ValueError(f"{code[0]} is not supported, since it would be run as code. Remove it.")
        known = [column.name for column in CHECKED_TABLES[self.table].columns]
        for name in self.columns:
            if name not in known and self.type != "expect_column_to_exist":
                raise ValueError(f"{self.table} has no column {name!r}. {suggest(name, known)}")
        return self
