"""Learn the base measure from the clusters."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import rescale
from bayesforge_lite.imifa.base import Base, log_slab
from bayesforge_lite.imifa.tuning import METROPOLIS_STEPS
from bayesforge_lite.numerics.constants import LOG_2PI
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.numerics.linalg import log_product
from bayesforge_lite.numerics.variates import accepts, draw_categorical, draw_gamma


class Hyperprior(NamedTuple):
    """The noise shape is log-uniform, each noise level Exponential(1), and the slab scale gamma."""

    least_noise_shape: float
    most_noise_shape: float
    slab_shape: float
    slab_rate: float


class VarianceGrid(NamedTuple):
    """The values that a column's `mean_variance` can take, and their log prior probabilities."""

    variances: np.ndarray
    log_weights: np.ndarray


@allocating_kernel
def node_log_weights(grid: VarianceGrid, means: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """`(columns, nodes)` log joint densities of each node and the `(clusters, columns)` means.

    The means are seen with errors of these variances.
    """
    n_clusters, width = means.shape
    table, totals = np.empty((width, len(grid.variances))), np.empty(n_clusters)
    for j in range(width):
        for node in range(len(grid.variances)):
            distance = n_clusters * LOG_2PI
            for k in range(n_clusters):
                totals[k] = grid.variances[node] + errors[k, j]
                distance += means[k, j] * means[k, j] / totals[k]
            table[j, node] = grid.log_weights[node] - (distance + log_product(totals)) / 2
    return table


@lean_kernel
def draw_nodes(
    grid: VarianceGrid, table: np.ndarray, variances: np.ndarray, rng: Generator
) -> None:
    """Fill `variances` with draws by the log weights in `table`, which is spoilt."""
    for j in range(len(table)):
        variances[j] = grid.variances[draw_categorical(table[j], table.shape[1], rng)]


@allocating_kernel
def draw_noise_prior(
    noises: list[np.ndarray],
    noise_scales: list[float],
    base: Base,
    prior: Hyperprior,
    rng: Generator,
) -> float:
    """Draw the noise shape with the levels integrated out, then the levels in place."""
    n_clusters, width = len(noises), len(base.noise_level)
    precisions, log_noise = np.zeros(width), 0.0
    for k in range(n_clusters):
        log_noise += log_product(noises[k]) - width * math.log(noise_scales[k])
        for j in range(width):
            precisions[j] += noise_scales[k] / noises[k][j]

    shape, rates = base.noise_shape, np.empty(width)
    current = _log_noise_marginal(shape, n_clusters, precisions, log_noise, rates)
    for attempt in range(METROPOLIS_STEPS):
        # One cluster says nothing of the shape, so long steps are tried too.
        reach = 1.0 if attempt == 0 else 3 / math.sqrt(width * n_clusters)
        proposed = shape * math.exp(reach * rng.standard_normal())
        if prior.least_noise_shape < proposed < prior.most_noise_shape:
            target = _log_noise_marginal(proposed, n_clusters, precisions, log_noise, rates)
            if accepts(target - current, rng):
                shape, current = proposed, target
    for j in range(width):
        base.noise_level[j] = draw_gamma(1 + n_clusters * shape, 1 + shape * precisions[j], rng)
    _trade_levels(base, noise_scales, rng)
    return shape


@allocating_kernel
def _trade_levels(base: Base, noise_scales: list[float], rng: Generator) -> None:
    """Multiply the levels and divide the noise scales by one number, which no noise can see."""
    rate = 0.0
    for j in range(len(base.noise_level)):
        rate += base.noise_level[j]
    for k in range(len(noise_scales)):
        rate += base.noise_scale_shape / noise_scales[k]
    shape = len(base.noise_level) + base.noise_scale_shape * len(noise_scales)
    rescale(base.noise_level, draw_gamma(shape, rate, rng))


@lean_kernel
def _log_noise_marginal(
    shape: float, n_clusters: int, precisions: np.ndarray, log_noise: float, rates: np.ndarray
) -> float:
    total_shape = n_clusters * shape
    for j in range(len(rates)):
        rates[j] = 1 + shape * precisions[j]
    each = total_shape * math.log(shape) - n_clusters * math.lgamma(shape)
    each += math.lgamma(total_shape + 1)
    return len(rates) * each - shape * log_noise - (total_shape + 1) * log_product(rates)


@allocating_kernel
def draw_slab_scale(
    superclusters: list[np.ndarray], scale: float, prior: Hyperprior, rng: Generator
) -> float:
    """A Metropolis step on the log scale, given the loadings of each supercluster."""
    factors = 0
    for loadings in superclusters:
        factors += len(loadings)
    proposed = scale * math.exp(
        2 * rng.standard_normal() / math.sqrt(prior.slab_shape + 2 * factors)
    )
    log_ratio = prior.slab_shape * math.log(proposed / scale) - prior.slab_rate * (proposed - scale)
    for loadings in superclusters:
        log_ratio += log_slab(loadings, proposed) - log_slab(loadings, scale)
    return proposed if accepts(log_ratio, rng) else scale
