"""Boundaries and conflicts: what directions in λ prove, and how they are found."""
