"""Elimination's limits and thresholds, each with its reason. *Work* is counted in cells of the junction tree."""

from typing import Final

# The tree

# A pass over this many cells takes about a second, and the tables about 3 GiB.
MOST_WORK: Final = 2**25
# Indices, conditionals, beliefs and changes, for the current point and a trial.
BYTES_A_CELL: Final = 100
# Each level of the tree costs a few NumPy calls, which take as long as this many cells.
LEVEL_WORK: Final = 3000
# In a clique of at least this size, small tables are first added to each other, in tables this many times smaller.
WORTH_GROUPING: Final = 256
GROUP_SHRINKAGE: Final = 8
# A cell costs about this many times what a listed outcome does.
CELL_COST: Final = 8

# The form of the Hessian

# Operations for a QR factorisation, which does not square the condition number.
MOST_ROOT_COST: Final = 2e7
# The matrix takes half a pass a column, so up to this many columns it beats conjugate gradients.
FEW_COLUMNS: Final = 24
# Columns, and columns × work: at first, and once conjugate gradients have faltered.
GRAM_LIMITS: Final = (300, 1e7)
LAST_RESORT_GRAM_LIMITS: Final = (3000, 2e8)
# Looking for dependent columns by conjugate gradients takes about 100 passes, and yields only a note.
MOST_WORK_FOR_DEPENDENCE: Final = 500_000
# A direction whose scores vary by less than this share of its length is flat; a smaller entry of it is rounding.
FLAT: Final = 1e-6

# Steps

# No value's weight may rise above that of all its alternatives by more than this in one step, on the log scale.
LONGEST_RISE: Final = 3.0
# Conjugate gradients may always promise this fall in the dual, in nats. It leaves Newton's last steps exact.
LEAST_GAIN: Final = 10.0

# Certificates, relative to the size of the terms in a score

# The rounding that a pass can gather. A conflict must exceed it.
SCORE_ROUNDING: Final = 4e-15
# A mean score this close to the highest is on the boundary, and a cell this far below the best is off it.
LEVEL: Final = 1e-12
APART: Final = 1e-7
# A drifting step lowers the leaving outcomes' log p by about 1, and moves the others by far less than this.
LEAVING: Final = 0.05
# A guessed direction is tried with only its entries above each of these shares of the largest, to keep more λ finite.
SHARES_KEPT: Final = (0.1, 1e-3, 1e-6)
# Each face lowers the dimension, and real problems have one or two.
MOST_FACES: Final = 50
# The simplex method takes about a minute on a program with this many cells.
MOST_LINEAR_CELLS: Final = 200_000
# And a second or so on this many, which is as long as a hint is worth.
MOST_CELLS_FOR_A_HINT: Final = 20_000
# The finest that HiGHS allows.
LINEAR_TOLERANCE: Final = 1e-10
# The cells of all the programs that may be spent on making a conflict minimal, counting this many at least for each.
REDUCTION_BUDGET: Final = 2_000_000
LEAST_LINEAR_CELLS: Final = 2000
# Columns × work that may be spent on each feature's exact range, where the sum of its terms' ranges is only a bound.
MOST_REACH_COST: Final = 2e7

# Verification

# Outcomes at which the tables are compared with the expressions as written, and how closely they must agree.
SPOT_CHECKS: Final = 16
AGREEMENT: Final = 1e-9

# Queries

# A product with no more cells than this may be tabulated whole, where its factors alone are undefined somewhere.
SMALL_TERM: Final = 4096
# Past this many terms across cliques, one new tree that holds them all is cheaper than a pass for each.
FEW_PASSES: Final = 12
# A product with a function of a long sum takes two laws for each factor that changes sign.
MOST_SIGNED_FACTORS: Final = 4
# The law of a long sum: the products that it may take, which is a few seconds' worth, and the cells of one clique's.
MOST_LAW_COST: Final = 4e9
MOST_LAW_CELLS: Final = 2**25
# How many cells to hold at a time, where a question can be answered in blocks.
BLOCK_CELLS: Final = 2**22
