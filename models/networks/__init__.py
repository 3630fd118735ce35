"""Network inference beyond the published DIONESUS: the default method, its comparators, and prediction."""
