"""Analyses of ODE models."""
