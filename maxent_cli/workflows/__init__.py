"""The loops that build and solve: documents, sweeps, selection, prediction."""
