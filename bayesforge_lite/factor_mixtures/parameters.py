"""The Gibbs draw of one cluster's noise and loadings."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factor_mixtures.algebra import (
    array_kernel,
    array_step,
    draw_bartlett,
    inner,
    rescale,
    row_products,
    square,
    to_principal_axes,
)
from bayesforge_lite.factor_mixtures.analyser import ROUNDING_MARGIN, Analyser, project
from bayesforge_lite.factor_mixtures.base import Base, slab_dof
from bayesforge_lite.numerics.lean import step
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


@array_step
def averages(block: np.ndarray) -> np.ndarray:
    """The mean of each row of a matrix."""
    result = np.empty(len(block))
    for j in range(len(block)):
        total = 0.0
        for i in range(block.shape[1]):
            total += block[j, i]
        result[j] = total / block.shape[1]
    return result


@step
def subtract(block: np.ndarray, centre: np.ndarray) -> None:
    for j in range(len(block)):
        cells, value = block[j], centre[j]
        for i in range(len(cells)):
            cells[i] -= value


@array_step
def draw_noise_and_loadings(
    cluster: Analyser, residuals: np.ndarray, base: Base, rng: Generator
) -> np.ndarray:
    """Draw scores, then regress each column of the rows less the mean on them, in place.

    Returns what the factors add to the rows' average, given those scores.

    The scale of the scores is traded against that of the loadings in the same step (parameter
    expansion; Liu & Wu 1999). Without that, strong factors barely move.
    """
    width, count = residuals.shape
    rank, loadings = len(cluster.loadings), cluster.loadings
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

    slopes, mean_scores, common = row_products(residuals, scores), averages(scores), np.empty(width)
    for j in range(width):
        slope = slopes[j]
        unexplained = ROUNDING_MARGIN * square(residuals[j]) - solve_lower(precision, slope, rank)
        rate = base.noise_shape * base.noise_level[j] + (unexplained + count * base.blur[j]) / 2
        cluster.noise[j] = 1 / draw_gamma(base.noise_shape + count / 2, rate, rng)
        deviation = math.sqrt(cluster.noise[j])
        for h in range(rank):
            slope[h] = slope[h] / deviation + rng.standard_normal()
        solve_upper(precision, slope, rank)
        common[j] = deviation * inner(slope, mean_scores)
        _times_transpose(old_scale, slope)
        solve_lower(new_scale, slope, rank)
        for h in range(rank):
            loadings[h, j] = slope[h]
    to_principal_axes(loadings)
    return common


@array_step
def _draw_scores(cluster: Analyser, block: np.ndarray, rng: Generator) -> np.ndarray:
    scores = project(cluster, block)
    for h in range(len(scores)):
        variance = 1 / (1 + square(cluster.loadings[h]))
        deviation = math.sqrt(variance)
        for i in range(block.shape[1]):
            scores[h, i] = variance * scores[h, i] + deviation * rng.standard_normal()
    return scores


@step
def _times_transpose(factor: np.ndarray, vector: np.ndarray) -> None:
    for h in range(len(vector)):
        vector[h] *= factor[h, h]
        for k in range(h + 1, len(vector)):
            vector[h] += factor[k, h] * vector[k]
