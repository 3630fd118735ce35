"""The error that every model raises."""


class ModelError(ValueError):
    """The data cannot support the method. The message gives the cause and what to try."""
