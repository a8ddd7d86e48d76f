"""A model on a grid as a *factor graph*: small tables, each over a few variables, so that no outcome is ever listed.

`factor_graph(model)` splits the prior, `where` and each constraint's feature into such tables. For

    support: {a: 0..1, b: 0..1, c: 0..1}
    constraints: ["E[a * b + c] = 0.5"]

there are tables over (a), (b), (c) and (a, b). Their 2 + 2 + 2 + 4 *cells* lie in one vector, and the feature is one
column of a sparse matrix, with entries in the last two tables. An outcome has one cell of each table, and its value of
anything is the sum over those cells. Elimination and sampling both start from here.
"""
