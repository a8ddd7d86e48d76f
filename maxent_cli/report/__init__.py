"""A solution as text, JSON, CSV, annotations or a plot."""
