"""Learn the base measure from the superclusters."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa import tuning
from bayesforge_lite.imifa.algebra import rescale
from bayesforge_lite.imifa.base import Base, log_slab
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.numerics.linalg import log_product
from bayesforge_lite.numerics.variates import accepts, draw_gamma


@allocating_kernel
def draw_noise_prior(
    noises: list[np.ndarray], scales: list[float], base: Base, rng: Generator
) -> float:
    """Draw the log-uniform shape with the Exponential(1) levels integrated out, then those."""
    count, width, shape = len(noises), len(base.noise_level), base.noise_shape
    precisions, log_noise, all_scales, all_levels = np.zeros(width), 0.0, 0.0, 0.0
    for k in range(count):
        log_noise += log_product(noises[k]) - width * math.log(scales[k])
        all_scales += scales[k]
        for j in range(width):
            precisions[j] += scales[k] / noises[k][j]

    current = _log_noise_marginal(shape, count, precisions, log_noise)
    for reach in (1.0, 3 / math.sqrt(width * count)):  # one cluster says nothing of the shape
        proposed = shape * math.exp(reach * rng.standard_normal())
        if tuning.LEAST_NOISE_SHAPE < proposed < tuning.MOST_NOISE_SHAPE:
            target = _log_noise_marginal(proposed, count, precisions, log_noise)
            if accepts(target - current, rng):
                shape, current = proposed, target
    for j in range(width):
        base.noise_level[j] = draw_gamma(1 + count * shape, 1 + shape * precisions[j], rng)
        all_levels += base.noise_level[j]

    # Multiply the levels and divide the scales by one number, which no noise can see.
    shift = 2 * rng.standard_normal() / math.sqrt(width + count * tuning.NOISE_SCALE_SHAPE)
    of_scales = tuning.NOISE_SCALE_SHAPE * (count * shift + all_scales * math.expm1(-shift))
    if accepts(width * shift - all_levels * math.expm1(shift) - of_scales, rng):
        rescale(base.noise_level, math.exp(shift))
    return shape


@lean_kernel
def _log_noise_marginal(
    shape: float, count: int, precisions: np.ndarray, log_noise: float
) -> float:
    each = count * (shape * math.log(shape) - math.lgamma(shape)) + math.lgamma(count * shape + 1)
    total = -shape * log_noise
    for precision in precisions:
        total += each - (count * shape + 1) * math.log1p(shape * precision)
    return total


@allocating_kernel
def draw_slab_scale(all_loadings: list[np.ndarray], scale: float, rng: Generator) -> float:
    """A Metropolis step on the log scale, given the loadings of each supercluster."""
    precision = tuning.SLAB_SHAPE
    for loadings in all_loadings:
        precision += 2 * len(loadings)
    shift = 2 * rng.standard_normal() / math.sqrt(precision)
    proposed = scale * math.exp(shift)
    log_ratio = tuning.SLAB_SHAPE * shift - tuning.SLAB_RATE * (proposed - scale)
    for loadings in all_loadings:
        log_ratio += log_slab(loadings, proposed) - log_slab(loadings, scale)
    return proposed if accepts(log_ratio, rng) else scale
