"""Gibbs draws of each row's cluster, with its scores, weight and missing cells integrated out."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa import analyser
from bayesforge_lite.imifa.moves.tails import log_tail, log_tail_constant
from bayesforge_lite.imifa.state import Data, FactorClusters, analyser_of
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.variates import draw_categorical
from bayesforge_lite.partitions.priors import PartitionPrior, join_weight, open_weight


@allocating_kernel
def evaluate(data: Data, clusters: FactorClusters, dof: float) -> tuple[np.ndarray, np.ndarray]:
    """`(clusters, rows)` log densities, and squared Mahalanobis distances with the rounding's."""
    shape, width = (len(clusters.ranks), len(data.seen)), float(len(data.cells))
    densities, distances = np.empty(shape), np.empty(shape)
    for k in range(shape[0]):
        own = analyser_of(clusters, k)
        unrounded, volume = analyser.measure(own, data.cells)
        added = analyser.rounding_distance(own.noise, data.rounding)
        constant, work = log_tail_constant(dof, width) - volume / 2, analyser.scratch_for(own)
        for row in range(shape[1]):
            distances[k, row] = unrounded[row] + added
            densities[k, row] = constant + log_tail(dof, width, distances[k, row])
        for place, row in enumerate(data.incomplete):
            distance, volume = analyser.condition(own, data.observed[place], work)
            distances[k, row] = distance + added
            densities[k, row] = log_tail_constant(dof, data.seen[row]) - volume / 2
            densities[k, row] += log_tail(dof, data.seen[row], distance + added)
    return densities, distances


@allocating_kernel
def draw_labels(
    labels: np.ndarray,
    densities: np.ndarray,
    prior: PartitionPrior,
    alpha: float,
    fewest_rows: int,
    small_price: float,
    rng: Generator,
) -> None:
    """No row leaves a cluster of `fewest_rows`. Empty ones share the weight of a new cluster."""
    count, n_rows = densities.shape
    sizes, log_joins, odds = np.zeros(count, np.int64), np.zeros(n_rows + 1), np.empty(count)
    filled = 0
    for row in range(n_rows):
        filled += sizes[labels[row]] == 0
        sizes[labels[row]] += 1
        log_joins[row + 1] = math.log(join_weight(prior, row + 1))
        log_joins[row + 1] += small_price / ((row + 1) * (row + 2))
    for row in range(n_rows):
        if sizes[labels[row]] > fewest_rows:
            sizes[labels[row]] -= 1
            filled -= sizes[labels[row]] == 0
            if filled < count:
                log_joins[0] = math.log(
                    open_weight(prior, alpha, n_rows, filled) / (count - filled)
                )
            for k in range(count):
                odds[k] = log_joins[sizes[k]] + densities[k, row]
            labels[row] = draw_categorical(odds, count, rng)
            filled += sizes[labels[row]] == 0
            sizes[labels[row]] += 1


@allocating_kernel
def impute(data: Data, labels: np.ndarray, clusters: FactorClusters, rng: Generator) -> None:
    """Draw the missing cells, given the rows' weights."""
    for place, row in enumerate(data.incomplete):
        own, observed = analyser_of(clusters, labels[row]), data.observed[place]
        signal = analyser.draw_signal(own, observed, data.weights[row], rng)
        for j in range(len(observed)):
            if math.isnan(observed[j]):
                error = math.sqrt(own.noise[j] / data.weights[row]) * rng.standard_normal()
                data.cells[j, row] = signal[j] + error
