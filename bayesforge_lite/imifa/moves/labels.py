"""Gibbs draws of each row's cluster, with its scores, weight and missing cells integrated out.

A row may open a cluster with the noise, loadings and weight of one spare draw from the prior, whose
mean is integrated out. The spare is kept from row to row (Favaro & Teh 2013, "ReUse").
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import entr, softmax

from bayesforge_lite.imifa.analyser import (
    Analyser,
    condition,
    draw_mean,
    draw_signal,
    law_of_average,
    measure,
    rounding_distance,
    scratch_for,
)
from bayesforge_lite.imifa.base import Base, draw_analyser
from bayesforge_lite.imifa.moves.tails import draw_weight, log_tail, log_tail_constant
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.numerics.variates import draw_categorical
from bayesforge_lite.partitions.priors import (
    PartitionPrior,
    join_weight,
    log_partition_probability,
    open_weight,
)


class Data(NamedTuple):
    """The standardised rows.

    Attributes:
        cells: `(columns, rows)`, with each missing cell at its present draw.
        weights: The present draw of each row's weight.
        seen: How many cells each row has, as floats.
        incomplete: The rows that have a missing cell, in order.
        observed: `(incomplete, columns)`: those rows, with NaN where a cell is missing.
    """

    cells: np.ndarray
    weights: np.ndarray
    seen: np.ndarray
    incomplete: np.ndarray
    observed: np.ndarray


class Spare(NamedTuple):
    """A cluster in waiting, its first row's weight and law, and each row's log likelihood."""

    cluster: Analyser
    weight: float
    law: Analyser
    densities: np.ndarray


class Seating(NamedTuple):
    """One slot a cluster, and some to grow into.

    Attributes:
        densities: `(slots, rows)` log likelihoods.
        distances: `(slots, rows)` squared Mahalanobis distances.
        sizes: The rows in each slot.
        log_joins: The log of the weight with which a further row would join it.
        odds: `(slots + 1,)` scratch.
    """

    densities: np.ndarray
    distances: np.ndarray
    sizes: np.ndarray
    log_joins: np.ndarray
    odds: np.ndarray


@allocating_kernel
def draw_labels(
    data: Data,
    labels: np.ndarray,
    clusters: list[Analyser],
    old_superclusters: np.ndarray,
    base: Base,
    partition: tuple[PartitionPrior, float],
    sharing: tuple[float, bool],
    rng: Generator,
) -> tuple[list[Analyser], np.ndarray, np.ndarray, float]:
    """Draw the labels in place. `partition` is the prior and alpha. `FixedPriors` has `sharing`.

    Returns the clusters, their superclusters, each row's squared distance, and the log density.
    """
    prior, alpha = partition
    n_rows, n_clusters, dof = len(labels), len(clusters), base.tail_dof
    seating, superclusters = (
        _seat(data, labels, clusters, base, prior),
        np.empty(2 * n_rows, np.int64),
    )
    for slot in range(n_clusters):
        superclusters[slot] = old_superclusters[slot]
    fresh, spare_supercluster = _draw_spare(
        clusters, superclusters, seating.sizes, base, sharing, rng
    )
    spare, row = _as_spare(fresh, draw_weight(dof, 0.0, 0.0, rng), data, base), 0
    while True:
        log_open = math.log(open_weight(prior, alpha, n_rows, n_clusters))
        row = _move_rows(seating, labels, row, spare.densities, log_open, prior, rng)
        if row == n_rows:
            break
        own = labels[row]
        if seating.sizes[own] == 1:
            weight = draw_weight(dof, data.seen[row], seating.distances[own, row], rng)
            released = _as_spare(clusters[own], weight, data, base)
            log_open = math.log(open_weight(prior, alpha, n_rows, n_clusters - 1))
            if _move_row(seating, labels, row, log_open + released.densities[row], prior, rng):
                spare, spare_supercluster, n_clusters = released, superclusters[own], n_clusters - 1
        else:
            for place in range(len(data.incomplete)):
                if data.incomplete[place] == row:
                    impute(data, place, spare.law, 1.0, rng)
            cells = data.cells[:, row].copy()
            draw_mean(spare.cluster, cells, spare.weight, base.mean_variance, rng)
            slot, n_clusters = len(clusters), n_clusters + 1
            clusters.append(spare.cluster)
            superclusters[slot] = spare_supercluster
            if slot == len(seating.sizes):
                seating = _seat(data, labels, clusters, base, prior)
            _fill_slot(seating, slot, spare.cluster, data, base)
            _transfer(seating, labels, row, slot, prior)
            fresh, spare_supercluster = _draw_spare(
                clusters, superclusters, seating.sizes, base, sharing, rng
            )
            spare = _as_spare(fresh, draw_weight(dof, 0.0, 0.0, rng), data, base)
        row += 1

    numbers, distances = np.empty(len(clusters), np.int64), np.empty(n_rows)
    new_superclusters = np.empty(n_clusters, np.int64)
    occupied = []  # type: list[Analyser]
    for slot in range(len(clusters)):
        numbers[slot], first = len(occupied), 0
        if seating.sizes[slot] > 0:
            while superclusters[first] != superclusters[slot] or seating.sizes[first] == 0:
                first += 1
            new_superclusters[len(occupied)] = numbers[first]
            occupied.append(clusters[slot])
    log_density = log_partition_probability(prior, alpha, seating.sizes)
    for row in range(n_rows):
        log_density += seating.densities[labels[row], row]
        distances[row] = seating.distances[labels[row], row]
        labels[row] = numbers[labels[row]]
    return occupied, new_superclusters, distances, log_density


def label_entropy(data: Data, labels: np.ndarray, clusters: list[Analyser], base: Base) -> float:
    """Of the rows' labels, given the clusters."""
    densities, distances = np.empty((len(clusters), len(labels))), np.empty(len(labels))
    for cluster, own in zip(clusters, densities, strict=True):
        added_distance = rounding_distance(cluster.noise, base.rounding)
        _evaluate(cluster, added_distance, base.tail_dof, data, own, distances)
    return entr(softmax(densities + np.log(np.bincount(labels))[:, None], axis=0)).sum()


@allocating_kernel
def _draw_spare(
    clusters: list[Analyser],
    superclusters: np.ndarray,
    sizes: np.ndarray,
    base: Base,
    sharing: tuple[float, bool],
    rng: Generator,
) -> tuple[Analyser, int]:
    """A further cluster's parameters and supercluster. A new one is named by the next slot."""
    shared, (total, shares_noise) = -1, sharing
    for slot in range(len(clusters)):
        if sizes[slot] > 0:
            total += 1
            shared = slot if rng.random() * total < 1 else shared
    fresh = draw_analyser(base, rng)
    if shared < 0:
        return fresh, len(clusters)
    noise = clusters[shared].noise if shares_noise else fresh.noise
    return Analyser(fresh.mean, noise, clusters[shared].loadings), superclusters[shared]


@lean_kernel
def _move_rows(
    seating: Seating,
    labels: np.ndarray,
    first: int,
    unseen: np.ndarray,
    log_open: float,
    prior: PartitionPrior,
    rng: Generator,
) -> int:
    """Move rows in turn, and return the first that is alone or that chooses the spare."""
    for row in range(first, len(labels)):
        if seating.sizes[labels[row]] == 1:
            return row
        if not _move_row(seating, labels, row, log_open + unseen[row], prior, rng):
            return row
    return len(labels)


@lean_kernel
def _move_row(
    seating: Seating,
    labels: np.ndarray,
    row: int,
    log_alone: float,
    prior: PartitionPrior,
    rng: Generator,
) -> bool:
    """Let a row choose between the other rows' clusters and solitude. True if it joined one."""
    own, slots, odds = labels[row], len(seating.sizes), seating.odds
    for slot in range(slots):
        odds[slot] = seating.log_joins[slot] + seating.densities[slot, row]
    odds[own] = _log_join(seating.sizes[own] - 1, prior) + seating.densities[own, row]
    odds[slots] = log_alone
    chosen = draw_categorical(odds, slots + 1, rng)
    if chosen != own and chosen < slots:
        _transfer(seating, labels, row, chosen, prior)
    return chosen < slots


@lean_kernel
def _transfer(
    seating: Seating, labels: np.ndarray, row: int, slot: int, prior: PartitionPrior
) -> None:
    own, labels[row] = labels[row], slot
    seating.sizes[own] -= 1
    seating.sizes[slot] += 1
    seating.log_joins[own] = _log_join(seating.sizes[own], prior)
    seating.log_joins[slot] = _log_join(seating.sizes[slot], prior)


@lean_kernel
def _log_join(size: int, prior: PartitionPrior) -> float:
    return math.log(join_weight(prior, size)) if size > 0 else -math.inf


@allocating_kernel
def _seat(
    data: Data, labels: np.ndarray, clusters: list[Analyser], base: Base, prior: PartitionPrior
) -> Seating:
    slots = len(clusters) + len(clusters) // 4 + 2
    sizes, log_joins = np.zeros(slots, np.int64), np.empty(slots)
    shape = slots, len(labels)
    seating = Seating(np.zeros(shape), np.empty(shape), sizes, log_joins, np.empty(slots + 1))
    for row in range(len(labels)):
        sizes[labels[row]] += 1
    for slot in range(slots):
        log_joins[slot] = _log_join(sizes[slot], prior)
        if sizes[slot] > 0:
            _fill_slot(seating, slot, clusters[slot], data, base)
    return seating


@allocating_kernel
def _fill_slot(seating: Seating, slot: int, cluster: Analyser, data: Data, base: Base) -> None:
    added_distance, dof = rounding_distance(cluster.noise, base.rounding), base.tail_dof
    densities, distances = seating.densities[slot], seating.distances[slot]
    _evaluate(cluster, added_distance, dof, data, densities, distances)


@allocating_kernel
def _as_spare(cluster: Analyser, weight: float, data: Data, base: Base) -> Spare:
    law = law_of_average(cluster, weight, base.mean_variance)
    densities, distances = np.empty(len(data.seen)), np.empty(len(data.seen))
    added_distance = weight * rounding_distance(cluster.noise, base.rounding)
    _evaluate(law, added_distance, math.inf, data, densities, distances)
    return Spare(cluster, weight, law, densities)


@allocating_kernel
def _evaluate(
    law: Analyser,
    added_distance: float,
    dof: float,
    data: Data,
    densities: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Fill in each row's log density and squared distance, the latter with `added_distance`."""
    (unrounded, volume), width = measure(law, data.cells), float(len(data.cells))
    constant = log_tail_constant(dof, width) - volume / 2
    for row in range(len(densities)):
        distances[row] = unrounded[row] + added_distance
        densities[row] = constant + log_tail(dof, width, distances[row])
    work = scratch_for(law)
    for place in range(len(data.incomplete)):
        row, (distance, volume) = data.incomplete[place], condition(law, data.observed[place], work)
        distances[row] = distance + added_distance
        densities[row] = log_tail_constant(dof, data.seen[row]) - volume / 2
        densities[row] += log_tail(dof, data.seen[row], distances[row])


@allocating_kernel
def impute(data: Data, place: int, law: Analyser, weight: float, rng: Generator) -> None:
    """Draw the missing cells of the incomplete row at this `place` among them."""
    observed = data.observed[place]
    signal = draw_signal(law, observed, weight, rng)
    for j in range(len(observed)):
        if math.isnan(observed[j]):
            error = math.sqrt(law.noise[j] / weight) * rng.standard_normal()
            data.cells[j, data.incomplete[place]] = signal[j] + error
