"""A mixture chain as the chain runner sees it: its start, its schedule and its snapshots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from bayesforge_lite.data.kmeans import k_means
from bayesforge_lite.dpmm.families.block import Block
from bayesforge_lite.dpmm.families.grouped import RowGroups
from bayesforge_lite.dpmm.moves.sweep import QUANTITIES, Schedule
from bayesforge_lite.dpmm.partition import MOVES, new_partition, with_more_rows
from bayesforge_lite.dpmm.start import size_class, with_floor, without_floor
from bayesforge_lite.dpmm.state import ChainState
from bayesforge_lite.dpmm.tuning import (
    FINITE_PILOTS,
    MOST_EXPLORING_SWEEPS,
    MOST_WILD_CENTRES,
    PILOT_ROWS,
    PILOT_SWEEPS,
    SETTLING_SWEEPS,
    SNAPSHOTS,
    SPLIT_MERGES,
    TYPICAL_CLUSTERS,
    WARMUP,
)
from bayesforge_lite.partitions.priors import PartitionPrior
from bayesforge_lite.run.acceptance import new_tally
from bayesforge_lite.run.length import Workload
from bayesforge_lite.run.sampler import GibbsSampler


@dataclass(frozen=True)
class MixtureProblem:
    """What all the chains of a fit share.

    Attributes:
        is_incomplete: By row, whether any family must impute one of its cells.
        n_vectorised: How many leading rows, all complete, the vectorised sweep takes.
        variant_weights: The prior probability of each variant of the base measure.
        start_variants: By row, the variant in which its cluster should start.
        base_updates: How many more updates of the base measure and alpha go with each sweep.
        groups: If any, they are what the chains seat, and "row" above means a whole group.
    """

    blocks: Sequence[Block]
    prior: PartitionPrior
    alpha: float
    is_incomplete: np.ndarray
    n_vectorised: int
    variant_weights: np.ndarray
    start_variants: np.ndarray
    base_updates: int
    groups: RowGroups | None = None

    def points(self, rows: slice) -> np.ndarray:
        """For k-means. A group lies at the mean of its rows."""
        points = np.hstack([block.points(rows) for block in self.blocks])
        if self.groups is None:
            return points
        sizes = np.diff(self.groups.bounds)
        means = pd.DataFrame(points).groupby(np.repeat(np.arange(len(sizes)), sizes)).mean()
        return means.reindex(range(len(sizes))).to_numpy()

    def work(self, n_clusters: Any) -> Any:
        """Roughly the multiplications in a sweep among so many clusters."""
        n_rows, numbers = (
            len(self.blocks[0].values),
            sum(block.n_parameters for block in self.blocks),
        )
        visits = n_rows - 0.85 * self.n_vectorised + 5 * len(self.blocks[0].columns)
        return (visits * numbers + 60 * n_rows) * (n_clusters + 2)

    @property
    def workload(self) -> Workload:
        n_rows, numbers = len(self.is_incomplete), sum(block.n_parameters for block in self.blocks)
        size = size_class(n_rows)
        return Workload(
            warmup=WARMUP[size],
            work=self.work(TYPICAL_CLUSTERS),
            snapshot_bytes=n_rows + 15 * TYPICAL_CLUSTERS * numbers,
            snapshots=SNAPSHOTS[size],
        )


class MixtureSnapshot(NamedTuple):
    """A stored draw. `slots` ends with a component that stands for all the unseen ones."""

    labels: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    parameters: list[list[np.ndarray]]


class MixtureSampler(GibbsSampler):
    """It finds its start on the worker that first runs it."""

    moves = MOVES

    def __init__(self, problem: MixtureProblem, start_clusters: int, rng: Generator) -> None:
        self._problem, self._start_clusters, self._rng = problem, start_clusters, rng
        self._chain: ChainState | None = None
        self.tally = new_tally(MOVES)

    def sweep(self, count: int, warmup: bool) -> dict[str, np.ndarray]:
        n_vectorised = self._problem.n_vectorised
        if self._chain is None:
            self._chain = self._start()
            self.tally = self._chain.partition.tally
            self.tally[:] = 0
            self._schedule = Schedule(n_vectorised, self._split_merges(self._chain))
        if self._problem.base_updates:
            quantities = np.array(
                [self._sweep_with_base_updates(self._chain) for _ in range(count)]
            )
        else:
            quantities = self._chain.run(count, self._schedule, n_vectorised)
        found = dict(zip(QUANTITIES, quantities.T, strict=True))
        return found | {"work": self._problem.work(found["n_clusters"])}

    def snapshot(self) -> MixtureSnapshot:
        assert self._chain is not None
        partition = self._chain.partition
        slots = partition.order[: self._chain.n_clusters + 1].copy()
        parameters = [
            [array[slots] for array in block.drawn(family)]
            for block, family in zip(self._problem.blocks, self._chain.families, strict=True)
        ]
        labels = partition.labels.astype(np.min_scalar_type(len(partition.slots.sizes) - 1))
        return MixtureSnapshot(labels, slots, partition.slots.weights[slots], parameters)

    def _sweep_with_base_updates(self, chain: ChainState) -> np.ndarray:
        no_rows = Schedule(len(chain.is_incomplete), 0, recount_every=2**62)
        chain.run(self._problem.base_updates, no_rows)
        return chain.run(1, self._schedule, self._problem.n_vectorised)[0]

    def _split_merges(self, chain: ChainState) -> int:
        """How many to try in each sweep. The number must not follow the state, so it is set once.

        Among more clusters each try costs less, and the sweep over the rows costs more.
        """
        tries = chain.n_clusters**2 / (30 if self._problem.n_vectorised else 6)
        return int(np.clip(tries, *SPLIT_MERGES))

    def _start(self) -> ChainState:
        """A short run from k-means. Among many rows it takes a sample, then seats the rest."""
        problem, n_rows = self._problem, len(self._problem.is_incomplete)
        stride = (
            1
            if problem.groups
            else max(1, n_rows // max(PILOT_ROWS, problem.prior.fewest_clusters))
        )
        rows = slice(self._rng.integers(stride), None, stride)
        tries = FINITE_PILOTS if problem.prior.fewest_clusters > 1 else 1
        pilot = max((self._pilot(rows) for _ in range(tries)), key=lambda pair: pair[0])[1]
        if stride == 1:
            return pilot

        families = []
        for block, known in zip(problem.blocks, pilot.families, strict=True):
            family = block.new_family(slice(None), None)
            if hasattr(family, "cells") and family.cells.values is not family.cells.recorded:
                family.cells.values[rows] = known.cells.values
            families.append(family._replace(base=known.base, slots=known.slots))
        partition = with_more_rows(pilot.partition, n_rows, rows)
        partition.status["n_sweeps"] = 0  # so that the statistics are built afresh
        chain = ChainState(partition, families, problem.is_incomplete, self._rng)
        chain.run(1, Schedule(0, 0))
        _explore(chain, 3)  # for clusters that a sample is too small to tell apart
        return chain

    def _pilot(self, rows: slice) -> tuple[float, ChainState]:
        """With its last sweeps' mean log density."""
        points, fewest = self._problem.points(rows), self._problem.prior.fewest_clusters
        pilot, schedule = self._from_k_means(rows, points), Schedule(0, SPLIT_MERGES[0])
        for tries in (4, 8):
            quantities = pilot.run(PILOT_SWEEPS, schedule)
            _explore(pilot, tries)
        if fewest > 1:
            pilot.partition = with_floor(pilot.partition, points, fewest)
            quantities = pilot.run(2 * PILOT_SWEEPS, schedule)[PILOT_SWEEPS:]
        return quantities[:, QUANTITIES.index("log_density")].mean(), pilot

    def _from_k_means(self, rows: slice, points: np.ndarray) -> ChainState:
        problem, fewest = self._problem, self._problem.prior.fewest_clusters
        row_variants = problem.start_variants[rows]
        wanted = max(min(self._start_clusters, len(points) // 4 + 1), fewest)
        wanted += min(int(np.count_nonzero(row_variants)), MOST_WILD_CENTRES)
        labels = k_means(points, min(wanted, problem.prior.max_clusters), self._rng)[0]

        variants, room = problem.variant_weights, 31 + fewest
        partition = without_floor(
            new_partition(labels, problem.prior, problem.alpha, variants, room)
        )
        np.maximum.at(partition.slots.variants, partition.labels, row_variants)
        start = np.repeat(labels, np.diff(problem.groups.bounds)) if problem.groups else labels
        families = [block.new_family(rows, start) for block in problem.blocks]
        is_incomplete = problem.is_incomplete[rows].copy()
        chain = ChainState(partition, families, is_incomplete, self._rng, groups=problem.groups)
        # The base measure learns the clusters' shape before it may judge any row.
        chain.run(SETTLING_SWEEPS, Schedule(len(labels), 0))
        return chain


def _explore(chain: ChainState, tries: int) -> None:
    """Split and merge until each cluster has had so many tries since their number last peaked."""
    peak, tried = 0, 0
    for _ in range(MOST_EXPLORING_SWEEPS):
        pairs = max(chain.n_clusters, 4) ** 2
        if chain.n_clusters > peak:
            peak, tried = chain.n_clusters, 0
        if tried >= tries * pairs:
            return
        schedule = Schedule(len(chain.is_incomplete), min(pairs, SPLIT_MERGES[1]))
        chain.run(1, schedule)
        tried += schedule.split_merges
