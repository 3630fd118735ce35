"""Prefect flows: the steps of `phosflow.tasks`, made visible and schedulable."""
