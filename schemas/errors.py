"""Errors that the user can correct. They are shown as their message, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PhosflowError(Exception):
    """A mistake or an obstacle that the message explains, with its remedy."""


class StudyError(PhosflowError):
    """The study file is not valid."""


class InputError(PhosflowError):
    """A file cannot be read as what the study says it is."""

    def __init__(self, problem: str, remedy: str, row: int | None = None, column: str | None = None) -> None:
        super().__init__(problem, remedy, row, column)
        self.problem, self.remedy, self.row, self.column = problem, remedy, row, column

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}"


class AnalysisError(PhosflowError):
    """The inputs cannot support the analysis as it was asked for."""


class DownloadError(PhosflowError):
    """A file could not be fetched. Nothing was replaced."""


class WarehouseError(PhosflowError):
    """The warehouse cannot be opened, queried or written."""


class TransientError(PhosflowError):
    """A temporary error, such as a locked file. A flow retries the step."""


class TransientAnalysisError(AnalysisError, TransientError):
    """An analysis ran out of memory, or met another temporary error of the machine."""


class WarehouseBusyError(WarehouseError, TransientError):
    """Another program holds the warehouse with write access."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence with the choices nearest to `word`, or with some of the choices if none is near."""
    known = {choice.casefold(): choice for choice in sorted(choices)}
    if near := get_close_matches(word.casefold(), known, n=3):
        return f"Did you mean {' or '.join(repr(known[choice]) for choice in near)}?"
    return f"Known: {listing(known.values(), 12)}." if known else "There are none."


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted, and how many more there are."""
    every = list(names)
    shown = ", ".join(map(repr, every[:most]))
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"
