"""Reads every file of a folder, one after another, with pyarrow's own threads."""

import sys
from pathlib import Path

import pyarrow.parquet as pq

for path in sorted(Path(sys.argv[1]).iterdir()):
    pq.ParquetFile(path).read()
