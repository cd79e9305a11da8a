"""Independent Poisson columns, whose rates have gamma priors."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from bayesforge_lite.data.table import Table
from bayesforge_lite.dpmm.families import hyperparameter, interface
from bayesforge_lite.dpmm.families.block import Block
from bayesforge_lite.dpmm.families.hyperparameter import update_hyperparameter
from bayesforge_lite.dpmm.families.interface import implements
from bayesforge_lite.dpmm.partition import Partition, occupied
from bayesforge_lite.numerics.variates import draw_gamma
from bayesforge_lite.results.components import Components, Stored

# The upper limit keeps clusters apart a priori. Without it, data with no groups are fitted as well
# by many identical clusters as by one.
RATE_SHAPE = {"median": 1.0, "log_sd": 1.0, "most": 3.0}
MAX_COUNT = 1e9
_LARGEST_RATE = 1e18  # NumPy draws no Poisson count beyond it

COLUMN = np.dtype(
    [
        ("total", float),
        ("count", float),  # of the cells that are not missing
        ("shape", float),  # of the gamma posterior, as is rate
        ("rate", float),
        ("log_normaliser", float),
        ("log_rate_above", float),  # with one row more, and one fewer
        ("log_rate_below", float),
    ],
    align=True,
)


class PoissonSlots(NamedTuple):
    """A `COLUMN` record for each cluster and column, and the drawn log rate."""

    columns: np.ndarray
    log_rates: np.ndarray


class Poisson(NamedTuple):
    """Rate ~ Gamma(shape, shape / mean). A missing cell is NaN, and counts for nothing.

    Attributes:
        log_factorials: Their sum in each row. `log_normaliser` leaves this constant out.
        base: A hyperparameter: the shape.
    """

    counts: np.ndarray
    log_factorials: np.ndarray
    means: np.ndarray
    base: np.ndarray
    slots: PoissonSlots


def new_poisson(counts: np.ndarray, means: np.ndarray, shape: np.ndarray) -> Poisson:
    size = 0, len(means)
    slots = PoissonSlots(np.zeros(size, COLUMN), np.zeros(size))
    return Poisson(counts, np.nansum(gammaln(counts + 1), axis=1), means, shape, slots)


@implements(interface.clear, Poisson)
def clear(family: Poisson, slot: int, variant: int) -> None:
    for j in range(len(family.means)):
        column = family.slots.columns[slot, j]
        column.total = column.count = 0


@implements(interface.tally, Poisson)
def tally(family: Poisson, slot: int, row: int, sign: float) -> None:
    for j in range(len(family.means)):
        if not math.isnan(family.counts[row, j]):
            family.slots.columns[slot, j].total += sign * family.counts[row, j]
            family.slots.columns[slot, j].count += sign


@implements(interface.pool, Poisson)
def pool(family: Poisson, slot: int, source: int) -> None:
    columns = family.slots.columns
    for j in range(len(family.means)):
        columns[slot, j].total += columns[source, j].total
        columns[slot, j].count += columns[source, j].count


@implements(interface.refresh, Poisson)
def refresh(family: Poisson, slot: int) -> None:
    for j in range(len(family.means)):
        column, prior_rate = family.slots.columns[slot, j], family.base[0].value / family.means[j]
        column.shape, column.rate = family.base[0].value + column.total, prior_rate + column.count
        column.log_normaliser = math.lgamma(column.shape) - column.shape * math.log(column.rate)
        column.log_rate_above = math.log(column.rate + 1)
        column.log_rate_below = math.log(prior_rate + max(column.count - 1, 0.0))


@implements(interface.log_normaliser, Poisson)
def log_normaliser(family: Poisson, slot: int) -> float:
    total = 0.0
    for j in range(len(family.means)):
        total += family.slots.columns[slot, j].log_normaliser
    return total


@implements(interface.log_predictive, Poisson)
def log_predictive(family: Poisson, slot: int, row: int, is_member: bool) -> float:
    sign, total = -1.0 if is_member else 1.0, -family.log_factorials[row]
    for j in range(len(family.means)):
        if not math.isnan(family.counts[row, j]):
            column = family.slots.columns[slot, j]
            shape = column.shape + sign * family.counts[row, j]
            log_rate = column.log_rate_below if is_member else column.log_rate_above
            total += sign * (math.lgamma(shape) - shape * log_rate - column.log_normaliser)
    return total


@implements(interface.draw_parameters, Poisson)
def draw_parameters(family: Poisson, slot: int, rng: Generator) -> None:
    for j in range(len(family.means)):
        column = family.slots.columns[slot, j]
        family.slots.log_rates[slot, j] = math.log(draw_gamma(column.shape, column.rate, rng))


@implements(interface.update_base, Poisson)
def update_base(family: Poisson, partition: Partition, rng: Generator) -> None:
    update_hyperparameter(family, family.base[0], len(family.means), partition, rng)
    for slot in occupied(partition):
        interface.draw_parameters(family, slot, rng)


@implements(interface.subtract_misfit, Poisson)
def subtract_misfit(
    family: Poisson, slot: int, start: int, values: np.ndarray, floor: float
) -> bool:
    for row in range(len(values)):
        values[row] -= family.log_factorials[start + row]
    for j in range(len(family.means)):
        log_rate = family.slots.log_rates[slot, j]
        rate = math.exp(log_rate)
        for row in range(len(values)):
            if not math.isnan(family.counts[start + row, j]):
                values[row] += family.counts[start + row, j] * log_rate - rate
    return True


@dataclass(frozen=True, eq=False)
class PoissonComponents(Components):
    """Independent Poisson columns. `log_rates` is `(components, D)`."""

    stored = Stored("poisson", {"log_rate": ("log_rates", "component column")})

    log_rates: np.ndarray

    @property
    def is_discrete(self) -> bool:
        return True

    def log_density(self, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        counts, log_rates = np.nan_to_num(rows), self.log_rates[chosen]
        if not are_counts(counts).all():
            raise ValueError(
                f"A Poisson column holds {counts[~are_counts(counts)][0]:g} in the new rows. "
                "Give whole numbers from 0, or NaN."
            )
        expected = np.exp(log_rates) @ ~np.isnan(rows.T)
        return log_rates @ counts.T - expected - gammaln(counts + 1).sum(axis=1)

    def parameters(self, chosen: np.ndarray, table: Table) -> dict[str, np.ndarray]:
        names = [f"rate_{name}" for name in table.names]
        return dict(zip(names, np.exp(self.log_rates[chosen]).T, strict=True))

    def simulate(
        self, chosen: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.poisson(np.minimum(np.exp(self.log_rates[chosen]), _LARGEST_RATE)).astype(float)

    def impute(self, chosen: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return shares.T @ np.exp(self.log_rates[chosen])


def are_counts(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values == np.round(values))


@dataclass(frozen=True, eq=False)
class PoissonBlock(Block):
    name, title = "poisson", "Poisson counts"

    @classmethod
    def read(cls, table: Table, columns: np.ndarray, base: Any) -> Self:
        values = table.values
        wrong = ~(np.isnan(values) | are_counts(values) & (values <= MAX_COUNT))
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise ValueError(
                f"Column {table.columns[column]!r} holds {values[row, column]:g}, but the family "
                f"'poisson' needs whole numbers from 0 to {MAX_COUNT:g}. Use 'gaussian' for it."
            )
        return cls(columns, values)

    @property
    def n_parameters(self) -> int:
        return len(self.columns)

    @property
    def log_constant(self) -> float:
        return -np.nansum(gammaln(self.values + 1))

    def points(self, rows: slice) -> np.ndarray:
        """Square roots, which have much the same variance at any rate."""
        roots = np.sqrt(self.values[rows])
        return roots / np.nanstd(np.sqrt(self.values), axis=0)

    def new_family(self, rows: slice, start: np.ndarray | None) -> Poisson:
        counts, means = np.ascontiguousarray(self.values[rows]), np.nanmean(self.values, axis=0)
        return new_poisson(counts, means, hyperparameter.log_normal(**RATE_SHAPE))

    def drawn(self, family: Poisson) -> tuple[np.ndarray, ...]:
        return (family.slots.log_rates,)

    def components(self, *drawn: np.ndarray) -> PoissonComponents:
        return PoissonComponents(*drawn)

    def describe(self) -> dict[str, str]:
        prior = f"Gamma(s, s / the column's mean), with s ~ {hyperparameter.describe(**RATE_SHAPE)}"
        return {"a cluster's Poisson rates": prior}
