"""Propose anew how far apart the clusters' means lie in each column.

A column that tells no clusters apart has learned a tiny `mean_variance`. Left as it is, that would
forbid the very split that makes the column matter, so moves on clusters carry it with them.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesforge_lite.imifa.algebra import inner, square
from bayesforge_lite.imifa.analyser import (
    Analyser,
    condition,
    law_of_average,
    scratch_for,
)
from bayesforge_lite.imifa.moves.hyperparameters import VarianceGrid, node_log_weights
from bayesforge_lite.imifa.moves.sweep import Packed
from bayesforge_lite.imifa.tuning import NODE_ROUNDS
from bayesforge_lite.numerics.lean import allocating_kernel


class Averages(NamedTuple):
    """Some clusters whose means are integrated out. `clusters.means` are their rows' averages."""

    clusters: Packed
    masses: np.ndarray


@allocating_kernel
def propose_nodes(others: np.ndarray, grid: VarianceGrid, moved: Averages) -> np.ndarray:
    """`(columns, nodes)` normalised log probabilities. `others` is the table of the other means.

    A cluster's average errs along its factors in all columns at once. That shared error is
    estimated in turn with the nodes, and taken off.
    """
    shape = len(moved.masses), len(others)
    flat = VarianceGrid(grid.variances, np.zeros(others.shape[1]))
    offsets, errors, typical = np.empty(shape), np.empty(shape), np.empty(shape[1])
    table = np.empty(others.shape)
    for round_ in range(NODE_ROUNDS):
        for k in range(shape[0]):
            cluster, mass = _analyser(moved.clusters, k), moved.masses[k]
            for j in range(shape[1]):
                least = cluster.noise[j] / mass
                typical[j] = 1e6 if round_ == 0 else _typical_variance(table[j], grid, least)
            _take_off_shared_error(cluster, mass, typical, offsets[k], errors[k])
        table = node_log_weights(flat, offsets, errors)
        for j in range(shape[1]):
            peak, total = -math.inf, 0.0
            for node in range(len(grid.variances)):
                table[j, node] += others[j, node]
                peak = max(peak, table[j, node])
            for node in range(len(grid.variances)):
                total += math.exp(max(table[j, node] - peak, -40.0))
            peak += math.log(total)
            for node in range(len(grid.variances)):
                table[j, node] -= peak
    return table


@allocating_kernel
def log_node_weight(
    others: np.ndarray,
    table: np.ndarray,
    grid: VarianceGrid,
    moved: Averages,
    variances: np.ndarray,
) -> float:
    """The log importance weight of `variances`, with the density of the clusters' averages."""
    total = 0.0
    for j in range(len(variances)):
        for node in range(len(grid.variances)):
            if grid.variances[node] == variances[j]:
                total += others[j, node] - table[j, node]
    for k in range(len(moved.masses)):
        cluster = _analyser(moved.clusters, k)
        law = law_of_average(cluster, moved.masses[k], variances)
        distance, volume = condition(law, cluster.mean, scratch_for(law))
        total -= (distance + volume + len(variances) * math.log(moved.masses[k])) / 2
    return total


@allocating_kernel
def _analyser(packed: Packed, k: int) -> Analyser:
    start = 0
    for earlier in range(k):
        start += packed.ranks[earlier]
    return Analyser(
        packed.means[k], packed.noises[k], packed.loadings[start : start + packed.ranks[k]]
    )


@allocating_kernel
def _typical_variance(log_probabilities: np.ndarray, grid: VarianceGrid, error: float) -> float:
    """The mean variance that gives an average its expected precision."""
    precision = 0.0
    for node in range(len(grid.variances)):
        if log_probabilities[node] > -10:
            precision += math.exp(log_probabilities[node]) / (grid.variances[node] + error)
    return max(1 / precision - error, 0.0)


@allocating_kernel
def _take_off_shared_error(
    cluster: Analyser, mass: float, variances: np.ndarray, offsets: np.ndarray, errors: np.ndarray
) -> None:
    law, whitened = law_of_average(cluster, mass, variances), np.empty(len(offsets))
    for j in range(len(offsets)):
        offsets[j], errors[j] = cluster.mean[j], cluster.noise[j] / mass
        whitened[j] = cluster.mean[j] / math.sqrt(law.noise[j])
    for h in range(len(law.loadings)):
        loadings = law.loadings[h]
        variance = 1 / (1 + square(loadings))
        score = variance * inner(loadings, whitened)
        for j in range(len(offsets)):
            offsets[j] -= score * loadings[j] * math.sqrt(law.noise[j])
            errors[j] += variance * loadings[j] ** 2 * law.noise[j]
