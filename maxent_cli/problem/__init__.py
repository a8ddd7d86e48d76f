"""YAML, or a Python mapping, to a problem of the right shape whose every value remembers its position.

    [file] = load(Path("die.yaml"))                    # a `ProblemFile`, or a `ProblemError`, for each document
    file.problem.constraints[0].statement              # `E[x] = 4.5`, parsed once
    Syntax(file.problem, {}).columns                   # ["x"]

`loader` is the way in, and `schema` lists the keys. Scalars stay as they were typed, and no name has a meaning yet:
`syntax` says only which names and labels to look for in a table.
"""
