"""Margins: one constraint a cell, kept as arrays."""
