"""The collapsed Gibbs sweep: Neal's (2000) algorithm 3.

A new cluster's variant of the base measure is an auxiliary draw, as in his algorithm 8. A row's
missing cells are integrated out of its choice of cluster, and then drawn.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families.interface import Family, impute, log_predictive, refresh
from bayesforge_lite.dpmm.moves.seating import open_cluster, seat, unseat
from bayesforge_lite.dpmm.partition import UNSEATED, Partition, draw_variant, lacks_room
from bayesforge_lite.numerics.steps import section
from bayesforge_lite.numerics.variates import draw_categorical
from bayesforge_lite.partitions.priors import open_weight


@section
def gibbs_sweep(
    partition: Partition, family: Family, is_incomplete: np.ndarray, room: int, rng: Generator
) -> bool:
    """Reseat the rows from `next_row` on. Returns False if it stopped for want of free slots."""
    status, sizes, n_rows = partition.status[0], partition.slots.sizes, len(partition.labels)
    log_weights = partition.slots.weights
    log_opening, opening_is_for = 0.0, -1
    for row in range(status.next_row, n_rows):
        if lacks_room(partition, room):
            status.next_row = row
            return False
        own = np.int64(partition.labels[row])
        is_alone = own != UNSEATED and sizes[own] == 1
        if is_alone and status.n_clusters <= partition.prior.fewest_clusters:
            continue
        variant = partition.slots.variants[own] if is_alone else draw_variant(partition, rng)
        # Most rows stay where they are, so a row is taken out only when it must be.
        is_seated = not (own == UNSEATED or is_alone or is_incomplete[row])
        if own != UNSEATED and not is_seated:
            unseat(partition, family, row)
            if not is_alone:
                refresh(family, own)

        n_clusters = status.n_clusters
        if n_clusters != opening_is_for:
            log_opening = math.log(open_weight(partition.prior, status.alpha, n_rows, n_clusters))
            opening_is_for = n_clusters
        for choice in range(n_clusters + 1):
            is_new = choice == n_clusters
            slot = variant if is_new else partition.order[choice]
            is_member = is_seated and slot == own
            seating = log_opening if is_new else partition.log_join_weights[sizes[slot] - is_member]
            log_weights[choice] = seating + log_predictive(family, slot, row, is_member)
        choice = draw_categorical(log_weights, n_clusters + 1, rng)
        target = variant if choice == n_clusters else partition.order[choice]

        if is_seated:
            if target == own:
                continue
            unseat(partition, family, row)
            refresh(family, own)
        if is_incomplete[row]:
            impute(family, target, row, rng)
        if choice == n_clusters:
            target = open_cluster(partition, family, variant)
        seat(partition, family, row, target)
        refresh(family, target)
    status.next_row = n_rows
    return not lacks_room(partition, room)
