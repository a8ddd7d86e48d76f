"""How a stream shares out its memory. Sizes are in bytes."""

from typing import Final

# Python, NumPy, pyarrow, SciPy and HiGHS, before any table is read.
PROGRAM: Final = 200 * 10**6
# Under a limit that is near or below that, tables still get this share of it.
LEAST_SHARE: Final = 0.25
# In memory, a row takes its columns twice over, as read and as features, and the solver's vectors.
BYTES_A_VALUE: Final = 16
BYTES_A_ROW: Final = 120

# Shares of what the program leaves: for the blocks in hand, for the sample, and for one table of cells.
BLOCKS_SHARE: Final = 0.4
SAMPLE_SHARE: Final = 0.1
CELLS_SHARE: Final = 0.5
# Fewer rows than this, and Python's overhead outweighs the arithmetic.
FEWEST_BLOCK_ROWS: Final = 2**12
# Another thread helps only if there is room for blocks of this many.
WORTH_A_THREAD: Final = 2**15
# Past this, sums gain nothing from a larger block. Counting cells wants many rows to each.
SUMMING_ROWS: Final = 2**17
COUNTING_ROWS: Final = 2**20
WRITING_ROWS: Final = 2**17
# What a thread's reader holds for each column: a page, its decoded form and its dictionary.
READER_A_COLUMN: Final = 3 * 2**20

# A sum is held in total, for a piece and for a block, in each of a few threads.
COPIES_OF_A_SUM: Final = 8

# A sample of this size starts Newton's method three steps from the tolerance.
SAMPLE_ROWS: Final = 2**18
FEWEST_SAMPLE_ROWS: Final = 2**11
# The first rows stand in for the table until a sample has been drawn.
HEAD_ROWS: Final = 1000
# However little memory there is, this many cells fit.
FEWEST_CELLS: Final = 2**14
# A column with more labels than this holds identifiers, and a misspelt one cannot be told from a rare one.
MOST_LABELS: Final = 2**16
# Weights are scaled only if their logarithms pass this, so that ordinary ones keep every digit and squares stay finite.
PLAIN_LOG: Final = 100.0
# Each pass narrows the search for a quantile by this factor.
QUANTILE_BINS: Final = 2**14
