"""A continuous or endless support, and what its expressions do between any nodes.

In go a support and some trees. Out come the places where panels must end, integrals over the support, and proofs that
a condition holds nowhere. For `abs(x - 3) + tanh(1e6 * (x - 7))` on `real 0..10`, `BreakPoints` finds the kink at 3,
and puts cuts a few millionths either side of the step at 7.
"""
