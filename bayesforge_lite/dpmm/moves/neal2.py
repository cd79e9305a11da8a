"""The sweep for large N: Neal's (2000) algorithm 2, a tile of rows at a time.

The clusters' parameters are held at their drawn values, so a tile's likelihoods are one matrix
product. The weights and the parameters of a new cluster stay integrated out, so small clusters
come and go as freely as under the collapsed sweep, and nothing is truncated.

Rows are sorted so that a tile lies far from most clusters. A cluster whose likelihood is below
`exp(-cutoff)` of a row's own is left unevaluated, and a bound stands in for it. In the rare case
that the row's draw lands on that bound, everything is evaluated, and the draw is kept or repeated
as in rejection sampling. The cutoff therefore changes the speed alone, never the distribution.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm import families  # noqa: F401 - keys the cache on every family
from bayesforge_lite.dpmm.families.interface import (
    TILE,
    Family,
    draw_parameters,
    load_tile,
    log_peaks,
    log_predictive,
    refresh,
    subtract_misfit,
)
from bayesforge_lite.dpmm.moves.seating import open_cluster, seat, unseat
from bayesforge_lite.dpmm.partition import Partition, draw_variant, lacks_room, occupied
from bayesforge_lite.dpmm.tuning import CUTOFF
from bayesforge_lite.numerics.lean import lean_kernel
from bayesforge_lite.numerics.steps import inlined_step, section, step
from bayesforge_lite.partitions.priors import open_weight

_LARGEST_EXPONENT = 600.0


class TileTable(NamedTuple):
    """One tile's likelihoods, and one row's choices.

    Attributes:
        own: Each row's log likelihood in the cluster where the tile found it.
        gains: By slot and row, the log likelihood less `own`. Valid for the slots that are near.
        is_near: By slot, whether any row's gain reaches the cutoff.
        near: Those slots.
        choices: The slots that a row may join. A variant's empty slot means a new cluster.
        cumulative: The running total of their weights.
        single: Room for one row's gain.
    """

    own: np.ndarray
    gains: np.ndarray
    is_near: np.ndarray
    near: np.ndarray
    choices: np.ndarray
    cumulative: np.ndarray
    single: np.ndarray
    cutoff: float


def new_table(capacity: int, cutoff: float = CUTOFF) -> TileTable:
    near, choices = np.zeros((2, capacity), int)
    gains, is_near = np.zeros((capacity, TILE)), np.zeros(capacity, bool)
    cumulative, single = np.zeros(capacity), np.zeros(1)
    return TileTable(np.zeros(TILE), gains, is_near, near, choices, cumulative, single, cutoff)


@lean_kernel
def vectorised_sweep(
    partition: Partition, family: Family, stop: int, table: TileTable, rng: Generator
) -> bool:
    """Reseat the rows from `next_row` to `stop`. Returns False if it wants more free slots."""
    status = partition.status[0]
    while status.next_row < stop:
        if lacks_room(partition, 1):
            return False
        start = status.next_row
        end = min(stop, start - start % TILE + TILE)
        n_near = _fill_table(partition, family, start, end, table)
        status.next_row = _reseat_tile(partition, family, start, end, table, n_near, rng)
    for slot in occupied(partition):
        refresh(family, slot)
    return True


@section
def _fill_table(
    partition: Partition, family: Family, start: int, end: int, table: TileTable
) -> int:
    """Evaluate the tile's own clusters, then those others that are near. Returns how many."""
    labels, own = partition.labels[start:end], table.own
    load_tile(family, start, end)
    for slot in occupied(partition):
        table.is_near[slot] = False
    for row in range(len(labels)):
        slot = np.int64(labels[row])
        if not table.is_near[slot]:
            table.is_near[slot] = True
            values = table.gains[slot, : len(labels)]
            values.fill(log_peaks(family, slot)[0])
            subtract_misfit(family, slot, start, values, -math.inf)
        own[row] = table.gains[slot, row]

    n_near = 0
    for slot in occupied(partition):
        gains, peak = table.gains[slot, : len(labels)], log_peaks(family, slot)[0]
        if table.is_near[slot]:
            for row in range(len(gains)):
                gains[row] -= own[row]
        else:
            for row in range(len(gains)):
                gains[row] = peak - own[row]
            table.is_near[slot] = subtract_misfit(family, slot, start, gains, -table.cutoff)
        if table.is_near[slot]:
            table.near[n_near] = slot
            n_near += 1
    return n_near


@section
def _reseat_tile(
    partition: Partition,
    family: Family,
    start: int,
    end: int,
    table: TileTable,
    n_near: int,
    rng: Generator,
) -> int:
    """Returns the row to go on from: a birth or a death ends the tile, whose table it outdates."""
    status, sizes, prior = partition.status[0], partition.slots.sizes, partition.prior
    n_rows = len(partition.labels)
    opening = open_weight(prior, status.alpha, n_rows, status.n_clusters)
    # The clusters beyond the cutoff weigh at most `bound`, and so does a new one left unevaluated.
    bound = (n_rows - prior.discount * status.n_clusters) * math.exp(-table.cutoff)
    poor_fit = -math.inf
    for variant in range(len(partition.variant_weights)):
        poor_fit = max(poor_fit, log_peaks(family, variant)[1] + math.log(opening / bound))

    for row in range(start, end):
        own, column = np.int64(partition.labels[row]), row - start
        if sizes[own] == 1:
            if status.n_clusters <= prior.fewest_clusters:
                continue
            _reseat_lone_row(partition, family, row, table, rng)
            return row + 1
        reference = table.own[column]
        table.choices[0] = own
        table.cumulative[0] = total = sizes[own] - 1 - prior.discount
        n_choices = 1
        for slot in table.near[:n_near]:
            gain = table.gains[slot, column]
            if gain >= -table.cutoff and slot != own:
                total += (sizes[slot] - prior.discount) * math.exp(min(gain, _LARGEST_EXPONENT))
                table.choices[n_choices], table.cumulative[n_choices] = slot, total
                n_choices += 1
        counts_new = reference < poor_fit
        if counts_new:
            variant = draw_variant(partition, rng)
            gain = log_predictive(family, variant, row, False) - reference
            total += opening * math.exp(min(gain, _LARGEST_EXPONENT))
            table.choices[n_choices], table.cumulative[n_choices] = variant, total
            n_choices += 1

        draw = rng.random() * (total + 2 * bound)
        if draw >= total:
            for slot in occupied(partition):
                if not (table.is_near[slot] and table.gains[slot, column] >= -table.cutoff):
                    total += _join_weight(partition, family, slot, row, reference, table)
                    table.choices[n_choices], table.cumulative[n_choices] = slot, total
                    n_choices += 1
            if not counts_new:
                variant = draw_variant(partition, rng)
                total += opening * math.exp(_log_new(family, variant, row) - reference)
                table.choices[n_choices], table.cumulative[n_choices] = variant, total
                n_choices += 1
            if draw >= total:
                draw = rng.random() * total

        target = _chosen(table, n_choices, draw)
        if target != own:
            unseat(partition, family, row)
            if _take_seat(partition, family, row, target, rng):
                return row + 1
    return end


@section
def _reseat_lone_row(
    partition: Partition, family: Family, row: int, table: TileTable, rng: Generator
) -> None:
    """Its cluster's parameters are forgotten, so the others compete with the prior alone."""
    status, variant = partition.status[0], partition.slots.variants[partition.labels[row]]
    unseat(partition, family, row)
    reference = _log_new(family, variant, row)
    total = open_weight(partition.prior, status.alpha, len(partition.labels), status.n_clusters)
    table.choices[0], table.cumulative[0] = variant, total
    for choice, slot in enumerate(occupied(partition)):
        total += _join_weight(partition, family, slot, row, reference, table)
        table.choices[choice + 1], table.cumulative[choice + 1] = slot, total
    target = _chosen(table, status.n_clusters + 1, rng.random() * total)
    _take_seat(partition, family, row, target, rng)


@step
def _log_new(family: Family, variant: int, row: int) -> float:
    return log_predictive(family, variant, row, False)


@step
def _join_weight(
    partition: Partition, family: Family, slot: int, row: int, reference: float, table: TileTable
) -> float:
    table.single[0] = log_peaks(family, slot)[0] - reference
    subtract_misfit(family, slot, row, table.single, -math.inf)
    seating = partition.slots.sizes[slot] - partition.prior.discount
    return seating * math.exp(min(table.single[0], _LARGEST_EXPONENT))


@inlined_step
def _chosen(table: TileTable, n_choices: int, draw: float) -> int:
    choice = 0
    while choice < n_choices - 1 and draw >= table.cumulative[choice]:
        choice += 1
    return table.choices[choice]


@step
def _take_seat(partition: Partition, family: Family, row: int, slot: int, rng: Generator) -> bool:
    """Returns whether the row opened a cluster."""
    is_new = slot < len(partition.variant_weights)
    if is_new:
        slot = open_cluster(partition, family, slot)
    seat(partition, family, row, slot)
    if is_new:
        refresh(family, slot)
        draw_parameters(family, slot, rng)
    return is_new
