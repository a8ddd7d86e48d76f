"""The comparisons, by name. Each writes its inputs and returns the commands to run."""

import shutil
from functools import partial

from tests.benchmarks.rows import (
    capped,
    classifier,
    dense,
    density,
    dice,
    ensemble,
    large_grids,
    raking,
    samples,
    spins,
    streamed,
    zones,
)

ROWS = {
    "die": dice.one,
    "many": dice.many,
    "parquet": dense.from_parquet,
    "skewed": dense.skewed,
    "arrays": dense.from_arrays,
    "infeasible": dense.infeasible,
    "capped": capped.case,
    "spins": spins.case,
    "long-chain": spins.long_chain,
    "neurons": large_grids.neurons,
    "lattice": large_grids.lattice,
    "network": large_grids.network,
    "overlapping-margins": large_grids.margins,
    "raking": raking.case,
    **({"jackknife": samples.jackknife} if shutil.which("Rscript") else {}),
    "linearised": samples.linearised,
    "zones": partial(zones.weights, is_noisy=False),
    "noisy-zones": partial(zones.weights, is_noisy=True),
    "rounding": zones.rounding,
    "streamed": streamed.dense,
    "streamed-raking": streamed.rake,
    "dask": partial(streamed.on_dask, is_killed=False),
    "dask-lost-worker": partial(streamed.on_dask, is_killed=True),
    "dask-zones": streamed.zones_on_dask,
    "classifier": classifier.case,
    "tagger": classifier.tagger,
    "collinear": classifier.collinear,
    "lasso": classifier.lasso,
    "unpenalised": classifier.unpenalised,
    "ensemble": ensemble.case,
    "density-4": partial(density.case, order=4),
    "density-10": partial(density.case, order=10),
}
