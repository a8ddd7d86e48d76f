"""The ways of solving a model, one folder each."""
