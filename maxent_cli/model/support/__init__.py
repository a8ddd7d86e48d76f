"""The outcomes of a problem."""
