"""The thresholds of standard errors, each with its reason."""

CONFIDENCE = 0.95

# The step of a central difference, in standard errors of the number that is moved. Whatever bends within it is too
# far from linear for any standard error, and it leaves about eight digits.
STEP = 1e-4
# But at least this share of the number itself, so that the step is not lost in its rounding.
LEAST_STEP = 1e-12
# If the slopes on the two sides differ by enough to change the error by this share, there is a corner or a jump.
MOST_KINK = 1e-2
# A jump is tried again with a step this much shorter: it may only have been near.
SHORTER_STEP = 1e-2
# If the slopes then differ by less than this share of what they did, it was a bend, and no corner.
SMOOTH_SHRINKING = 0.1
# The step for derivatives by refitting, which are only as good as the solver's tolerance.
REFIT_STEP = 3e-3
# But among a table's rows, a step that long would often take one across its cap.
REFIT_STEP_ON_ROWS = 3e-5
# Directions of the weights that are this close to dependent count as one.
REFIT_RANK = 1e-9
# Each direction costs two solves, whose answers are all kept.
MOST_REFIT_DIRECTIONS = 2000
MOST_REFIT_OUTCOMES = 10**7

# Dependent constraints that drift apart by this share of how far they move no longer have an answer.
MOST_SLACK = 1e-6
# Unless the drift, in standard deviations of their features, is only rounding.
LEAST_DRIFT = 1e-10
# Past this many, the Hessian may never be formed, and only the multipliers of noisy targets are known to be unique.
MOST_MULTIPLIERS = 1000
# Each one's linearised error then takes a run of conjugate gradients. This bounds multipliers × outcomes.
MOST_MULTIPLIER_WORK = 2 * 10**7

# A mean is good to this many tolerances of its spread. An error below that is of a number that is fixed.
SOLVER_NOISE = 10
# Only an error below this share of its estimate, or of 1, is worth that check.
SUSPECT_ERROR = 1e-6
