"""The loops that build and solve."""
