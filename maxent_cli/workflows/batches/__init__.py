"""Many problems of one shape: compiled once, with their targets, answers and figures as arrays."""
