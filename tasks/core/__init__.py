"""What every step uses."""
