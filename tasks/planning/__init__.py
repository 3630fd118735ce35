"""From a study to the ids of its inputs and runs."""
