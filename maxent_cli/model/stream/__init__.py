"""A table that does not fit in memory: the questions that a model asks of it, and the passes that answer them."""
