"""Feature induction."""
