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
from bayesforge_lite.imifa.moves.hyperparameters import Ladder, rung_log_weights
from bayesforge_lite.imifa.moves.sweep import Packed
from bayesforge_lite.numerics.lean import allocating_kernel

_ROUNDS = 3


class Averages(NamedTuple):
    """Some clusters whose means are integrated out. `clusters.means` are their rows' averages."""

    clusters: Packed
    masses: np.ndarray


@allocating_kernel
def propose_rungs(others: np.ndarray, ladder: Ladder, moved: Averages) -> np.ndarray:
    """`(columns, rungs)` normalised log probabilities. `others` is the table of the other means.

    A cluster's average errs along its factors in all columns at once. That shared error is
    estimated in turn with the rungs, and taken off.
    """
    shape = len(moved.masses), len(others)
    flat = Ladder(ladder.variances, np.zeros(others.shape[1]))
    offsets, errors, typical = np.empty(shape), np.empty(shape), np.empty(shape[1])
    table = np.empty(others.shape)
    for round_ in range(_ROUNDS):
        for k in range(shape[0]):
            cluster, mass = _analyser(moved.clusters, k), moved.masses[k]
            for j in range(shape[1]):
                least = cluster.noise[j] / mass
                typical[j] = 1e6 if round_ == 0 else _typical_variance(table[j], ladder, least)
            _take_off_shared_error(cluster, mass, typical, offsets[k], errors[k])
        table = rung_log_weights(flat, offsets, errors)
        for j in range(shape[1]):
            peak, total = -math.inf, 0.0
            for rung in range(len(ladder.variances)):
                table[j, rung] += others[j, rung]
                peak = max(peak, table[j, rung])
            for rung in range(len(ladder.variances)):
                total += math.exp(max(table[j, rung] - peak, -40.0))
            peak += math.log(total)
            for rung in range(len(ladder.variances)):
                table[j, rung] -= peak
    return table


@allocating_kernel
def log_rung_weight(
    others: np.ndarray, table: np.ndarray, ladder: Ladder, moved: Averages, variances: np.ndarray
) -> float:
    """The log importance weight of `variances`, with the density of the clusters' averages."""
    total = 0.0
    for j in range(len(variances)):
        for rung in range(len(ladder.variances)):
            if ladder.variances[rung] == variances[j]:
                total += others[j, rung] - table[j, rung]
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
def _typical_variance(log_probabilities: np.ndarray, ladder: Ladder, error: float) -> float:
    """The mean variance that gives an average its expected precision."""
    precision = 0.0
    for rung in range(len(ladder.variances)):
        if log_probabilities[rung] > -10:
            precision += math.exp(log_probabilities[rung]) / (ladder.variances[rung] + error)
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
