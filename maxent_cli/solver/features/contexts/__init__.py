"""A conditional model's Hessian, through the structure of context × class."""
