"""Components that judge a whole group of rows at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesforge_lite.data.table import Table
from bayesforge_lite.results.components import Components, blocks


@dataclass(frozen=True, eq=False)
class GroupedComponents(Components):
    """A row's last column is a group's number, and its density is that of the whole group.

    Attributes:
        members: The groups' own rows.
        pooling: `(groups, members)`: how many times each group holds each of those.
    """

    family: Components
    members: np.ndarray
    pooling: sparse.csr_array

    def log_density(self, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        pooling = self.pooling[rows[:, -1].astype(int)].tocsc()
        wanted, total = np.flatnonzero(np.diff(pooling.indptr)), np.zeros((len(chosen), len(rows)))
        for block in blocks(len(wanted), len(chosen) * self.members.shape[1]):
            some = wanted[block]
            total += self.family.log_density(chosen, self.members[some]) @ pooling[:, some].T
        return total

    def parameters(self, chosen: np.ndarray, table: Table) -> dict[str, np.ndarray]:
        return self.family.parameters(chosen, table)

    def simulate(
        self, chosen: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return np.c_[self.family.simulate(chosen, given[:, :-1], rng), given[:, -1]]

    def impute(self, chosen: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return self.family.impute(chosen, rows[:, :-1], shares)

    def imputed_width(self, n_columns: int) -> int:
        return self.family.imputed_width(n_columns - 1)

    def best_guesses(self, expected: np.ndarray) -> np.ndarray:
        return np.c_[self.family.best_guesses(expected), np.zeros(len(expected))]
