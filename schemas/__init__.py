"""The study file, the parameters of each analysis, and each table, declared once."""
