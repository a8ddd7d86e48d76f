"""The search for a rule on which the answer holds.

In goes a model. `mesh` seeds a rule round the places where features cross their targets, the driver solves on it, and
`rules` checks the result on a finer one. Out comes the confirmed fit, or a `Failure`. For `E[x] = -1` on `real 0..inf`
the driver gives the direction −x, and `proofs` shows that it holds between and beyond the nodes too.
"""
