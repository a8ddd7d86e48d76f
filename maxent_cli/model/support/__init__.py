"""The outcomes of a problem, and their prior.

    support: {x: 1..3, y: [a, b]}      a `Grid` of 6 outcomes
    support: people.csv                `Rows`, with an outcome for each
    support: {x: real 0..inf}          `Endless`
    support: {y: [a, b]}, given: x     `Contexts`: the grid, at each x of the data

Those are the kinds of `Support` (kinds.py). Each has a `Space` (space.py): points with their log prior. Where the
outcomes are too many to list, it holds only a few *specimens*, on which expressions are tried for their errors.
"""
