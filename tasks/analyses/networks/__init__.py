"""Networks that are inferred from the data alone."""
