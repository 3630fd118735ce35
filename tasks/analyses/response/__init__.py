"""From signalling to a phenotype, and to drug targets."""
