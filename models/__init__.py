"""The science: arrays in, a small frozen result out. Import each method from its own module."""
