"""The tolerances that can be asked for, from the command line or from Python."""

# Under this, float64 cannot tell a met constraint from a missed one.
LEAST_TOLERANCE = 1e-15


def checked_tolerance(tolerance: float) -> float:
    if not LEAST_TOLERANCE <= tolerance < 1:
        raise ValueError(f"the tolerance must be at least {LEAST_TOLERANCE:g} and less than 1, not {tolerance:g}")
    return tolerance
