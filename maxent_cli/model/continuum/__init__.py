"""Supports with a continuous domain or an endless range, as the quadrature sees them."""
