"""Every threshold and budget of the sampling back end, with its reason."""

# --- The promise

# Targets that were typed, or any where there is no data, count as if they were the means of this many rows.
TYPED_ROWS = 100_000
# The audit's root-mean-square miss, in standard errors of the data, that an answer may have.
MOST_MISS = 1.0
# Used without `--seed`.
DEFAULT_SEED = 0

# --- The chains

# Enough that NumPy's overhead for each call is small, and few enough that a sweep stays in the cache.
MOST_CHAINS, FEWEST_CHAINS = 4096, 512
# Between those, as many as make a sweep take about this much work.
SWEEP_WORK = 2e7
# Independent groups of chains, whose scatter gives every error. With 32, an error is itself good to 13%.
BATCHES = 32
# A forbidden cell scores this far below the rest: e^-60 is past what any run could draw.
WALL = 60.0
# Variables that zeros lock together are also updated as one, up to this many combinations of values.
MOST_JOINT_VALUES = 256
# Pairs go in a dense matrix up to this many indicators. Past it the batches' Gram matrices pass 250 MB.
MOST_INDICATORS = 1400
# Outcomes are gathered until each batch has this many for a Gram matrix. With fewer, writing it out is all the cost.
GRAM_OUTCOMES = 512
# Fields are one matrix product for this many indicators, and are then corrected one variable at a time.
PANEL = 16
# Binary variables are also offered a jump, all at once, every so many sweeps, while this share of the chains takes it.
JUMP_EVERY, LEAST_JUMPING = 2, 0.01
# Jumps come from mean-field iterations from so many starts, as they stand after a few passes and after many more.
MEAN_FIELD_STARTS, MEAN_FIELD_PASSES = 12, (2, 20)
# Whole steps would oscillate under negative couplings.
MEAN_FIELD_STEP = 0.7
# How many numbers a temporary array may hold.
BLOCK = 2**21

# Each cell has a count for each batch, in a few runs at once, and entries in the preconditioner.
BYTES_A_CELL = 1500

# --- Work, in units of about a nanosecond, for one chain in one sweep

# Drawing one of two values; one value of more; one look-up in a table; one entry of the dense matrix.
BINARY_WORK, VALUE_WORK, LOOKUP_WORK, PRODUCT_WORK = 5.0, 8.0, 4.0, 0.06
# What a chain costs however small the model: mostly choosing and judging a jump.
CHAIN_WORK = 150.0
# A model that takes more than this for one chain's sweep could not draw a useful sample within the budget.
MOST_SAMPLE_WORK = 5e5
# Fitting stops here, at about a minute and a half. The audits have as much again.
BUDGET = 9e10
# Small models are run for at least this long in their last round, whatever the data's errors would allow.
LEAST_WORK = 1e8

# --- Fitting

# A round is a run of the chains and then a Newton step. It starts this short, and doubles when noise is all it sees.
FIRST_SWEEPS, MOST_SWEEPS = 4, 2048
# The miss is taken for noise when its mean square is within this many times the noise's. At rest that ratio is 1.5.
SETTLED = 2.5
# After so many rounds, or fewer long ones, their length doubles anyway: lagging chains look like a lasting miss.
MOST_ROUNDS, FEWEST_ROUNDS = 60, 4
# From this length on, fitting ends if a round does not settle, or doubling it left this share of the noise.
PATIENT_SWEEPS, LEAST_GAIN = 128, 0.9
# A Newton step costs about as much as this many sweeps.
STEP_SWEEPS = 20
# The last round's noise, in standard errors of the data. The audit adds about as much again.
FIT_NOISE = 0.55
# The share of a round that lets the chains catch up with the last step, and is not counted.
CATCHING_UP, MOST_CATCHING_UP = 0.25, 32
# Of the Newton step. A whole one would keep only the last round's noise, and overshoot where the Hessian is too low.
STEP = 0.8
# A step moves the log-probability of a typical outcome by about this at most, so that the sample still speaks for it.
RADIUS = 1.0
# Nor does it move any one cell's score by more than this: a cell that was never seen has no curvature.
MOST_CELL_STEP = 2.0
# A step is taken back if the slope along it has turned round and grown by this factor, and is not noise.
OVERSHOOT = 2.0
# The radius is halved then, and regains this factor with each step that stands.
GROWTH = 1.3
# A step shrinks by this factor while the reweighted sample says that it passes the minimum.
SHORTENING, MOST_SHORTENINGS = 0.8, 30
# Sweeps of a round that are kept, and how many sweeps' worth is drawn from those for the Hessian and the line search.
KEPT_SWEEPS, HESSIAN_SWEEPS = 64, 2
# The independent model's Hessian is added so many times over. That slows the weak directions, which are mostly noise,
# and not the strong ones. Noise in a step raises a rare mode's weight, whatever its sign.
LEAST_DAMPING, MOST_DAMPING = 0.01, 12.0
# The least is this once the columns are as many as the sample's outcomes.
SAMPLE_DAMPING = 0.5
# It rises by the first factor after a miss this many times its forecast, and otherwise falls by the second.
SURPRISE, DAMPING_RISE, DAMPING_FALL = 1.5, 2.5, 1.2
# A step is followed by a correction on the reweighted sample, damped this many times more.
CORRECTION_DAMPING = 10.0
# No round checks the last step before the audit, so it is damped this many times more.
LAST_DAMPING = 5.0
# A noisy gradient does not repay an exact solve.
MOST_CG_STEPS, CG_TOLERANCE = 10, 0.1
# Times that a step is solved again, with the multipliers that would have changed sign held at 0.
ACTIVE_SET_PASSES = 4
# Of each column's variance: makes the preconditioner definite where columns depend on each other.
RIDGE = 1e-6
# So many solves leave only the dependent part of a random vector, whose entries then pass this share of it.
FLAT_PASSES, FLAT = 6, 1e-3
# The preconditioner takes tables of one shape whole up to this many entries, and otherwise only their diagonal.
MOST_BLOCK_ENTRIES = 8e6
# The variances of features that span several tables: each exactly up to this many, then from as many random probes.
PROBES = 64

# --- Boundaries

# A cell's probability is worked out from the targets in tables of up to this many cells.
MOST_LOCAL_CELLS = 64
# It is 0 within this share of the terms that make it up, which is what float64 leaves of an exact 0.
IMPLIED_ZERO = 1e-13
# Smaller entries of a pseudo-inverse or a projection are rounding.
NEGLIGIBLE = 1e-9
# Each pass follows zeros one table further.
MOST_PASSES = 20

# --- The audit

# Scattered starts get this long to meet, then twice as long, and so on up to the second number.
FIRST_BURN_IN, MOST_BURN_IN = 16, 1024
# The chance that chains which do agree are taken to differ. That costs only a longer run.
FALSE_ALARM = 1e-3
# The audit runs this many times as long as the last round, and at least so many sweeps.
AUDIT_LENGTH, FEWEST_AUDIT_SWEEPS = 1.5, 48
# Chains are stuck if a variable's mean in the first third of each says this much about its mean in the last third.
MOST_MEMORY = 0.2
# With few chains, that correlation must also be this many times its own standard error.
MEMORY_ERRORS = 6
# A variable that moved in fewer chains than this says nothing about that.
FEWEST_MOVERS = 100
# Fitting goes on after a failed audit, with twice the effort, up to this many audits in all.
MOST_AUDITS = 4
# Chains that fail to mix so many times are given up on. After the first, the fit may yet remove a stray mode.
MOST_UNMIXED = 2
# So many of the audit's outcomes check the tables against the expressions as written, to this share of their size.
SPOT_CHECKS, SPOT_CHECK_SHARE = 16, 1e-9
# Queries are answered from at most this many of the audit's outcomes, and this many values in all.
MOST_KEPT, MOST_KEPT_VALUES = 2**19, 2**26
# `sample` takes an outcome from each chain every so many autocorrelation times.
THINNING = 4
# A plug-in entropy is low by (cells − 1) / 2n. It is refused with fewer outcomes than this for each cell seen.
OUTCOMES_A_CELL = 8

# --- log Z

# Annealing starts with this many steps and chains, and takes four times the steps until log Z is good to the error.
FIRST_ANNEALING_STEPS, MOST_ANNEALING_STEPS, ANNEALING_CHAINS = 128, 8192, 1024
LOG_Z_ERROR = 0.05
# The annealed chains must have the audit's marginals, to this many standard errors, or they have missed a mode.
MOST_ANNEALING_MISS = 6
# Below this effective share of the chains, the weights' scatter no longer shows their error.
LEAST_EFFECTIVE_SHARE = 0.2
