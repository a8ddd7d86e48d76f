"""A table that does not fit in memory, a block of rows at a time."""
