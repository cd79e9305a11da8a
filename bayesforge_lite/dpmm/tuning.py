"""Every tuning value of `dpmm`. Each family's default prior stands in its own module.

None of these changes the posterior, but for those under "The model".
"""

import numpy as np

# ---- The model

# Numeric columns with no family get full covariances up to the first width, given twice as many
# rows, and never past the second.
ALWAYS_FULL, NEVER_FULL = 40, 100
# In between they do if a column's squared correlations with the others, summed and less their
# noise, pass this: diagonal clusters would multiply to trace them.
CORRELATED = 0.3
# Those correlations are taken within so many k-means cells of so many rows.
CORRELATION_CELLS, CORRELATION_ROWS = 20, 2000
# If a cell lies this many spreads out, this share of the prior goes to wider variants of the base
# measure, each of which spreads the centres `REMOTENESS` times wider than the one before.
WILD, REMOTE_SHARE, REMOTENESS = 8.0, 0.02, 10.0

# ---- The start

START_CLUSTERS = (20, 5, 10, 3)  # k-means centres, by chain
MOST_WILD_CENTRES = 30  # k-means++ spends a centre on each wild row
PILOT_ROWS, PILOT_SWEEPS = 2000, 15  # a chain starts on a sample of the rows
SETTLING_SWEEPS = 5  # of the base measure alone, before it may judge any row
MOST_EXPLORING_SWEEPS = 1000  # of splits and merges alone

# ---- The run

# Among many rows a sweep says more, and the base measure is updated several times in each.
FEW_ROWS, MANY_ROWS = 300, 20_000
WARMUP, SNAPSHOTS = (60, 60, 10), (200, 100, 30)  # for few, more and many rows
TYPICAL_CLUSTERS = 10  # for a first guess of a sweep's cost

# ---- The moves

VECTORISED_FROM = 1500  # complete rows from which Neal's algorithm 2 replaces his 3
CUTOFF = 10.0  # nats below a row's own cluster, past which algorithm 2 bounds a likelihood
ORDERING_SAMPLE, ORDERING_CELLS = 5000, 64  # the k-means fit that puts similar rows in one tile
SPLIT_MERGES = 8, 60  # the fewest and the most tries in a sweep
# Pairs are drawn as if from at least this many clusters, or one big one would be split at each try.
FEWEST_CHOICES = 4
# While allocating, a part's posterior is brought up to date each time that it grows by this factor.
REFRESH_GROWTH = 1.04

# NEW
KAPPA_ROWS, KAPPA_LIMITS = 25, (0.002, 0.5)
EXCESS_DF = {"median": 5.0, "log_sd": 1.0, "most": 1000.0}
TYPICAL_EXCESS_DF = {"median": 10.0, "log_sd": 2.0, "most": 500.0}
TARGET_RATE = 0.005
LEAST_VARIANCE = 1e-6
TAIL_DOFS = np.array([3.0, 4, 5, 6.5, 8.5, 11, 15, 21, 30, 50, 100, 1000])
POWERS = np.arange(-20, 41) / 20
POWER_SD, ODDS_OF_NO_POWER = 1.0, 0.5
BACKGROUND_SCALE, STRAY_PRIOR = 1.5, 1.0
ATOM_SHARE, FINEST_STEP, RANK_KNOTS, WIDEST_HEAP = 0.01, 0.02, 20, 0.5
RANKED_POWER = (1.0, 1.0, 4.0, -3.0, 3.0)
START_VARIANCE, START_EXCESS_DF, START_DOF = 0.5, 50.0, 15.0
APART, DIP_BANDWIDTH, MOST_DIP, MOST_STEP, FIRM_SIZE, JOINING_ROWS = 5.5, 0.15, 0.25, 1.0, 25, 5000
FEWEST_MEMBERS, SMALL_SHARE = 5, 0.08
WIDE_FROM, ROWS_A_COLUMN, MOST_AXES = (20, 40), 10, 25
STARTS = (
    (20, "plain"),
    (4, "modes"),
    (8, "sphered"),
    (2, "plain"),
    (10, "modes"),
    (2, "sphered"),
    (5, "plain"),
    (14, "sphered"),
)
ROUNDS = (30, 50, 50)
PENALTY, MARGIN = 1.5, 4.0
SCANS = 3
EXPLORING_SCANS, TIGHT_STRAYS, TWO_GROUPS = 6, 2.0, 0.22
STUDENT_WARMUP = (20, 20, 10)
MOST_PARTNERS, PARTNERS_FROM = 8, 0.8
