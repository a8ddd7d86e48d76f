"""Whole-number counts that keep the totals of fractional weights. Arrays only."""
