"""How the time and memory of `m.models.ibp` grow with ten times the rows, or the columns.

Each fit is one chain of a fixed length, from the data to the loadings. Memory is the peak that
`tracemalloc` sees in a second, identical fit.
"""

import tracemalloc
import warnings

import numpy as np
from common import report, timed

from bayesforge_lite import FitWarning, bf

# The sizes of the E. coli simulation, of bfi, and of the images: rows, columns, factors, missing.
CASES = [
    ("loadings", 100, 100, 16, 0),
    ("loadings", 2800, 25, 5, 0.007),
    ("scores", 100, 36, 4, 0),
    ("binary", 100, 36, 4, 0),
]
LINEAR = 12  # ten times, with room for noise in the timing


def simulate(sparsity, rows, columns, factors, missing):
    rng = np.random.default_rng(0)
    scores, loadings = rng.standard_normal((rows, factors)), rng.standard_normal((factors, columns))
    if sparsity == "loadings":
        loadings *= rng.random(loadings.shape) < 1.5 / factors
    else:
        scores = (rng.random(scores.shape) < 0.4) * (1 if sparsity == "binary" else scores)
    values = scores @ loadings + 0.4 * rng.standard_normal((rows, columns))
    return np.where(rng.random(values.shape) < missing, np.nan, values)


def fit(values, sparsity):
    run = {"num_chains": 1, "num_warmup": 100, "num_samples": 100, "progress_bar": False}
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        return bf(rand_seed=False).models.ibp.fit(values, sparsity=sparsity, **run).loadings


def cost(sparsity, *size):
    values = simulate(sparsity, *size)
    tracemalloc.start()
    factors = fit(values, sparsity).shape[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds, _ = timed(fit, values, sparsity)
    print(f"  {size[0]} x {size[1]}: {seconds:.2f} s, {peak / 1e6:.1f} MB, {factors} factors")
    return np.array([seconds, peak])


if __name__ == "__main__":
    for sparsity, rows, columns, *rest in CASES:
        print(f"sparsity={sparsity!r}")
        fit(simulate(sparsity, 50, 10, 2, 0.05), sparsity)
        base = cost(sparsity, rows, columns, *rest)
        for name, size in [("rows", (10 * rows, columns)), ("columns", (rows, 10 * columns))]:
            seconds, memory = cost(sparsity, *size, *rest) / base
            report(f"    time at ten times the {name}", seconds, at_most=LINEAR)
            report(f"    memory at ten times the {name}", memory, at_most=LINEAR)
