"""The rows that the default model is fitted to, and its prior on their partition."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.student.coding import Coding
from bayesforge_lite.dpmm.student.state import LatentTable, StudentState, new_state
from bayesforge_lite.partitions.priors import PartitionPrior


@dataclass(frozen=True, eq=False)
class StudentProblem:
    """Rows are numbered as in `table`.

    Attributes:
        values: The modelled cells in the data's units.
        order: For each row of `table`, its row of `values`.
        alpha: Where the concentration starts.
    """

    table: LatentTable
    coding: Coding
    values: np.ndarray
    order: np.ndarray
    prior: PartitionPrior
    alpha: float

    def __len__(self) -> int:
        return len(self.table)

    def values_of(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.values[self.order[rows]]

    def take(self, rows: np.ndarray) -> "StudentProblem":
        table, values = self.table.take(rows), self.values_of(rows)
        return replace(self, table=table, values=values, order=np.arange(len(rows)))

    def state_at(self, labels: np.ndarray, rng: Generator) -> StudentState:
        return new_state(self.table, labels, self.prior, self.alpha, rng)
