"""One problem for each row of a table."""
