"""A scan of everything but the number of clusters, and which of them share."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.base import Base, noise_scale_posterior
from bayesforge_lite.imifa.moves.hyperparameters import draw_noise_prior, draw_slab_scale
from bayesforge_lite.imifa.moves.labels import draw_labels, evaluate, impute
from bayesforge_lite.imifa.moves.means import draw_mean, draw_variance
from bayesforge_lite.imifa.moves.parameters import Sharers, draw_each_noise, draw_loadings_and_noise
from bayesforge_lite.imifa.moves.ranks import change_rank
from bayesforge_lite.imifa.moves.tails import draw_dof, draw_weight
from bayesforge_lite.imifa.priors import FactorPriors
from bayesforge_lite.imifa.state import Data, FactorClusters, analyser_of
from bayesforge_lite.imifa.tuning import RANK_MOVE_SHARE
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.variates import draw_gamma
from bayesforge_lite.partitions.priors import draw_alpha
from bayesforge_lite.run.acceptance import tallied

MOVES = (
    *("factor_birth_or_death", "noise_shape", "slab_scale", "tail_dof"),
    *("split", "merge", "merge_and_split", "change_supercluster", "redraw", "birth", "death"),
)
RANK, NOISE_SHAPE, SLAB_SCALE, TAIL_DOF = range(4)


@allocating_kernel
def scan(
    data: Data,
    labels: np.ndarray,
    clusters: FactorClusters,
    learned: tuple[Base, float, float],
    priors: FactorPriors,
    tally: np.ndarray,
    rng: Generator,
) -> tuple[tuple[Base, float, float], np.ndarray]:
    """Arrays change in place. Returns the base, alpha and tails, and the rows' densities."""
    (base, alpha, old_dof), count = learned, len(clusters.ranks)
    noises, scales, all_loadings = [], [], []
    for first in range(count):
        if clusters.superclusters[first] != first:
            continue
        numbers = np.flatnonzero(clusters.superclusters == first)
        sharers, averages, masses = _gather(data, labels, clusters, numbers)
        scale = draw_gamma(*noise_scale_posterior(sharers.pooled, base), rng)
        loadings = analyser_of(clusters, first).loadings.copy()
        if len(numbers) > 1:
            draw_each_noise(sharers, loadings, base, scale, priors.tie, rng)
        if rng.random() < RANK_MOVE_SHARE:
            loadings = change_rank(loadings, sharers.residuals, base, rng)
            tallied(tally, RANK, len(loadings) != clusters.ranks[first])
        draw_loadings_and_noise(sharers, loadings, base, scale, rng)
        noises.append(sharers.pooled)
        scales.append(scale)
        all_loadings.append(loadings)
        for place, k in enumerate(numbers):
            clusters.ranks[k] = len(loadings)
            own = analyser_of(clusters, int(k))
            for j in range(len(own.noise)):
                own.noise[j] = sharers.noises[place, j]
                for h in range(len(loadings)):
                    own.loadings[h, j] = loadings[h, j]
            draw_mean(
                own, averages[place], masses[place], draw_variance(own.mean, priors, rng), rng
            )

    noise_shape = draw_noise_prior(noises, scales, base, rng)
    slab_scale = draw_slab_scale(all_loadings, base.slab_scale, rng)
    tallied(tally, NOISE_SHAPE, noise_shape != base.noise_shape)
    tallied(tally, SLAB_SCALE, slab_scale != base.slab_scale)
    alpha = draw_alpha(priors.partition, alpha, len(labels), count, rng)

    densities, all_distances = evaluate(data, clusters, old_dof)
    draw_labels(
        labels, densities, priors.partition, alpha, priors.fewest_rows, priors.small_price, rng
    )
    distances = np.empty(len(labels))
    for row in range(len(labels)):
        distances[row] = all_distances[labels[row], row]
    dof = draw_dof(old_dof, priors.tail_dofs, data.seen, distances, rng)
    if len(priors.tail_dofs) > 1:
        tallied(tally, TAIL_DOF, dof != old_dof)
    for row in range(len(labels)):
        data.weights[row] = draw_weight(dof, data.seen[row], distances[row], rng)
    impute(data, labels, clusters, rng)
    base = Base(noise_shape, slab_scale, base.noise_level, base.log_rank_prior)
    return (base, alpha, dof), densities


@allocating_kernel
def _gather(
    data: Data, labels: np.ndarray, clusters: FactorClusters, numbers: np.ndarray
) -> tuple[Sharers, np.ndarray, np.ndarray]:
    """These clusters' residuals, and each one's weighted average and sum of weights."""
    rows, roots = np.empty(len(labels), np.int64), np.empty(len(labels))
    bounds, masses, end = np.zeros(len(numbers) + 1, np.int64), np.zeros(len(numbers)), 0
    for place, k in enumerate(numbers):
        for row in range(len(labels)):
            if labels[row] == k:
                rows[end], roots[end], end = row, math.sqrt(data.weights[row]), end + 1
                masses[place] += data.weights[row]
        bounds[place + 1] = end
    shape = len(numbers), len(data.cells)
    noises, roundings, averages = np.empty(shape), np.zeros(shape), np.empty(shape)
    residuals, pooled = np.empty((shape[1], end)), np.empty(shape[1])
    for j in range(shape[1]):
        precision = 0.0
        for place, k in enumerate(numbers):
            noises[place, j], mean, total = clusters.noises[k, j], clusters.means[k, j], 0.0
            scale = 1 / math.sqrt(noises[place, j])
            for i in range(bounds[place], bounds[place + 1]):
                residuals[j, i] = (data.cells[j, rows[i]] - mean) * roots[i] * scale
                total += residuals[j, i] * roots[i]
            averages[place, j] = mean + total / (masses[place] * scale)
            roundings[place, j] = masses[place] * data.rounding[j]
            precision += scale * scale
        pooled[j] = len(numbers) / precision
    return Sharers(residuals, bounds, noises, roundings, pooled), averages, masses
