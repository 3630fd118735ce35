"""Which kinases are behind the changes."""
