"""The parameters and tables of each built-in kind of analysis, by family."""
