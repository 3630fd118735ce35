"""What the data mean. Analyses ask here, and never work it out for themselves."""
