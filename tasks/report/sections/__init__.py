"""One module for each kind of analysis, named after the kind, with `fill(section, run)`."""
