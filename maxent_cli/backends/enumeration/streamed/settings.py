"""The thresholds of a streamed fit. Those for memory are in `model/stream/settings.py`."""

from typing import Final

# With more distinct rows than this share of the sample, the cells of the whole table would not fit.
MOST_DISTINCT: Final = 0.9
# The Hessian is a dense matrix, which every block adds to.
MOST_COLUMNS: Final = 2000

# Rows that a pass brings back for each direction. With many, the next linear program is nearly the last.
ROWS_A_PROBE: Final = 256
MOST_PROBES: Final = 64
# Passes in search of a boundary, a conflict or one range. Most take two to five.
MOST_ROUNDS: Final = 40
# Relative to the terms of a score: one that passes the best so far by less has not passed it.
SCORE_ROUNDING: Final = 1e-13
# And one this far below a face is off it.
OFF_A_FACE: Final = 1e-9

# No probability passes 1, so its exponent is cut off a little above 0, and a wild trial cannot overflow.
HIGHEST_EXPONENT: Final = 1.0
# A first trial raises no weight in the sample by more than this, in its logarithm.
LONGEST_RISE: Final = 5.0
# Capped rows have no curvature. A trace of it keeps the Newton step defined when nearly all are capped.
TRACE_OF_CURVATURE: Final = 1e-9
# How closely capped weights must sum to the total. Others are divided by their sum.
SUM_TOLERANCE: Final = 1e-11
