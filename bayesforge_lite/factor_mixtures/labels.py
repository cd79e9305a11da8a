"""Gibbs draws of each row's cluster, with its scores and its missing cells integrated out.

A row may open a cluster with the noise and loadings of one spare draw from the base measure, whose
mean is integrated out. The spare is kept from row to row (Favaro & Teh 2013, "ReUse").
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factor_mixtures.algebra import array_step
from bayesforge_lite.factor_mixtures.analyser import (
    Analyser,
    blur_penalty,
    condition,
    draw_mean,
    draw_signal,
    law_of_average,
    log_densities,
    scratch_for,
)
from bayesforge_lite.factor_mixtures.base import Base, draw_analyser
from bayesforge_lite.mixtures.partition_priors import (
    PartitionPrior,
    join_weight,
    log_partition_probability,
    open_weight,
)
from bayesforge_lite.numerics.lean import step
from bayesforge_lite.numerics.variates import draw_categorical


class Data(NamedTuple):
    """The standardised rows.

    Attributes:
        cells: `(columns, rows)`, with each missing cell at its present draw.
        incomplete: The rows that have a missing cell, in order.
        observed: `(incomplete, columns)`: those rows, with NaN where a cell is missing.
    """

    cells: np.ndarray
    incomplete: np.ndarray
    observed: np.ndarray


class Seating(NamedTuple):
    """One slot a cluster, and some to grow into.

    Attributes:
        densities: `(slots, rows)` log likelihoods.
        sizes: The rows in each slot.
        log_joins: The log of the weight with which a further row would join it.
        odds: `(slots + 1,)` scratch.
    """

    densities: np.ndarray
    sizes: np.ndarray
    log_joins: np.ndarray
    odds: np.ndarray


@array_step
def draw_labels(
    data: Data,
    labels: np.ndarray,
    clusters: list[Analyser],
    base: Base,
    prior: PartitionPrior,
    alpha: float,
    rng: Generator,
) -> tuple[list[Analyser], float]:
    """Draw the labels and missing cells in place. Returns the clusters left, and the log density."""
    n_rows, n_clusters = len(labels), len(clusters)
    seating = _seat(data, labels, clusters, base, prior)
    spare = draw_analyser(base, rng)
    law, unseen = _as_unseen(spare, data, base)
    log_open = math.log(open_weight(prior, alpha, n_rows, n_clusters))
    row = 0
    while True:
        row = _move_rows(seating, labels, row, unseen, log_open, prior, rng)
        if row == n_rows:
            break
        own = labels[row]
        if seating.sizes[own] == 1:
            own_law, own_unseen = _as_unseen(clusters[own], data, base)
            log_stay = math.log(open_weight(prior, alpha, n_rows, n_clusters - 1)) + own_unseen[row]
            if _move_row(seating, labels, row, log_stay, prior, rng):
                spare, law, unseen, n_clusters = clusters[own], own_law, own_unseen, n_clusters - 1
        else:
            place = _place_of(data, row)
            if place < len(data.incomplete):
                _impute(data, place, law, rng)
            draw_mean(spare, data.cells[:, row].copy(), np.int64(1), base.mean_variance, rng)
            slot, n_clusters = len(clusters), n_clusters + 1
            clusters.append(spare)
            if slot == len(seating.sizes):
                seating = _seat(data, labels, clusters, base, prior)
            _set_densities(seating, slot, _log_likelihoods(spare, spare.noise, data, base))
            _transfer(seating, labels, row, slot, prior)
            spare = draw_analyser(base, rng)
            law, unseen = _as_unseen(spare, data, base)
        log_open = math.log(open_weight(prior, alpha, n_rows, n_clusters))
        row += 1

    for place in range(len(data.incomplete)):
        _impute(data, place, clusters[labels[data.incomplete[place]]], rng)
    log_density = log_partition_probability(prior, alpha, seating.sizes)
    numbers = np.empty(len(clusters), np.int64)
    occupied = []
    for slot in range(len(clusters)):
        numbers[slot] = len(occupied)
        if seating.sizes[slot] > 0:
            occupied.append(clusters[slot])
    for row in range(n_rows):
        log_density += seating.densities[labels[row], row]
        labels[row] = numbers[labels[row]]
    return occupied, log_density


@step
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


@step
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


@step
def _transfer(
    seating: Seating, labels: np.ndarray, row: int, slot: int, prior: PartitionPrior
) -> None:
    own, labels[row] = labels[row], slot
    seating.sizes[own] -= 1
    seating.sizes[slot] += 1
    seating.log_joins[own] = _log_join(seating.sizes[own], prior)
    seating.log_joins[slot] = _log_join(seating.sizes[slot], prior)


@step
def _log_join(size: int, prior: PartitionPrior) -> float:
    return math.log(join_weight(prior, size)) if size > 0 else -math.inf


@array_step
def _seat(
    data: Data, labels: np.ndarray, clusters: list[Analyser], base: Base, prior: PartitionPrior
) -> Seating:
    slots = len(clusters) + len(clusters) // 4 + 2
    sizes, log_joins = np.zeros(slots, np.int64), np.empty(slots)
    seating = Seating(np.zeros((slots, len(labels))), sizes, log_joins, np.empty(slots + 1))
    for row in range(len(labels)):
        sizes[labels[row]] += 1
    for slot in range(slots):
        log_joins[slot] = _log_join(sizes[slot], prior)
        if sizes[slot] > 0:
            cluster = clusters[slot]
            _set_densities(seating, slot, _log_likelihoods(cluster, cluster.noise, data, base))
    return seating


@step
def _set_densities(seating: Seating, slot: int, densities: np.ndarray) -> None:
    for row in range(len(densities)):
        seating.densities[slot, row] = densities[row]


@array_step
def _log_likelihoods(law: Analyser, noise: np.ndarray, data: Data, base: Base) -> np.ndarray:
    """Each row's log density under `law`, less what rounding costs in a cluster of this noise."""
    densities, work = log_densities(law, data.cells), scratch_for(law)
    for place in range(len(data.incomplete)):
        densities[data.incomplete[place]] = condition(law, data.observed[place], work)
    penalty = blur_penalty(noise, base.blur)
    for row in range(len(densities)):
        densities[row] -= penalty
    return densities


@array_step
def _as_unseen(cluster: Analyser, data: Data, base: Base) -> tuple[Analyser, np.ndarray]:
    """The law of a cluster's first row, and each row's log likelihood under it."""
    law = law_of_average(cluster, 1, base.mean_variance)
    return law, _log_likelihoods(law, cluster.noise, data, base)


@step
def _place_of(data: Data, row: int) -> int:
    """A row's position among the incomplete ones; their number if it is complete."""
    place = 0
    while place < len(data.incomplete) and data.incomplete[place] != row:
        place += 1
    return place


@array_step
def _impute(data: Data, place: int, law: Analyser, rng: Generator) -> None:
    observed = data.observed[place]
    signal = draw_signal(law, observed, rng)
    for j in range(len(observed)):
        if math.isnan(observed[j]):
            error = math.sqrt(law.noise[j]) * rng.standard_normal()
            data.cells[j, data.incomplete[place]] = signal[j] + error
