"""Logic networks through known kinases."""
