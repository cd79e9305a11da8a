"""Every tuning value of `dpmm`. Each family's default prior stands in its own module.

None of these changes the posterior, but for those under "The model".
"""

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
