"""Prefect flows: the steps of `phosflow.tasks`, made visible and schedulable."""

from phosflow.flows.engine import prefect_engine

__all__ = ["prefect_engine"]
