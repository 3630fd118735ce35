"""The checks that an input passes before it can be analysed. Great Expectations runs them."""
