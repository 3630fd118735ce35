"""From files to validated input tables."""
