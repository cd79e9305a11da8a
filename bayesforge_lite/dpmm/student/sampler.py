"""A chain of the default model as the run loop sees it."""

from typing import NamedTuple

import numpy as np

from bayesforge_lite.dpmm import tuning
from bayesforge_lite.dpmm.partition import MOVES
from bayesforge_lite.dpmm.student.family import BACKGROUND, BACKGROUND_DOF
from bayesforge_lite.dpmm.student.joining import LatentMixture, join
from bayesforge_lite.dpmm.student.start import on_all_rows, usual_tries
from bayesforge_lite.dpmm.student.state import LatentTable, StudentState
from bayesforge_lite.partitions.counts import STRAY
from bayesforge_lite.partitions.joining import asked_rows
from bayesforge_lite.partitions.priors import draw_weights
from bayesforge_lite.partitions.skew import SkewedGroups
from bayesforge_lite.run.acceptance import new_tally
from bayesforge_lite.run.sampler import GibbsSampler

QUANTITIES = (
    "n_clusters",
    "n_components",
    "alpha",
    "tail_weight",
    "largest_weight",
    "log_likelihood",
    "work",
)


class StudentSnapshot(NamedTuple):
    """A stored draw. Its last component is the background, which has the unseen ones' weight."""

    labels: np.ndarray
    weights: np.ndarray
    cluster_of: np.ndarray
    locations: np.ndarray
    whiteners: np.ndarray
    dofs: np.ndarray
    powers: np.ndarray
    log_probabilities: np.ndarray


def scans_a_sweep(table: LatentTable) -> int:
    return tuning.SCANS if len(table) < tuning.MANY_ROWS else 1


def sweep_work(table: LatentTable, n_components: int) -> float:
    """Roughly the nanoseconds that a sweep takes."""
    width = len(table.views)
    cells = width + len(table.n_levels)
    a_row = n_components * (10 + width**2 / 8) + 200 + 40 * cells + 3 * width**2
    return scans_a_sweep(table) * (2e5 + len(table) * a_row + 5 * n_components * width**3)


class StudentSampler(GibbsSampler):
    """It begins from a state on `rows` of the table, and takes in the rest on its worker."""

    moves = MOVES

    def __init__(
        self, table: LatentTable, rows: np.ndarray, start: StudentState, skewed: SkewedGroups
    ) -> None:
        self._table, self._rows, self._state, self._skewed = table, rows, start, skewed
        (self._snapshot_rng,) = start.rng.spawn(1)
        self._cluster_of: np.ndarray | None = None
        self.tally = new_tally(MOVES)

    def sweep(self, count: int, warmup: bool) -> dict[str, np.ndarray]:
        if self._cluster_of is None:
            self._state = on_all_rows(self._state, self._rows, self._table)
            self.tally, self._tries = self._state.partition.tally, usual_tries(self._state)
            self.tally[:] = 0
        state, record = self._state, np.empty((count, len(QUANTITIES)))
        for row in record:
            state.scan(self._tries, scans_a_sweep(self._table))
            self._cluster_of = self._join()
            row[:] = (
                self._cluster_of.max() + 1,
                len(state.slots),
                state.partition.status["alpha"][0],
                1 / state.family.tails["dof"][0],
                self._largest_share(),
                state.family.rows["log_likelihood"].sum(),
                sweep_work(self._table, len(state.slots)),
            )
        return dict(zip(QUANTITIES, record.T, strict=True))

    def snapshot(self) -> StudentSnapshot:
        assert self._cluster_of is not None
        partition, family = self._state.partition, self._state.family
        slots, tails = np.r_[self._state.slots, BACKGROUND], family.tails[0]
        numbers = np.zeros(len(partition.slots.sizes), np.min_scalar_type(-len(slots)))
        numbers[slots] = np.arange(len(slots))
        sizes, weights = partition.slots.sizes[slots], np.empty(len(slots))
        draw_weights(
            partition.prior, partition.status["alpha"][0], sizes, weights, self._snapshot_rng
        )
        weights *= 1 - tails["stray_share"]
        weights[-1] = max(1 - weights.sum(), 1e-300)
        return StudentSnapshot(
            labels=numbers[np.where(family.rows["is_stray"], BACKGROUND, partition.labels)],
            weights=weights,
            cluster_of=np.r_[self._cluster_of, STRAY],
            locations=family.first.slots.locations[slots],
            whiteners=family.first.slots.whiteners[slots],
            dofs=np.where(slots == BACKGROUND, BACKGROUND_DOF, tails["dof"]),
            powers=np.tile(family.views["power"], (len(slots), 1)),
            log_probabilities=family.second.slots.log_probabilities[slots],
        )

    def _largest_share(self) -> float:
        """A draw of the largest cluster's weight."""
        assert self._cluster_of is not None
        sizes = self._state.partition.slots.sizes[self._state.slots]
        largest = np.bincount(self._cluster_of + 1, sizes).max()
        return self._state.rng.beta(largest, 1 + len(self._table) - largest)

    def _join(self) -> np.ndarray:
        partition, family, slots = self._state.partition, self._state.family, self._state.slots
        if partition.prior.fewest_clusters == partition.prior.max_clusters:
            return np.arange(len(slots))
        labels = self._state.labels
        mixture = LatentMixture(
            np.bincount(labels + 1, minlength=len(slots) + 1)[1:].astype(float),
            family.first.slots.locations[slots],
            family.first.slots.whiteners[slots],
            family.second.slots.log_probabilities[slots],
            family.tails["dof"][0],
        )
        some = asked_rows(len(labels))
        cells, mates = (
            family.first.cells.values[some],
            self._skewed.mates(labels[self._rows], len(slots)),
        )
        return join(mixture, family.second.bounds, cells, labels[some], mates)
