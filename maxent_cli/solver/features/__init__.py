"""Feature matrices: one row an outcome, one column a constraint, each kind stored in its own way."""
