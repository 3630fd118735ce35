"""A first look at the samples and features."""
