"""Simulated data: the demo, with how much of its truth each method recovers, and the examples of the guides."""
