"""Going: import from `solver/links.py`."""

from maxent_cli.solver.links import Boltzmann

__all__ = ["Boltzmann"]
