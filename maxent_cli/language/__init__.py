"""Expression text to trees with spans, and trees to arrays."""
