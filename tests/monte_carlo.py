"""Tolerances that come from the Monte Carlo error."""

import numpy as np

from bayesforge_lite.run.diagnostics import mcse_mean

# A right sampler passes some hundreds of comparisons at this many standard errors.
Z_LIMIT = 4.5


def z_against_exact(chain, exact):
    """Standard errors between the means of `(draws, statistics)` and their exact values."""
    chain = np.asarray(chain, float)
    error = np.maximum(mcse_mean(chain[None]), 1 / len(chain))
    return (chain.mean(axis=0) - exact) / error


def z_between(first, second):
    """Standard errors between the means of two `(draws, statistics)` chains (Geweke 2004)."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    error = np.hypot(mcse_mean(first[None]), mcse_mean(second[None]))
    return (first.mean(axis=0) - second.mean(axis=0)) / np.maximum(error, 1e-12)
