"""Every tuning value of hand-written models. None changes the posterior."""

# ---- The run

DRAWS = 1000  # of the warm-up, and after it
TYPICAL_STEPS = 30  # gradients in a draw, for a first guess of its cost

# ---- The start

TRIES, RADIUS = 100, 2.0  # uniform points of the unconstrained space, until one has a density
LEAST_TRAVEL = 1e-3  # on that scale; a chain that is nearer its start has never left it

# ---- NUTS

MOST_UNKNOWNS_FOR_DENSE_MASS = 30
SHORTEST_WINDOW = 8  # draws from which the mass matrix is estimated
FIRST_DEPTH = 5  # early trees may deepen by one with each window, as the scale becomes known
# Varying the step a little stops trajectories from resonating with the posterior's period.
STEP_JITTER = 0.1
DIVERGENT_ENERGY = 1000.0
ENERGY_TOLERANCE, MOST_SUBSTEPS = 2.0, 32  # a mixture's step is halved until it errs by less

# ---- Mixtures

RESTARTS, MOST_ROWS = 4, 5000  # k-means solutions, and the rows that they see
ROUND, MAX_ROUNDS = 15, 20  # draws between retunings while a start settles, and rounds of them
DEPTH, FIRST_STEP = 5, 0.25  # the tree depth and first step size of those draws
SHORTEST_WINDOW_TO_REORDER = 40
RECENT_DRAWS, SMALLEST_CLUSTER = 50, 5  # that decide whether components share a cluster
