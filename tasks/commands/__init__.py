"""The work behind the commands other than `run`."""
