"""Many cases of one problem, solved together: the rows of `each`, a long sweep's points, or similar documents.

`cases.solve_cases` takes such cases and yields a solution for each, in order. For `Total[workers] = each.jobs` in 2,500
zones it builds one zone's model, puts the whole column `jobs` in its `Env`, and so gets all the targets as one array.
Whatever a batch cannot finish is solved alone, and both ways give the same solution.
"""
