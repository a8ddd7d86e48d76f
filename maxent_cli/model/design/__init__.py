"""The sampling design: how a table's rows were drawn, and what the same problem would be under other base weights.

    design: {strata: region, cluster: village}

`read_design` (reading.py) turns that key into a `Design` (design.py): each row's cluster and stratum, and any replicate
weights. `Reweighting` (reweighting.py) gives the model under one replicate. `results/errors/` makes standard errors of
both.
"""
