"""A continuous or endless support and its expressions, as the quadrature sees them."""
