"""Draws of a supercluster's loadings, and of each of its clusters' noise."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa import algebra
from bayesforge_lite.imifa.algebra import add_multiple, inner, rescale, square
from bayesforge_lite.imifa.analyser import ROUNDING_MARGIN
from bayesforge_lite.imifa.base import Base, slab_dof
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.linalg import cholesky, solve_lower, solve_upper
from bayesforge_lite.numerics.variates import accepts, draw_gamma


class Sharers(NamedTuple):
    """The clusters of one supercluster, with their rows side by side.

    Attributes:
        residuals: `(columns, rows)`, weighted, and whitened by the noise of their own cluster.
        bounds: Where each cluster's rows begin, and where the last one's end.
        noises: `(clusters, columns)`.
        roundings: Likewise, the weighted sums of their cells' rounding variances.
        pooled: `(columns,)` harmonic means of the noises, to which the base measure applies.
    """

    residuals: np.ndarray
    bounds: np.ndarray
    noises: np.ndarray
    roundings: np.ndarray
    pooled: np.ndarray


@allocating_kernel
def draw_each_noise(
    sharers: Sharers, loadings: np.ndarray, base: Base, scale: float, tie: float, rng: Generator
) -> None:
    """A Metropolis step for each cluster and column, with the scores integrated out.

    It multiplies the noise's precision by `stretch ** 2`, and so the residuals by `stretch`.
    """
    (rank, width), count = loadings.shape, len(sharers.noises)
    projected, shares = algebra.product(loadings, sharers.residuals), np.empty(rank)
    for h in range(rank):
        shares[h] = 1 / (1 + square(loadings[h]))
    for k in range(count):
        start, stop = sharers.bounds[k], sharers.bounds[k + 1]
        for j in range(width):
            column, noise = sharers.residuals[j, start:stop], sharers.noises[k, j]
            scatter, unexplained, variance, pull = square(column), ROUNDING_MARGIN, 1.0, 0.0
            for h in range(rank):
                loading, along = loadings[h, j], inner(projected[h, start:stop], column)
                unexplained -= shares[h] * loading * loading
                variance += loading * loading
                pull += shares[h] * loading * (along - loading * scatter)
            information = (stop - start) * (1 + variance * unexplained) + 4 * tie
            shift = 2 * rng.standard_normal() / math.sqrt(information)
            stretch, growth = math.exp(shift), math.expm1(2 * shift)
            of_pooled = growth * sharers.pooled[j] / (count * noise)
            log_ratio = (stop - start + 2 * tie) * shift + pull * (stretch - 1)
            log_ratio -= growth * (scatter * unexplained + sharers.roundings[k, j] / noise) / 2
            log_ratio += (base.noise_shape - count * tie) * math.log1p(of_pooled)
            rate = base.noise_shape * base.noise_level[j] * scale / sharers.pooled[j]
            if accepts(log_ratio - rate * of_pooled, rng):
                for h in range(rank):
                    add_multiple(projected[h, start:stop], (stretch - 1) * loadings[h, j], column)
                rescale(column, stretch)
                sharers.noises[k, j] /= 1 + growth
                sharers.pooled[j] /= 1 + of_pooled


@allocating_kernel
def draw_loadings_and_noise(
    sharers: Sharers, loadings: np.ndarray, base: Base, scale: float, rng: Generator
) -> None:
    """Draw scores, then regress each column on them, for its loadings and a multiple of its noises.

    The scale of the scores is traded against that of the loadings in the same step (parameter
    expansion; Liu & Wu 1999). Without that, strong factors barely move.
    """
    (width, count), rank = sharers.residuals.shape, len(loadings)
    scores = algebra.product(loadings, sharers.residuals)
    slab_root = algebra.draw_bartlett(rank, slab_dof(rank) + width, rng)
    precision, old_scale = np.empty((rank, rank)), np.empty((rank, rank))
    for h in range(rank):
        deviation = 1 / math.sqrt(1 + square(loadings[h]))
        for i in range(count):
            scores[h, i] = deviation * (deviation * scores[h, i] + rng.standard_normal())
        rescale(slab_root[h], 1 / math.sqrt(base.slab_scale + square(loadings[h])))
        for k in range(h + 1):
            of_scores, of_slab = inner(scores[h], scores[k]), inner(slab_root[h], slab_root[k])
            precision[h, k] = of_scores + of_slab
            old_scale[h, k] = of_scores + base.slab_scale * of_slab
    cholesky(precision, rank)
    cholesky(old_scale, rank)
    new_scale = algebra.draw_bartlett(rank, count + slab_dof(rank), rng)

    for j, slope in enumerate(algebra.row_products(sharers.residuals, scores)):
        left = ROUNDING_MARGIN * square(sharers.residuals[j]) - solve_lower(precision, slope, rank)
        for k in range(len(sharers.noises)):
            left += sharers.roundings[k, j] / sharers.noises[k, j]
        rate = base.noise_shape * base.noise_level[j] * scale / sharers.pooled[j] + left / 2
        multiple = 1 / draw_gamma(base.noise_shape + count / 2, rate, rng)
        sharers.pooled[j] *= multiple
        for k in range(len(sharers.noises)):
            sharers.noises[k, j] *= multiple
        for h in range(rank):
            slope[h] = slope[h] / math.sqrt(multiple) + rng.standard_normal()
        solve_upper(precision, slope, rank)
        for h in range(rank):
            slope[h] *= old_scale[h, h]
            for k in range(h + 1, rank):
                slope[h] += old_scale[k, h] * slope[k]
        solve_lower(new_scale, slope, rank)
        for h in range(rank):
            loadings[h, j] = slope[h]
    algebra.to_principal_axes(loadings)
