"""One chain of the mixture sampler: its start, its sweeps, and its growing arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from bayesforge_lite.mixtures.families.interface import Family
from bayesforge_lite.mixtures.families.product import product_of
from bayesforge_lite.mixtures.moves.sweep import QUANTITIES, Schedule, run_sweeps
from bayesforge_lite.mixtures.moves.vectorised import CUTOFF, new_table, vectorised_sweep
from bayesforge_lite.mixtures.partition import (
    Partition,
    new_partition,
    with_capacity,
    with_more_rows,
)
from bayesforge_lite.mixtures.partition_priors import PartitionPrior
from bayesforge_lite.mixtures.starts import k_means

MAX_SLOT_BYTES = 500_000_000
_PILOT_ROWS = 2000
_PILOT_SWEEPS = 40
_SETTLING_SWEEPS = 5
_SPLIT_MERGES = 8
_MOST_SPLIT_MERGES = 60


class Block(Protocol):
    """Some columns of the data, and the family that models them."""

    def points(self, rows: slice) -> np.ndarray:
        """These rows as points in a space where k-means makes sense, with NaN where missing."""

    def new_family(self, rows: slice, start: np.ndarray | None) -> Family:
        """The family of these rows, with no slots. `start` holds their start labels, if known."""

    def drawn(self, family: Family) -> tuple[np.ndarray, ...]:
        """The family's per-slot arrays of drawn parameters."""


@dataclass(frozen=True)
class Problem:
    """What all the chains of a fit share.

    Attributes:
        is_incomplete: By row, whether any family must impute one of its cells.
        n_vectorised: How many leading rows, all complete, the vectorised sweep takes.
        variant_weights: The prior probability of each variant of the base measure.
        start_variants: By row, the variant in which its cluster should start.
    """

    blocks: Sequence[Block]
    prior: PartitionPrior
    alpha: float
    is_incomplete: np.ndarray
    n_vectorised: int
    variant_weights: np.ndarray
    start_variants: np.ndarray


class Snapshot(NamedTuple):
    """A stored draw. `slots` ends with a component that stands for all the unseen ones."""

    labels: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    parameters: list[list[np.ndarray]]


class Chain:
    """A state, and the sweeps that advance it."""

    def __init__(
        self,
        partition: Partition,
        families: Sequence[Family],
        is_incomplete: np.ndarray,
        rng: Generator,
        cutoff: float = CUTOFF,
    ) -> None:
        self.partition, self.families = partition, list(families)
        self.is_incomplete, self.rng, self.cutoff = is_incomplete, rng, cutoff
        self._resize(len(partition.slots.sizes))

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
        if 2 * (held + self.table.gains.nbytes) > MAX_SLOT_BYTES:
            raise ValueError(
                f"A chain opened {self.partition.status['n_clusters'][0]:,} clusters, more than "
                "fit in memory. Use a smaller alpha or discount, or cap their number with K=."
            )
        self._resize(2 * len(self.partition.slots.sizes))

    def _resize(self, capacity: int) -> None:
        slots = self.partition.slots
        order = np.r_[self.partition.order, len(slots.sizes) : capacity]
        self.partition = self.partition._replace(slots=with_capacity(slots, capacity), order=order)
        self.families = [f._replace(slots=with_capacity(f.slots, capacity)) for f in self.families]
        self.family, self.table = product_of(self.families), new_table(capacity, self.cutoff)


class MixtureSampler:
    """A chain as the chain runner sees it. It finds its start on the worker that first runs it."""

    def __init__(self, problem: Problem, start_clusters: int, rng: Generator) -> None:
        self._problem, self._start_clusters, self._rng = problem, start_clusters, rng
        self._chain: Chain | None = None

    def sweep(self, count: int, warmup: bool) -> dict[str, np.ndarray]:
        n_vectorised = self._problem.n_vectorised
        if self._chain is None:
            self._chain = self._start()
            self._schedule = Schedule(n_vectorised, self._split_merges(self._chain))
        quantities = self._chain.run(count, self._schedule, n_vectorised)
        return dict(zip(QUANTITIES, quantities.T, strict=True))

    def snapshot(self) -> Snapshot:
        assert self._chain is not None
        partition = self._chain.partition
        slots = partition.order[: partition.status["n_clusters"][0] + 1].copy()
        parameters = [
            [array[slots] for array in block.drawn(family)]
            for block, family in zip(self._problem.blocks, self._chain.families, strict=True)
        ]
        labels = partition.labels.astype(np.min_scalar_type(len(partition.slots.sizes) - 1))
        return Snapshot(labels, slots, partition.slots.weights[slots], parameters)

    def _split_merges(self, chain: Chain) -> int:
        """How many to try in each sweep. The number must not follow the state, so it is set once.

        Among more clusters each try costs less, and the sweep over the rows costs more.
        """
        n_clusters = int(chain.partition.status["n_clusters"][0])
        share = 1 if self._problem.n_vectorised == 0 else _PILOT_ROWS / len(chain.is_incomplete)
        return int(np.clip(share * n_clusters**2 / 6, _SPLIT_MERGES, _MOST_SPLIT_MERGES))

    def _start(self) -> Chain:
        """A short run from k-means. Among many rows it takes a sample, then seats the rest."""
        problem, n_rows = self._problem, len(self._problem.is_incomplete)
        stride = max(1, n_rows // _PILOT_ROWS)
        rows = slice(self._rng.integers(stride), None, stride)
        pilot = self._from_k_means(rows)
        pilot.run(_PILOT_SWEEPS, Schedule(0, _SPLIT_MERGES))
        if stride == 1:
            return pilot

        families = []
        for block, known in zip(problem.blocks, pilot.families, strict=True):
            family = block.new_family(slice(None), None)
            if hasattr(family, "cells") and family.cells.values is not family.cells.recorded:
                family.cells.values[rows] = known.cells.values
            families.append(family._replace(base=known.base, slots=known.slots))
        partition = with_more_rows(pilot.partition, n_rows, rows)
        chain = Chain(partition, families, problem.is_incomplete, self._rng)
        chain.run(1, Schedule(0, 0))
        return chain

    def _from_k_means(self, rows: slice) -> Chain:
        problem = self._problem
        points = np.hstack([block.points(rows) for block in problem.blocks])
        row_variants = problem.start_variants[rows]
        wanted = min(self._start_clusters, len(points) // 4 + 1)
        wanted += min(np.count_nonzero(row_variants), 30)  # each wild row takes a centre
        labels = k_means(points, min(wanted, problem.prior.max_clusters), self._rng)[0]

        partition = new_partition(labels, problem.prior, problem.alpha, problem.variant_weights, 32)
        np.maximum.at(partition.slots.variants, partition.labels, row_variants)
        families = [block.new_family(rows, labels) for block in problem.blocks]
        chain = Chain(partition, families, problem.is_incomplete[rows].copy(), self._rng)
        # The base measure learns the clusters' shape before it may judge any row.
        chain.run(_SETTLING_SWEEPS, Schedule(len(labels), 0))
        return chain
