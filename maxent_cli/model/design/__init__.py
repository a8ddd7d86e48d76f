"""How the rows were sampled, and what in a problem moves with their base weights."""
