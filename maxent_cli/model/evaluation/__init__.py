"""What names stand for, and the values and moments of expressions at points."""
