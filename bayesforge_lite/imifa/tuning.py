"""Every tuning value of `imifa`. Variances are those of standardised columns."""

import numpy as np

# ---- The model

EXPECTED_FACTORS = 3.0  # the mean of their Poisson prior
SLAB_DOF = 3.0  # of the t prior on a factor's loadings
TAIL_DOFS = np.array([4.0, 5.5, 8, 12, 20, 40, 100, np.inf])  # equally likely
DIRICHLET_WEIGHT = 4.0  # of each of a fixed number of clusters
# The concentration of the superclusters' Chinese restaurant process. Sharing then costs a cluster
# some 9 nats. Any cheaper, and stray rows would open clusters on the loadings of others.
SHARING_ALPHA = 1e4
# With this many rows a column, clusters that differ in noise can pay for loadings of their own.
# If they could share them, cheap clusters would trace every bend in the data.
ROWS_A_COLUMN_TO_SHARE_NOISE = 10
# Standard deviations of the clusters' means in a column, with their prior weights. The far nodes
# are for outliers. A lowest node, the standard error of the column's mean, is added to these.
NODES = {0.15: 0.1, 0.4: 0.2, 1.0: 0.3, 3.0: 0.04, 30.0: 0.005, 1e3: 1e-3, 1e6: 1e-3, 1e11: 1e-3}
LOWEST_NODE_WEIGHT = 0.35
LONE_MEAN_VARIANCE = 100.0  # with `clusters=1`
TRACE_OF_ROUNDING = 1e-6  # the most rounding variance with `clusters=1`
# A few cells this far out would widen the prior on every cluster's mean, until none paid its way.
GROSS, MOST_GROSS_CELLS, MOST_GROSS_SHARE = 50, 5, 0.15

# ---- What is reported

LEAST_STRENGTH = 0.5  # of a factor that counts, beyond chance
ALIGNED_DRAWS = 200  # that the loadings average

# ---- The start

# From so many columns, and up to so many factors, k-means runs on factor scores, so many times.
FEWEST_COLUMNS_SPHERED, MOST_FACTORS_SPHERED, SPHERED_RESTARTS = 30, 12, 10
TRIAL_SWEEPS = 40  # given to a copy of the chain in which no clusters share
EVIDENCE_DRAWS = 5  # behind the estimate of each one's evidence
# Such estimates err by some 10 nats, and by more in more columns.
CLEAR_NATS, CLEAR_NATS_A_COLUMN = 25, 2

# ---- The run

WARMUP, SNAPSHOTS = 150, 250
SEARCH_SWEEPS, LONE_SEARCH_SWEEPS = 100, 5  # of the warm-up; the second with `clusters=1`

# ---- The moves

SMALL_CELLS = 25_000  # up to which a sweep has twice the Gibbs scans
METROPOLIS_STEPS = 3  # on the shape of the noise's prior, in a scan
RANK_MOVE_SHARE = 0.5  # of the scans, which try a factor's birth or death
POWER_STEPS = 8  # towards the eigenvector near which a factor is born
UNIFORM_SHARE = 0.1  # of births, which take any direction
WIDENING = 1.3  # of the proposal of a new factor's strength
UNREFINED_SHARE = 0.25  # of first cuts, proposed as they are: a side may be too small to fit
HOLDING_SHARE = 0.6  # of moves on clusters, in which the others keep their parameters
# Where the second part of a split goes: the first part's supercluster, a new one, or any other.
SAME_SUPERCLUSTER, NEW_SUPERCLUSTER, OTHER_SUPERCLUSTER = 0.4, 0.5, 0.1

# ---- The approximations behind proposals

# With more columns, the noise variances are nearly independent in the posterior.
MOST_COLUMNS_COUPLED, MOST_COLUMNS_COUPLED_IF_HELD = 32, 64
MOST_COLUMNS_COMPRESSED = 128  # up to which many rows are replaced by the root of their scatter
FIRST_AXES, SPARE_AXES = 8, 3  # eigenvectors found at first, and kept beyond the likely rank
NEGLIGIBLE_RANK = 0.02  # the probability below which a further rank needs no eigenvector
HOPELESS = 12.0  # nats below the best number of factors, past which larger ones are not tried
LEAST_RANK_WEIGHT = 1e-3  # in the proposal of the number of factors
SETTLED = 0.2  # a fit stops once a step gains fewer nats
NEWTON_STEPS = 8  # for one factor's strength
HELD_NOISE_STEPS = 12  # for a cluster's noise, given its loadings
SCORING_STEPS, RATIO_ROUNDS, RATIO_STEPS = 10, 2, 3  # for a supercluster, and its noises' ratios
NODE_ROUNDS = 3  # between the means' variances and their shared error
LAUNCH_ROUNDS, MOST_LAUNCH_ROWS, LLOYD_STEPS = 5, 1000, 8  # that refine a split
MOST_LEVERAGE = 0.75  # of a row that is left out of its side's fit
# Some allocations come from a Polya urn, so that any two clusters can be proposed for a merge.
URN_SHARE, URN_WEIGHT = 0.03, 0.5
