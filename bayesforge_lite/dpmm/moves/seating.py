"""Changes that keep a partition and a family's statistics in step."""

import numpy as np

from bayesforge_lite.dpmm.families.interface import Family, clear, tally
from bayesforge_lite.dpmm.partition import (
    UNSEATED,
    Partition,
    free_slot,
    occupied,
    occupy,
    vacate,
)
from bayesforge_lite.numerics.steps import step


@step
def reset_slot(partition: Partition, family: Family, slot: int, variant: int) -> None:
    partition.slots.sizes[slot] = 0
    partition.slots.variants[slot] = variant
    clear(family, slot, variant)


@step
def open_cluster(partition: Partition, family: Family, variant: int) -> int:
    slot = free_slot(partition, 0)
    reset_slot(partition, family, slot, variant)
    occupy(partition, slot)
    return slot


@step
def seat(partition: Partition, family: Family, row: int, slot: int) -> None:
    partition.labels[row] = slot
    partition.slots.sizes[slot] += 1
    tally(family, slot, row, 1.0)


@step
def unseat(partition: Partition, family: Family, row: int) -> None:
    slot = np.int64(partition.labels[row])
    partition.slots.sizes[slot] -= 1
    tally(family, slot, row, -1.0)
    if partition.slots.sizes[slot] == 0:
        vacate(partition, slot)


@step
def recount(partition: Partition, family: Family) -> None:
    """Build the statistics afresh, which also sheds their rounding error."""
    for variant in range(len(partition.variant_weights)):
        clear(family, variant, variant)
    for slot in occupied(partition):
        clear(family, slot, partition.slots.variants[slot])
    for row in range(len(partition.labels)):
        if partition.labels[row] != UNSEATED:
            tally(family, np.int64(partition.labels[row]), row, 1.0)
