"""One chain of the default model: its arrays, and the scans that advance them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm import tuning
from bayesforge_lite.dpmm.families import hyperparameter
from bayesforge_lite.dpmm.families.categorical import CONCENTRATION, new_categorical
from bayesforge_lite.dpmm.families.normal.base import Cells
from bayesforge_lite.dpmm.families.normal.full import new_gaussian
from bayesforge_lite.dpmm.moves.powers import PowerMoves
from bayesforge_lite.dpmm.moves.split_merge import SCRATCH_SLOTS
from bayesforge_lite.dpmm.moves.student_sweep import run_scans
from bayesforge_lite.dpmm.partition import Partition, new_partition, with_capacity, with_slots
from bayesforge_lite.dpmm.priors import log_power_prior, student_base
from bayesforge_lite.dpmm.state import check_room_to_grow
from bayesforge_lite.dpmm.student.family import BACKGROUND, ROW, TAILS, Student, new_scratch
from bayesforge_lite.numerics.constants import LOG_2PI
from bayesforge_lite.partitions.counts import STRAY
from bayesforge_lite.partitions.priors import PartitionPrior


@dataclass(frozen=True, eq=False)
class LatentTable:
    """The rows as the sampler takes them. Its fields are those of `Student`, but for these.

    Attributes:
        places: The numeric cells before their powers, with NaN where missing.
        codes: The categorical cells' levels, with NaN where missing.
    """

    places: np.ndarray
    interval_of: np.ndarray
    intervals: np.ndarray
    views: np.ndarray
    codes: np.ndarray
    n_levels: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    @property
    def steps(self) -> np.ndarray:
        """By column, the width of a typical cell's interval, or 0."""
        widths = np.r_[self.intervals["upper"] - self.intervals["lower"], 0]
        return np.quantile(widths[self.interval_of], 0.25, axis=0, method="lower")

    def take(self, rows: np.ndarray | slice) -> "LatentTable":
        parts = {name: getattr(self, name)[rows] for name in ("places", "interval_of", "codes")}
        return replace(self, **{name: np.ascontiguousarray(part) for name, part in parts.items()})


class Tries(NamedTuple):
    """In each scan."""

    split_merges: int
    powers: int


class StudentState:
    def __init__(
        self, partition: Partition, family: Student, powers: PowerMoves, rng: Generator
    ) -> None:
        self.partition, self.family, self.powers, self.rng = partition, family, powers, rng
        self.dofs = tuning.TAIL_DOFS
        self._resize(len(partition.slots.sizes))

    @property
    def slots(self) -> np.ndarray:
        """Those that are occupied."""
        return self.partition.order[: self.partition.status["n_clusters"][0]]

    @property
    def labels(self) -> np.ndarray:
        """Each row's place in `slots`, or `STRAY`."""
        numbers = np.zeros(len(self.partition.slots.sizes), int)
        numbers[self.slots] = np.arange(len(self.slots))
        return np.where(self.family.rows["is_stray"], STRAY, numbers[self.partition.labels])

    def scan(self, tries: Tries, count: int = 1) -> None:
        self._run(tries, (count, count))

    def update_parameters(self, tries: Tries, count: int) -> None:
        self._run(tries, (count, 0))

    def update_rows(self, count: int) -> None:
        self._run(Tries(0, 0), (0, count))

    def _run(self, tries: Tries, counts: tuple[int, int]) -> None:
        room = counts[0] * tries.split_merges + SCRATCH_SLOTS
        while len(self.slots) + room >= len(self.partition.order):
            self._grow()
        run_scans(self.partition, self.family, self.powers, self.dofs, (*tries,), counts, self.rng)

    def _grow(self) -> None:
        held = (*self.family.first.slots, *self.family.second.slots, *self.family.scratch)
        check_room_to_grow(sum(array.nbytes for array in held), len(self.slots))
        self._resize(2 * len(self.partition.slots.sizes))

    def _resize(self, capacity: int) -> None:
        family, width = self.family, len(self.family.views)
        self.partition = with_slots(self.partition, capacity)
        first = family.first._replace(slots=with_capacity(family.first.slots, capacity))
        second = family.second._replace(slots=with_capacity(family.second.slots, capacity))
        first.slots.whiteners[BACKGROUND] = np.eye(width) / tuning.BACKGROUND_SCALE
        log_peak = -width * (np.log(tuning.BACKGROUND_SCALE) + LOG_2PI / 2)
        first.slots.summaries["log_peak"][BACKGROUND] = log_peak
        n_levels = np.diff(second.bounds)
        second.slots.log_probabilities[BACKGROUND] = -np.log(np.repeat(n_levels, n_levels))
        scratch = new_scratch(capacity, width)
        self.family = family._replace(first=first, second=second, scratch=scratch)


def new_state(
    table: LatentTable, labels: np.ndarray, prior: PartitionPrior, alpha: float, rng: Generator
) -> StudentState:
    """With powers of 1, and each latent cell at its recorded place or else at 0."""
    places, width = table.places, len(table.views)
    n_missing = np.isnan(places).sum(axis=1)
    cells = Cells(np.nan_to_num(places), places, n_missing, np.zeros(width), False)
    rows = np.zeros(len(table), ROW)
    rows["scale"] = 1
    concentration = hyperparameter.log_normal(**CONCENTRATION)
    stray_prior = tuning.STRAY_PRIOR * len(table)
    family = Student(
        first=new_gaussian(cells, student_base(len(table), table.steps), 0),
        second=new_categorical(table.codes, table.n_levels, concentration),
        rows=rows,
        views=table.views.copy(),
        intervals=table.intervals.copy(),
        interval_of=table.interval_of,
        tails=np.array([(tuning.START_DOF, 1 / stray_prior, stray_prior)], TAILS),
        scratch=new_scratch(0, width),
    )
    partition = new_partition(labels, prior, alpha, np.ones(1), 23 + prior.fewest_clusters)
    return StudentState(partition, family, _power_moves(table), rng)


def _power_moves(table: LatentTable) -> PowerMoves:
    width, sample = len(table.views), table.places[:: -(-len(table) // tuning.PILOT_ROWS)]
    sample = np.clip(np.nan_to_num(sample), -3, 3)
    sample = (sample - sample.mean(axis=0)) / np.maximum(sample.std(axis=0), 1e-9)
    correlations = sample.T @ sample / len(sample) + np.eye(width)  # each column comes first
    most = max(min(width, tuning.MOST_PARTNERS if len(table) < tuning.MANY_ROWS else 1), 1)
    partners = np.argsort(-np.abs(correlations), axis=1)[:, :most]
    closest = np.take_along_axis(correlations, partners, axis=1)
    # A column's curvature is its sign times its power less 1, over its reach.
    reach = table.views["sign"] * table.views["reach"]
    return PowerMoves(
        grid=tuning.POWERS,
        log_prior=log_power_prior(),
        partners=np.ascontiguousarray(
            np.where(np.abs(closest) > tuning.PARTNERS_FROM, partners, -1)
        ),
        ratios=np.ascontiguousarray(np.sign(closest) * reach[partners] / reach[:, None]),
        places=np.zeros((2, most), int),
        former=np.zeros((most + 1, len(table))),
    )
