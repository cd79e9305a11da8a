"""The Gibbs draw of the noise and loadings that the clusters of one kind share."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factor_mixtures.algebra import (
    array_kernel,
    draw_bartlett,
    inner,
    rescale,
    row_products,
    square,
    to_principal_axes,
)
from bayesforge_lite.factor_mixtures.analyser import ROUNDING_MARGIN, Analyser, project
from bayesforge_lite.factor_mixtures.base import Base, slab_dof
from bayesforge_lite.numerics.lean import lean_kernel
from bayesforge_lite.numerics.linalg import cholesky, solve_lower, solve_upper
from bayesforge_lite.numerics.variates import draw_gamma


@array_kernel
def gather(cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The block of some rows."""
    block = np.empty((len(cells), len(rows)))
    for j in range(len(cells)):
        for i in range(len(rows)):
            block[j, i] = cells[j, rows[i]]
    return block


@array_kernel
def draw_noise_and_loadings(
    cluster: Analyser, residuals: np.ndarray, roots: np.ndarray, base: Base, rng: Generator
) -> np.ndarray:
    """Draw scores, then regress each column of the weighted residuals on them, in place.

    `roots` is `(clusters, rows)`: the roots of the weights of each cluster's rows, else 0. Returns
    what the factors add to each cluster's weighted sum, given the scores.

    The scale of the scores is traded against that of the loadings in the same step (parameter
    expansion; Liu & Wu 1999). Without that, strong factors barely move.
    """
    width, count = residuals.shape
    rank, loadings, mass = len(cluster.loadings), cluster.loadings, 0.0
    for k in range(len(roots)):
        mass += square(roots[k])
    scores = _draw_scores(Analyser(np.zeros(width), cluster.noise, loadings), residuals, rng)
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

    slopes, score_sums = row_products(residuals, scores), row_products(roots, scores)
    common = np.empty((len(roots), width))
    for j in range(width):
        slope = slopes[j]
        unexplained = ROUNDING_MARGIN * square(residuals[j]) - solve_lower(precision, slope, rank)
        rate = base.noise_shape * base.noise_level[j] + (unexplained + mass * base.blur[j]) / 2
        cluster.noise[j] = 1 / draw_gamma(base.noise_shape + count / 2, rate, rng)
        deviation = math.sqrt(cluster.noise[j])
        for h in range(rank):
            slope[h] = slope[h] / deviation + rng.standard_normal()
        solve_upper(precision, slope, rank)
        for k in range(len(roots)):
            common[k, j] = deviation * inner(slope, score_sums[k])
        _times_transpose(old_scale, slope)
        solve_lower(new_scale, slope, rank)
        for h in range(rank):
            loadings[h, j] = slope[h]
    to_principal_axes(loadings)
    return common


@array_kernel
def _draw_scores(cluster: Analyser, block: np.ndarray, rng: Generator) -> np.ndarray:
    scores = project(cluster, block)
    for h in range(len(scores)):
        variance = 1 / (1 + square(cluster.loadings[h]))
        deviation = math.sqrt(variance)
        for i in range(block.shape[1]):
            scores[h, i] = variance * scores[h, i] + deviation * rng.standard_normal()
    return scores


@lean_kernel
def _times_transpose(factor: np.ndarray, vector: np.ndarray) -> None:
    for h in range(len(vector)):
        vector[h] *= factor[h, h]
        for k in range(h + 1, len(vector)):
            vector[h] += factor[k, h] * vector[k]
