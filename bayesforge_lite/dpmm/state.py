"""One chain of the mixture sampler: its sweeps, and its growing arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families.grouped import Grouped, RowGroups
from bayesforge_lite.dpmm.families.interface import Family
from bayesforge_lite.dpmm.families.product import product_of
from bayesforge_lite.dpmm.moves.neal2 import new_table, vectorised_sweep
from bayesforge_lite.dpmm.moves.sweep import QUANTITIES, Schedule, run_sweeps
from bayesforge_lite.dpmm.partition import (
    Partition,
    with_capacity,
    with_slots,
)
from bayesforge_lite.dpmm.tuning import CUTOFF

MAX_SLOT_BYTES = 500_000_000


def check_room_to_grow(held_bytes: int, n_components: int) -> None:
    if 2 * held_bytes > MAX_SLOT_BYTES:
        raise ValueError(
            f"A chain opened {n_components:,} components, more than fit in memory. Use a smaller "
            "alpha or discount, or cap their number with K=."
        )


class ChainState:
    """A state, and the sweeps that advance it."""

    def __init__(
        self,
        partition: Partition,
        families: Sequence[Family],
        is_incomplete: np.ndarray,
        rng: Generator,
        cutoff: float = CUTOFF,
        groups: RowGroups | None = None,
    ) -> None:
        """With `groups`, the partition and `is_incomplete` are those of whole groups."""
        self.partition, self.families, self.groups = partition, list(families), groups
        self.is_incomplete, self.rng, self.cutoff = is_incomplete, rng, cutoff
        self._resize(len(partition.slots.sizes))

    @property
    def n_clusters(self) -> int:
        return int(self.partition.status["n_clusters"][0])

    def run(self, count: int, schedule: Schedule, n_vectorised: int = 0) -> np.ndarray:
        """`QUANTITIES` after each of `count` sweeps."""
        quantities, done = np.empty((count, len(QUANTITIES))), 0
        while done < count:
            while n_vectorised and not vectorised_sweep(
                self.partition, self.family, n_vectorised, self.table, self.rng
            ):
                self._grow()
            stop = done + 1 if n_vectorised else count
            while done < stop:
                rest = quantities[done:stop]
                done += run_sweeps(
                    self.partition, self.family, self.is_incomplete, schedule, rest, self.rng
                )
                if done < stop:
                    self._grow()
        return quantities

    def _grow(self) -> None:
        held = sum(array.nbytes for family in self.families for array in family.slots)
        check_room_to_grow(held + self.table.gains.nbytes, self.n_clusters)
        self._resize(2 * len(self.partition.slots.sizes))

    def _resize(self, capacity: int) -> None:
        self.partition, room = with_slots(self.partition, capacity), capacity + bool(self.groups)
        self.families = [f._replace(slots=with_capacity(f.slots, room)) for f in self.families]
        self.family, self.table = product_of(self.families), new_table(capacity, self.cutoff)
        if self.groups is not None:
            row_labels = np.zeros(self.groups.bounds[-1], np.int32)
            self.family = Grouped(
                self.family, self.groups, self.partition.slots.variants, row_labels
            )
