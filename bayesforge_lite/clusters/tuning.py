"""Every tuning value of `clusters`. `benchmarks/dpmm_ablation.py` weighs the rules."""

# ---- Joining the components of one draw

MOST_DIP, MOST_STEP = 0.25, 1.0  # in logs, between components that join
DIP_ERRORS = 2.0  # a shallower dip counts too, if it is so many standard errors deep
USUAL_NEIGHBOURS = 3  # the components near a pair, its own included, for which those limits hold
DIP_BANDWIDTH = 0.15  # as a share of the distance between the centres
JOINING_ROWS = 5000  # that are asked, at most
APART = 5.5  # Mahalanobis' distance from which two components stand well apart
# A small group is a stray, unless it stands well apart, and is tight or has so many rows.
FIRM_SIZE = 25

# ---- Skewed groups

LEAST_GAIN = 10.0  # in nats, that symmetric scales must gain
MOST_PAY = 0.15  # of a cut, over its entropy: that of equal normals about 3.4 apart
SHIFTS, POWERS = (0.01, 0.03, 0.1, 0.3, 1, 3), (0, 1 / 3)  # a shift is in deviations, from the edge
SKEW_DRAWS, SKEW_ROWS, SKEW_COLUMNS = 2, 2000, 50  # that are asked, at most

# ---- What comes back

# Rows are parted if more than this share of the votes part them. A cluster whose stability is
# lower has dissolved (Hennig 2007).
MAJORITY = 0.5
RESAMPLES, RESAMPLED_ROWS = 20, 300  # of the votes, which show how sure their count is

# ---- The tree

TREE_ROWS, TREE_COLUMNS = 300, 30  # of each piece; and principal components of a wider table
TREE_RIDGE = 0.03  # on standardised columns, so that a thin direction does not decide alone
