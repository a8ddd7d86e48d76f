"""Answers on continuous domains and endless ranges."""
