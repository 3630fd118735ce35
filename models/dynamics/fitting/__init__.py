"""Estimate an ODE model's parameters from measurements, by maximum likelihood from many starting points."""
