"""From phosphoproteomics measurements to signalling networks."""
