"""Pathway dynamics: simulate an ODE model many times, and find its functional groups and weak points.

>>> from phosflow.models.dynamics.model import builtin_model
>>> from phosflow.models.dynamics.runs import Runs
>>> from phosflow.models.dynamics.simulation import Experiment, simulate
>>> experiment = Experiment(builtin_model("egf_mapk"), duration=60, points=61)
>>> simulate(experiment, ["ERK_PP"], Runs(set={"EGF": [5, 50, 5000]})).values.shape
(3, 61, 1)
"""
