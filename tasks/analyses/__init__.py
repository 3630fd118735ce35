"""One module for each kind of analysis, named after the kind, with `run(parameters, inputs) -> Results`."""
