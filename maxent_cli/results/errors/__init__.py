"""Standard errors and intervals, for a problem with a `design`."""
