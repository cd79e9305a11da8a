"""One whole sweep: every move in turn, then the record of the state that it reached."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm import families  # noqa: F401 - keys the cache on every family
from bayesforge_lite.dpmm.families.hyperparameter import log_evidence, refresh_all
from bayesforge_lite.dpmm.families.interface import (
    Family,
    draw_parameters,
    log_normaliser,
    pool,
    refresh,
    update_base,
    update_cells,
)
from bayesforge_lite.dpmm.moves.neal3 import gibbs_sweep
from bayesforge_lite.dpmm.moves.seating import recount, reset_slot
from bayesforge_lite.dpmm.moves.split_merge import SCRATCH_SLOTS, split_or_merge
from bayesforge_lite.dpmm.partition import (
    BASE_VARIANT,
    Partition,
    draw_variant,
    free_slot,
    occupied,
)
from bayesforge_lite.numerics.lean import lean_kernel
from bayesforge_lite.numerics.steps import section
from bayesforge_lite.numerics.variates import accepts, draw_index
from bayesforge_lite.partitions.priors import (
    draw_alpha,
    draw_weights,
    log_partition_probability,
)
from bayesforge_lite.run.acceptance import tallied

QUANTITIES = ("n_clusters", "alpha", "log_density", "deviance", "largest_weight")


class Schedule(NamedTuple):
    """What a sweep does.

    Attributes:
        first_gibbs_row: The collapsed Gibbs sweep takes the rows from this one on.
        split_merges: How many splits or merges to try.
        recount_every: How many sweeps pass before the statistics are built afresh.
    """

    first_gibbs_row: int
    split_merges: int
    recount_every: int = 16


@lean_kernel
def run_sweeps(
    partition: Partition,
    family: Family,
    is_incomplete: np.ndarray,
    schedule: Schedule,
    quantities: np.ndarray,
    rng: Generator,
) -> int:
    """Fill each row of `quantities` by one sweep, and return how many it finished.

    It stops early for want of free slots. Given more, it resumes at the row where it stopped.
    """
    status, room = partition.status[0], schedule.split_merges + SCRATCH_SLOTS + 1
    for sweep in range(len(quantities)):
        if status.next_row <= schedule.first_gibbs_row:
            status.next_row = schedule.first_gibbs_row
            if status.n_sweeps % schedule.recount_every == 0:
                recount(partition, family)
                refresh_all(family, partition)
        if not gibbs_sweep(partition, family, is_incomplete, room, rng):
            return sweep
        status.next_row = 0
        status.n_sweeps += 1
        for _ in range(schedule.split_merges):
            split_or_merge(partition, family, rng)
        if len(partition.variant_weights) > 1:
            _update_variants(partition, family, rng)
        update_base(family, partition, rng)
        if update_cells(family, partition.labels, rng):
            recount(partition, family)
        refresh_all(family, partition)
        n_rows = len(partition.labels)
        status.alpha = draw_alpha(partition.prior, status.alpha, n_rows, status.n_clusters, rng)

        _draw_weights_and_unseen(partition, family, rng)
        sizes = partition.slots.sizes
        quantities[sweep, 0] = status.n_clusters
        quantities[sweep, 1] = status.alpha
        quantities[sweep, 2] = log_evidence(family, partition)
        quantities[sweep, 3] = -2 * quantities[sweep, 2]
        quantities[sweep, 2] += log_partition_probability(partition.prior, status.alpha, sizes)
        quantities[sweep, 4] = 0.0
        for slot in occupied(partition):
            quantities[sweep, 4] = max(quantities[sweep, 4], partition.slots.weights[slot])
    return len(quantities)


@section
def _update_variants(partition: Partition, family: Family, rng: Generator) -> None:
    """Offer each cluster another variant of the base measure."""
    weights, trial = partition.variant_weights, free_slot(partition, 0)
    for slot in occupied(partition):
        current, size = partition.slots.variants[slot], partition.slots.sizes[slot]
        proposed = (current + 1 + draw_index(len(weights) - 1, rng)) % len(weights)
        reset_slot(partition, family, trial, proposed)
        pool(family, trial, slot)
        refresh(family, trial)
        log_ratio = math.log(weights[proposed] / weights[current])
        log_ratio += log_normaliser(family, trial) - log_normaliser(family, proposed)
        log_ratio -= log_normaliser(family, slot) - log_normaliser(family, current)
        if tallied(partition.tally, BASE_VARIANT, accepts(log_ratio, rng)):
            reset_slot(partition, family, slot, proposed)
            partition.slots.sizes[slot] = size
            pool(family, slot, trial)
            refresh(family, slot)


@section
def _draw_weights_and_unseen(partition: Partition, family: Family, rng: Generator) -> None:
    """Draw the weights, and in the first free slot a component to stand for the unseen ones."""
    sizes, weights = partition.slots.sizes, partition.slots.weights
    for slot in partition.order[partition.status[0].n_clusters :]:
        sizes[slot] = 0
    unseen = free_slot(partition, 0)
    reset_slot(partition, family, unseen, draw_variant(partition, rng))
    refresh(family, unseen)
    draw_parameters(family, unseen, rng)
    weights[unseen] = draw_weights(partition.prior, partition.status[0].alpha, sizes, weights, rng)
