"""`make bench`: maxent beside the scripts that people would otherwise write."""
