"""The built-in study: one simulated experiment, and how much of its truth each family of methods recovers."""
