"""What every kind of analysis declares: its parameters, what it reads and what it writes."""

import unicodedata
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from phosflow.schemas.errors import suggest
from phosflow.schemas.table import Table


def one_spelling(name: str) -> str:
    """Convert to Unicode's compatibility form, so that names which look alike are equal. Mu becomes the micro sign."""
    return unicodedata.normalize("NFKC", name).replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}")


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500), AfterValidator(one_spelling)
]

OneOrMore = Annotated[tuple[Name, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class Settings(BaseModel):
    """A mapping in the study file. An unknown key is refused with the nearest valid one."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    raise ValueError(f"unknown key {key!r}. {suggest(str(key), known)}")
        return given


@dataclass(frozen=True)
class Use:
    """Something in the study that an analysis reads. A change to it, and to nothing else, makes a new run.

    `slot` is how the analysis asks for it, usually the parameter's name. `accepts` lists what `name` may be:
    `dataset`, `prior`, `ode_model`, or kinds of analysis. Of a dataset, `roles` must be there and `optional`
    ones are read if they are; `control` and `prepared` count as roles. With `behind`, the use is of the dataset
    that the analysis `name` was computed from, however many analyses lie between.
    """

    slot: str
    name: str
    accepts: tuple[str, ...]
    roles: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    behind: bool = False
    either: tuple[str, ...] = ()
    """Roles of which the dataset must have one."""


class Analysis(Settings):
    """The parameters of one kind of analysis. The `step` of its `Kind` computes it."""

    tables: ClassVar[tuple[Table, ...]]
    stores_names: ClassVar[bool] = False
    """Set it if the result rows hold the names of what was used, so that renaming makes a new run."""
    is_random: ClassVar[bool] = True
    """Clear it if the step draws no random numbers, so that another seed makes no new run."""

    kind: str
    """What to compute."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of any random numbers. The same seed gives the same result."""

    @property
    def uses_seed(self) -> bool:
        return self.is_random

    def model_files(self) -> list[str]:
        """The paths of models that it names itself. Each becomes an `ode_model` of the study, named by its path."""
        return []

    def uses(self) -> list[Use]:
        raise NotImplementedError
