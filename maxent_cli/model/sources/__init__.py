"""The tables that a problem speaks of."""
