"""Laplace's approximation of a cluster's noise: the steps that fit it, its draws and density.

`roots` are the `(blocks, size, size)` Cholesky factors of the precision of its logs at the `mode`.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import add_multiple, inner, square
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.linalg import cholesky, solve_lower, solve_upper
from bayesforge_lite.numerics.variates import draw_gamma


@allocating_kernel
def newton_step(blocks: np.ndarray, slack: np.ndarray, slopes: np.ndarray) -> float:
    """Turn `slopes` into a step, and `blocks` into their Cholesky factors. Returns the gain.

    The curvature is that of the blocks less `outer(slack, slack)`: as the scale follows the
    noise, the prior hardly resists a change in all columns at once.
    """
    size = blocks.shape[1]
    for b in range(len(blocks)):
        cholesky(blocks[b], size)
        solve_lower(blocks[b], slopes[b * size : (b + 1) * size], size)
        solve_lower(blocks[b], slack[b * size : (b + 1) * size], size)
    along = inner(slack, slopes)
    multiple = along / (1 - square(slack))
    gain = (square(slopes) + multiple * along) / 2
    add_multiple(slopes, multiple, slack)
    for b in range(len(blocks)):
        solve_upper(blocks[b], slopes[b * size : (b + 1) * size], size)
    return gain


@allocating_kernel
def draw_noise(mode: np.ndarray, roots: np.ndarray, rng: Generator) -> np.ndarray:
    """Log-gamma innovations, so that a variance coupled to no other is inverse gamma."""
    size, noise = roots.shape[1], np.empty(len(mode))
    for b in range(len(roots)):
        root, shifts = roots[b], noise[b * size : (b + 1) * size]
        for j in range(size):
            shape = root[j, j] ** 2
            shifts[j] = -root[j, j] * math.log(draw_gamma(shape, shape, rng))
        solve_upper(root, shifts, size)
    for j in range(len(noise)):
        noise[j] = mode[j] * math.exp(noise[j])
    return noise


@allocating_kernel
def log_noise_proposal(mode: np.ndarray, roots: np.ndarray, noise: np.ndarray) -> float:
    size, shifts, total = roots.shape[1], np.empty(len(noise)), 0.0
    for j in range(len(noise)):
        shifts[j] = math.log(noise[j] / mode[j])
    for b in range(len(roots)):
        root = roots[b]
        for j in range(size):
            shape, log_gamma = root[j, j] ** 2, 0.0
            for k in range(j, size):
                log_gamma -= root[k, j] * shifts[b * size + k] / root[j, j]
            total += shape * (math.log(shape) + log_gamma - math.exp(log_gamma))
            total -= math.lgamma(shape)
    return total
