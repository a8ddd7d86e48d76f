"""Finite sets of weighted nodes that stand in for continuous domains and endless ranges."""
