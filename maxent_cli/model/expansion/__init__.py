"""`for` clauses, indexes, `sum`, `all`, `any` and `column`, spelt out as ordinary trees."""
