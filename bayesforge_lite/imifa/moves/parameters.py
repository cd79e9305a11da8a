"""Gibbs draws of a supercluster's shared loadings, and of each of its clusters' noise."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import (
    add_multiple,
    draw_bartlett,
    inner,
    product,
    rescale,
    row_products,
    square,
    to_principal_axes,
)
from bayesforge_lite.imifa.analyser import ROUNDING_MARGIN
from bayesforge_lite.imifa.base import Base, noise_rate, slab_dof
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.numerics.linalg import cholesky, solve_lower, solve_upper
from bayesforge_lite.numerics.variates import draw_gamma, draw_modified_half_normal


class SuperclusterRows(NamedTuple):
    """The clusters of one supercluster, with their rows side by side.

    Attributes:
        residuals: `(columns, rows)`, weighted, and whitened by the noise of their own cluster.
        roots: The roots of the rows' weights.
        bounds: Where each cluster's rows begin, and where the last one's end.
        noises: `(clusters, columns)`.
        noise_scales: One for each cluster, or one in all if they share their noise.
    """

    residuals: np.ndarray
    roots: np.ndarray
    bounds: np.ndarray
    noises: np.ndarray
    noise_scales: np.ndarray


@allocating_kernel
def draw_each_noise(
    sharers: SuperclusterRows, loadings: np.ndarray, base: Base, rng: Generator
) -> None:
    """Draw each cluster's noise in place, a column at a time, with the scores integrated out."""
    rank, width = loadings.shape
    projected, shares = product(loadings, sharers.residuals), np.empty(rank)
    for h in range(rank):
        shares[h] = 1 / (1 + square(loadings[h]))
    for k in range(len(sharers.noises)):
        start, stop = sharers.bounds[k], sharers.bounds[k + 1]
        mass, power = square(sharers.roots[start:stop]), stop - start + 2 * base.noise_shape
        for j in range(width):
            column = sharers.residuals[j, start:stop]
            scatter, unexplained, pull = square(column), ROUNDING_MARGIN, 0.0
            for h in range(rank):
                loading, along = loadings[h, j], inner(projected[h, start:stop], column)
                unexplained -= shares[h] * loading * loading
                pull += shares[h] * loading * (along - loading * scatter)
            curvature = noise_rate(base, sharers.noise_scales[k], j, mass) / sharers.noises[k, j]
            curvature += scatter * unexplained / 2
            stretch = draw_modified_half_normal(power, curvature, pull, rng)
            for h in range(rank):
                add_multiple(projected[h, start:stop], (stretch - 1) * loadings[h, j], column)
            rescale(column, stretch)
            sharers.noises[k, j] /= stretch * stretch


@allocating_kernel
def draw_loadings_and_level(
    sharers: SuperclusterRows, loadings: np.ndarray, base: Base, rng: Generator
) -> np.ndarray:
    """Draw scores, then regress each column on them, for its loadings and a multiple of its noises.

    Returns what the factors add to each cluster's weighted sum, given the scores.

    The scale of the scores is traded against that of the loadings in the same step (parameter
    expansion; Liu & Wu 1999). Without that, strong factors barely move.
    """
    (width, count), rank, n_clusters = sharers.residuals.shape, len(loadings), len(sharers.noises)
    scores = _draw_scores(loadings, sharers.residuals, rng)
    slab_root = draw_bartlett(rank, slab_dof(rank) + width, rng)
    for h in range(rank):
        rescale(slab_root[h], 1 / math.sqrt(base.slab_scale + square(loadings[h])))

    precision, old_scale = np.empty((rank, rank)), np.empty((rank, rank))
    for h in range(rank):
        for k in range(h + 1):
            of_scores, of_slab = inner(scores[h], scores[k]), inner(slab_root[h], slab_root[k])
            precision[h, k] = of_scores + of_slab
            old_scale[h, k] = of_scores + base.slab_scale * of_slab
    cholesky(precision, rank)
    cholesky(old_scale, rank)
    new_scale = draw_bartlett(rank, count + slab_dof(rank), rng)

    masses, score_sums = np.empty(n_clusters), np.empty((n_clusters, rank))
    for k in range(n_clusters):
        start, stop = sharers.bounds[k], sharers.bounds[k + 1]
        masses[k] = square(sharers.roots[start:stop])
        for h in range(rank):
            score_sums[k, h] = inner(sharers.roots[start:stop], scores[h, start:stop])

    slopes, common = row_products(sharers.residuals, scores), np.empty((n_clusters, width))
    for j in range(width):
        slope = slopes[j]
        rate = ROUNDING_MARGIN * square(sharers.residuals[j]) - solve_lower(precision, slope, rank)
        rate /= 2
        for k in range(n_clusters):
            noise_scale = (
                sharers.noise_scales[k] if k < len(sharers.noise_scales) else 0.0
            )  # one prior counts once
            rate += noise_rate(base, noise_scale, j, masses[k]) / sharers.noises[k, j]
        multiple = 1 / draw_gamma(
            len(sharers.noise_scales) * base.noise_shape + count / 2, rate, rng
        )
        for h in range(rank):
            slope[h] = slope[h] / math.sqrt(multiple) + rng.standard_normal()
        solve_upper(precision, slope, rank)
        for k in range(n_clusters):
            sharers.noises[k, j] *= multiple
            common[k, j] = math.sqrt(sharers.noises[k, j]) * inner(slope, score_sums[k])
        _times_transpose(old_scale, slope)
        solve_lower(new_scale, slope, rank)
        for h in range(rank):
            loadings[h, j] = slope[h]
    to_principal_axes(loadings)
    return common


@allocating_kernel
def _draw_scores(loadings: np.ndarray, residuals: np.ndarray, rng: Generator) -> np.ndarray:
    scores = product(loadings, residuals)
    for h in range(len(scores)):
        variance = 1 / (1 + square(loadings[h]))
        deviation = math.sqrt(variance)
        for i in range(scores.shape[1]):
            scores[h, i] = variance * scores[h, i] + deviation * rng.standard_normal()
    return scores


@lean_kernel
def _times_transpose(factor: np.ndarray, vector: np.ndarray) -> None:
    for h in range(len(vector)):
        vector[h] *= factor[h, h]
        for k in range(h + 1, len(vector)):
            vector[h] += factor[k, h] * vector[k]
