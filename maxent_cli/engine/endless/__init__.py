"""Solving on continuous domains and endless ranges: a finite rule is refined until a finer one agrees."""
