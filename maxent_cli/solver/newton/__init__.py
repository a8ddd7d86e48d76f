"""Newton's method on the dual. It sees a back end only as an oracle, and holds nothing for each outcome."""
