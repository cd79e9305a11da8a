"""A chain of the default model as the run loop sees it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayesforge_lite.dpmm import tuning
from bayesforge_lite.dpmm.partition import MOVES
from bayesforge_lite.dpmm.student.draws import StudentSnapshot, take_snapshot
from bayesforge_lite.dpmm.student.start import usual_tries
from bayesforge_lite.dpmm.student.state import StudentState, Tries
from bayesforge_lite.run.acceptance import new_tally
from bayesforge_lite.run.sampler import GibbsSampler

QUANTITIES = ("n_components", "alpha", "tail_weight", "largest_weight", "log_likelihood", "work")


def scans_a_sweep(n_rows: int) -> int:
    return tuning.SCANS if n_rows < tuning.MANY_ROWS else 1


def scan_work(n_rows: int, width: int, n_categorical: int, n_components: int) -> float:
    """Roughly the nanoseconds that a scan takes."""
    a_row = n_components * (10 + width**2 / 8) + 200 + 40 * (width + n_categorical) + 3 * width**2
    return 2e5 + n_rows * a_row + 5 * n_components * width**3


class StudentSampler(GibbsSampler):
    """It makes its state on the worker that first runs it.

    Args:
        given: Each component's cluster, if the components and the powers are fixed.
        has_cells: Whether its snapshots keep the latent cells.
    """

    moves = MOVES

    def __init__(
        self,
        begin: Callable[[], StudentState],
        *,
        given: np.ndarray | None = None,
        has_cells: bool = False,
    ) -> None:
        self._begin, self._given, self._has_cells = begin, given, has_cells
        self.tally = new_tally(MOVES)

    @cached_property
    def _state(self) -> StudentState:
        state = self._begin()
        del self._begin  # or each trip to another process would carry it
        self.tally, (self._snapshot_rng,) = state.partition.tally, state.rng.spawn(1)
        self.tally[:] = 0
        self._tries = usual_tries(state) if self._given is None else Tries(0, 0)
        return state

    def sweep(self, count: int, warmup: bool) -> dict[str, np.ndarray]:
        state, record = self._state, np.empty((count, len(QUANTITIES)))
        n_rows, width = state.family.first.cells.values.shape
        scans = scans_a_sweep(n_rows) if self._given is None else 1
        for row in record:
            state.scan(self._tries, scans)
            sizes = state.partition.slots.sizes[state.slots]
            largest = max(sizes if self._given is None else np.bincount(self._given, sizes))
            row[:] = (
                len(state.slots),
                state.partition.status["alpha"][0],
                1 / state.family.tails["dof"][0],
                state.rng.beta(largest, 1 + n_rows - largest),
                state.family.rows["log_likelihood"].sum(),
                scans * scan_work(n_rows, width, len(state.family.second.terms), len(state.slots)),
            )
        return dict(zip(QUANTITIES, record.T, strict=True))

    def snapshot(self) -> StudentSnapshot:
        return take_snapshot(self._state, self._snapshot_rng, self._has_cells)
