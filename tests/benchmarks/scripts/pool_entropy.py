"""The entropy-pooling package on a Parquet table. Arguments: the table, the targets and the method."""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from entropy_pooling import ep

path, target_file, method = sys.argv[1:]
table = pq.read_table(path)
rows = table.num_rows
views = np.vstack([np.ones(rows), *(column.to_numpy() for column in table.columns)])
del table
targets = np.array([1, *json.loads(Path(target_file).read_text())])
np.save("answer.npy", ep(np.full((rows, 1), 1 / rows), views, targets[:, None], method=method).ravel())
