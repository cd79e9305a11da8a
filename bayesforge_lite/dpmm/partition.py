"""Which row sits in which cluster, and the prior that judges the seating."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from bayesforge_lite.numerics.steps import inlined_step, section
from bayesforge_lite.partitions.priors import PartitionPrior
from bayesforge_lite.run.acceptance import new_tally

AnySlots = TypeVar("AnySlots", bound=tuple)

UNSEATED = -1
MOVES = ("split", "merge", "base_variant", "hyperparameter", "power", "tail_dof")
SPLIT, MERGE, BASE_VARIANT, HYPERPARAMETER_STEP, POWER_STEP, TAIL_DOF = range(len(MOVES))
STATUS = np.dtype(
    [("n_clusters", int), ("alpha", float), ("next_row", int), ("n_sweeps", int)], align=True
)


class Slots(NamedTuple):
    """A cluster keeps one slot for life, and every per-cluster array is indexed by slot.

    The base measure is a mixture of variants. The first slots, one a variant, hold no rows and so
    stand for the prior.

    Attributes:
        sizes: How many rows each slot holds.
        variants: The variant of the base measure that each slot's parameters come from.
        weights: Scratch space, and at the end of a sweep the clusters' drawn weights.
    """

    sizes: np.ndarray
    variants: np.ndarray
    weights: np.ndarray


class Partition(NamedTuple):
    """The part of a chain's state that knows nothing of the data.

    Attributes:
        labels: Each row's slot, or `UNSEATED` until the first sweep reaches it.
        order: The occupied slots, then the free ones.
        status: One `STATUS` record. `next_row` lets a sweep stop for more slots, and resume.
        log_join_weights: The log of `join_weight`, by cluster size.
        variant_weights: The prior probability of each variant of the base measure.
        members: Scratch space for row numbers.
        tally: The tries and acceptances of each of `MOVES`.
    """

    labels: np.ndarray
    slots: Slots
    order: np.ndarray
    status: np.ndarray
    prior: PartitionPrior
    log_join_weights: np.ndarray
    variant_weights: np.ndarray
    members: np.ndarray
    tally: np.ndarray


def new_partition(
    labels: np.ndarray, prior: PartitionPrior, alpha: float, variant_weights: np.ndarray, room: int
) -> Partition:
    """The partition with these labels, which run from 0 without gaps, and `room` free slots."""
    n_variants, n_clusters = len(variant_weights), labels.max() + 1
    capacity = n_variants + n_clusters + room
    labels = (labels + n_variants).astype(np.int32)
    variants = np.zeros(capacity, int)
    variants[:n_variants] = range(n_variants)
    return Partition(
        labels=labels,
        slots=Slots(np.bincount(labels, minlength=capacity), variants, np.zeros(capacity)),
        order=np.arange(n_variants, capacity),
        status=np.array([(n_clusters, alpha, 0, 0)], STATUS),
        prior=prior,
        log_join_weights=_log_join_weights(prior, len(labels)),
        variant_weights=variant_weights,
        members=np.empty(len(labels), np.int32),
        tally=new_tally(MOVES),
    )


def with_more_rows(partition: Partition, n_rows: int, known: slice) -> Partition:
    """A partition of `n_rows`, among which the present rows are `known` and the rest unseated."""
    labels = np.full(n_rows, UNSEATED, np.int32)
    labels[known] = partition.labels
    return partition._replace(
        labels=labels,
        log_join_weights=_log_join_weights(partition.prior, n_rows),
        members=np.empty_like(labels),
    )


def with_slots(partition: Partition, capacity: int) -> Partition:
    order = np.r_[partition.order, len(partition.slots.sizes) : capacity]
    return partition._replace(slots=with_capacity(partition.slots, capacity), order=order)


def with_capacity(slots: AnySlots, capacity: int) -> AnySlots:
    """A named tuple of per-slot arrays, each lengthened with zeros."""
    longer = [np.zeros((capacity, *array.shape[1:]), array.dtype) for array in slots]
    for new, old in zip(longer, slots, strict=True):
        new[: len(old)] = old
    return type(slots)(*longer)


def _log_join_weights(prior: PartitionPrior, n_rows: int) -> np.ndarray:
    return np.r_[-np.inf, np.log(np.arange(1, n_rows + 1) - prior.discount)]


@section
def occupied(partition: Partition) -> np.ndarray:
    return partition.order[: partition.status[0].n_clusters]


@inlined_step
def free_slot(partition: Partition, number: int) -> int:
    """One of the free slots, which a move may use as scratch space."""
    return partition.order[partition.status[0].n_clusters + number]


@inlined_step
def lacks_room(partition: Partition, room: int) -> bool:
    return partition.status[0].n_clusters + room > len(partition.order)


@inlined_step
def occupy(partition: Partition, slot: int) -> None:
    _move_to(partition.order, slot, partition.status[0].n_clusters)
    partition.status[0].n_clusters += 1


@inlined_step
def vacate(partition: Partition, slot: int) -> None:
    partition.status[0].n_clusters -= 1
    _move_to(partition.order, slot, partition.status[0].n_clusters)


@inlined_step
def draw_variant(partition: Partition, rng: Generator) -> int:
    """A variant of the base measure, from its prior."""
    weights = partition.variant_weights
    left = rng.random() if len(weights) > 1 else 0.0
    for variant in range(len(weights)):
        left -= weights[variant]
        if left < 0:
            return variant
    return 0


@inlined_step
def _move_to(order: np.ndarray, slot: int, target: int) -> None:
    position = 0
    while order[position] != slot:
        position += 1
    order[position], order[target] = order[target], slot
