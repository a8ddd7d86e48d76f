"""Adaptive integration over up to three axes, on arrays alone.

In go the axes, a function that gives the logarithms of several integrands at any nodes, and one that gives the places
where they jump or bend. Out come the integrals, and the weighted nodes that were summed:

    half_line = Axis(0.0, math.inf, grading=(1.0, 30.0), reach=(0.0, 1e200))
    decay = lambda nodes: (-nodes.coordinates, np.ones((1, len(nodes))))      # log e^−x, and its sign
    no_breaks = lambda outer: np.empty((len(outer), 0))
    Integration([half_line], decay, no_breaks, 20, 1e-12).run(Nodes.of_rows(1)).logs      # [[0.0]]
"""
