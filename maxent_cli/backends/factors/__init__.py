"""A model on a grid as a factor graph: small tables, each over a few variables. No outcome is ever listed."""
