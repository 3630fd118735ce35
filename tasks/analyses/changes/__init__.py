"""Which features change, and how surely."""
