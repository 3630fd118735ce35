"""A stiff solver that takes eight runs of one model at a time, in vector code that is generated for the model."""
