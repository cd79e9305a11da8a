"""Every tuning value of `dpmm`. A textbook family's default prior stands in its own module.

`benchmarks/dpmm_ablation.py` measures what each rule of the default model is worth.
"""

import numpy as np

# ---- The default model: views. Distances are in a column's standard deviations.

POWERS = np.arange(-20, 41) / 20
POWER_SD, ODDS_OF_NO_POWER = 1.0, 0.5  # the prior: normal about 1, with more mass on 1 itself
RANKED_POWER = (1.0, 1.0, 4.0, -3.0, 3.0)  # the `POWER` record of normal scores
ATOM_SHARE = 0.01  # of a ranked column's rows, from which a tied value is an atom
RANK_KNOTS = 20  # quantiles between which its other values are interpolated
FLAT_FIT, FLAT_GAIN = 0.01, 2.0  # a flat column's least p-value, and its nats over two normals
RELATED = 3.5  # standard errors of a correlation
FINEST_STEP = 0.02  # finer rounding is ignored
WIDEST_HEAP = 0.5  # the half width of a heap's interval, at most
# A table is wide past one numeric column for so many rows, kept between these numbers.
ROWS_A_COLUMN, WIDE_FROM = 15, (20, 40)
MOST_AXES = 15  # principal ones. More would make a component too dear for a sample to pay for
TWO_GROUPS = 0.22  # a column is an axis if its best cut leaves less of its variance

# ---- The default model: components

# The bound on kappa is (KAPPA_ROWS / rows) ** (KAPPA_EXPONENT * sqrt(columns)), within limits.
KAPPA_ROWS, KAPPA_EXPONENT, KAPPA_LIMITS = 20, 1.15, (1e-4, 0.5)
EXCESS_DF = {"median": 15.0, "log_sd": 1.5, "most": 1000.0}  # large if components share a shape
TYPICAL_EXCESS_DF = {"median": 10.0, "log_sd": 2.0, "most": 500.0}  # large if that is diagonal
TARGET_RATE, LEAST_VARIANCE = 0.005, 1e-6  # the prior on that diagonal, and its floor
TAIL_DOFS = np.array([3.0, 4, 5, 6.5, 8.5, 11, 15, 21, 30, 50, 100, 1000])  # equally likely
BACKGROUND_SCALE = 1.5  # of the Cauchy distribution of strays
STRAY_PRIOR = 1.0  # their share is Beta(1, this times the rows)

# ---- The default model: its start and its run

# Pilot runs begin from so many k-means centres, in columns that are standardised, or weighted by
# how far each falls into two groups, or sphered and then so weighted.
STARTS = (
    *((20, "plain"), (4, "modes"), (8, "sphered"), (2, "plain")),
    *((10, "modes"), (2, "sphered"), (5, "plain"), (14, "sphered")),
)
FIRST_ROUND, ROUND, MOST_ROUNDS = 40, 70, 4  # their scans between selections
PENALTY = 1.5  # nats for each effective parameter, in a pilot's merit
START_VARIANCE, START_EXCESS_DF, START_DOF = 0.5, 50.0, 15.0
TIGHT_STRAYS = 2.0  # the deviation below which a group of strays starts as a component
EXPLORING_SCANS = 6  # once a pilot has taken in all the rows
STUDENT_WARMUP = (20, 20, 10)  # sweeps, for few, more and many rows
SCANS = 2  # in a sweep, but among many rows 1
MOST_PARTNERS, PARTNERS_FROM = 8, 0.8  # columns whose powers move together, and their correlation

# ---- The default model: a larger table's clusters come from samples of its rows

WHOLE_TABLE_ROWS = 750  # up to which the posterior of all the rows gives them
MOST_COPIES = 0.1  # unless more of its rows are copies, on each of which it would put a spike
# The samples double until they have so many rows a cluster. Those of the last few sizes vote.
FIRST_SIZE, LAST_SIZE, ROWS_A_CLUSTER = 300, 9600, 50
SIZES, SAMPLES_A_SIZE = 3, 6
SAMPLED_SHARE = 0.8  # of the rows, at most, so that the samples differ
PANEL_ROWS = 2000  # that every sample votes on
# A sample's fit begins from a k-means centre for so many rows, in a metric as in `STARTS`.
SAMPLE_STARTS, FEWEST_CENTRES = ((30, "plain"), (60, "modes"), (60, "sphered")), 10
SAMPLE_SCANS = (30, 3, 3)  # before each of its draws
SEATING_SCANS = 2  # the first draws the latent cells, on which the second's labels rest
RARE, RARE_ROWS = 0.05, 600  # a cluster below this share is looked at again, in so many rows
CERTAIN = 0.99  # a row is held in a cluster that is so probable

# ---- The textbook models: the choice of family, and wild rows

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

# ---- Their start

START_CLUSTERS = (20, 5, 10, 3)  # k-means centres, by chain
MOST_WILD_CENTRES = 30  # k-means++ spends a centre on each wild row
PILOT_ROWS, PILOT_SWEEPS = 2000, 15  # a chain starts on a sample of the rows
FINITE_PILOTS = 4  # of which a chain with a fixed number of clusters takes the best
SETTLING_SWEEPS = 5  # of the base measure alone, before it may judge any row
MOST_EXPLORING_SWEEPS = 1000  # of splits and merges alone

# ---- The run, of any model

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
