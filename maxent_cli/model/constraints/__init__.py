"""Statements about moments, as features with targets."""
