"""A validated problem to a `Model`: its outcomes, and its constraints as features with targets.

    model = build_model(file, TableCache(), {})      # support: {x: 1..6}, constraints: ["E[x] = 4.5"]
    model.support.space.size                         # 6
    model.constraints.ends                           # low [4.5], high [4.5], sigma [0]

Start at `builder.py`, which gives the order of the steps, and `model.py`, which is their result.

    sources/        the tables that a problem names, its data and its zones
    support/        the outcomes and their prior
    resolution/     what each name means, and `for` spelt out
    evaluation/     the values of trees: at points, as constants and as moments
    constraints/    statements as features with targets
    margins/        `margin`, `margins` and `balance`
    design/         the sampling design, and the model under other base weights
    stream/         tables that do not fit in memory
"""
