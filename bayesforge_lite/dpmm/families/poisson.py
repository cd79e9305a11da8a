"""Independent Poisson columns, whose rates have gamma priors."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlogy

from bayesforge_lite.dpmm.families import hyperparameter, interface
from bayesforge_lite.dpmm.families.counts import (
    LARGEST_RATE,
    RATE_SHAPE,
    CountBlock,
    CountComponents,
)
from bayesforge_lite.dpmm.families.hyperparameter import update_hyperparameter
from bayesforge_lite.dpmm.families.interface import implements
from bayesforge_lite.dpmm.partition import Partition, occupied
from bayesforge_lite.numerics.variates import draw_gamma
from bayesforge_lite.results.components import Stored

COLUMN = np.dtype(
    [
        ("total", float),
        ("exposure", float),  # of the cells that are not missing
        ("shape", float),  # of the gamma posterior, as is rate
        ("rate", float),
        ("log_normaliser", float),
        ("log_rate_above", float),  # with one unit of exposure more, and one fewer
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
        log_constants: The part of each row's log likelihood that no rate touches.
            `log_normaliser` leaves it out.
        base: A hyperparameter: the shape.
    """

    counts: np.ndarray
    exposure: np.ndarray
    log_constants: np.ndarray
    means: np.ndarray
    base: np.ndarray
    slots: PoissonSlots


def new_poisson(
    counts: np.ndarray, means: np.ndarray, shape: np.ndarray, exposure: np.ndarray | None = None
) -> Poisson:
    size = 0, len(means)
    slots = PoissonSlots(np.zeros(size, COLUMN), np.zeros(size))
    exposure = np.ones(len(counts)) if exposure is None else exposure
    return Poisson(counts, exposure, _log_constants(counts, exposure[:, None]), means, shape, slots)


def _log_constants(counts: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    return np.nansum(xlogy(counts, exposure) - gammaln(counts + 1), axis=1)


@implements(interface.clear, Poisson)
def clear(family: Poisson, slot: int, variant: int) -> None:
    for j in range(len(family.means)):
        column = family.slots.columns[slot, j]
        column.total = column.exposure = 0


@implements(interface.tally, Poisson)
def tally(family: Poisson, slot: int, row: int, sign: float) -> None:
    for j in range(len(family.means)):
        if not math.isnan(family.counts[row, j]):
            family.slots.columns[slot, j].total += sign * family.counts[row, j]
            family.slots.columns[slot, j].exposure += sign * family.exposure[row]


@implements(interface.pool, Poisson)
def pool(family: Poisson, slot: int, source: int) -> None:
    columns = family.slots.columns
    for j in range(len(family.means)):
        columns[slot, j].total += columns[source, j].total
        columns[slot, j].exposure += columns[source, j].exposure


@implements(interface.refresh, Poisson)
def refresh(family: Poisson, slot: int) -> None:
    for j in range(len(family.means)):
        column, prior_rate = family.slots.columns[slot, j], family.base[0].value / family.means[j]
        column.shape, column.rate = (
            family.base[0].value + column.total,
            prior_rate + column.exposure,
        )
        column.log_normaliser = math.lgamma(column.shape) - column.shape * math.log(column.rate)
        column.log_rate_above = math.log(column.rate + 1)
        column.log_rate_below = math.log(prior_rate + max(column.exposure - 1, 0.0))


@implements(interface.log_normaliser, Poisson)
def log_normaliser(family: Poisson, slot: int) -> float:
    total = 0.0
    for j in range(len(family.means)):
        total += family.slots.columns[slot, j].log_normaliser
    return total


@implements(interface.log_predictive, Poisson)
def log_predictive(family: Poisson, slot: int, row: int, is_member: bool) -> float:
    sign, total = -1.0 if is_member else 1.0, family.log_constants[row]
    for j in range(len(family.means)):
        if not math.isnan(family.counts[row, j]):
            column = family.slots.columns[slot, j]
            shape = column.shape + sign * family.counts[row, j]
            log_rate = column.log_rate_below if is_member else column.log_rate_above
            if family.exposure[row] != 1:
                log_rate = math.log(column.rate + sign * family.exposure[row])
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
        values[row] += family.log_constants[start + row]
    for j in range(len(family.means)):
        log_rate = family.slots.log_rates[slot, j]
        rate = math.exp(log_rate)
        for row in range(len(values)):
            if not math.isnan(family.counts[start + row, j]):
                expected = rate * family.exposure[start + row]
                values[row] += family.counts[start + row, j] * log_rate - expected
    return True


@dataclass(frozen=True, eq=False)
class PoissonComponents(CountComponents):
    stored = Stored("poisson", {"log_rate": ("log_rates", "component column")})

    def log_density(self, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        (counts, exposure), log_rates = self.counts(rows), self.log_rates[chosen]
        expected = np.exp(log_rates) @ exposure.T
        return log_rates @ counts.T - expected + _log_constants(counts, exposure)

    def simulate(
        self, chosen: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        expected = np.exp(self.log_rates[chosen]) * self.exposure(given)
        return self.with_counts(given, rng.poisson(np.minimum(expected, LARGEST_RATE)))


@dataclass(frozen=True, eq=False)
class PoissonBlock(CountBlock):
    name, title = "poisson", "Poisson counts"

    @property
    def log_constant(self) -> float:
        return _log_constants(self.values[:, :-1], self.values[:, -1:]).sum()

    def new_family(self, rows: slice, start: np.ndarray | None) -> Poisson:
        counts, exposure = self.counts_and_exposure(rows)
        shape = hyperparameter.log_normal(**RATE_SHAPE)
        return new_poisson(counts, self.mean_rates, shape, exposure)

    def drawn(self, family: Poisson) -> tuple[np.ndarray, ...]:
        return (family.slots.log_rates,)

    def components(self, *drawn: np.ndarray) -> PoissonComponents:
        return PoissonComponents(drawn[0] - np.log(self.unit))

    def describe(self) -> dict[str, str]:
        prior = f"Gamma(s, s / the column's mean), with s ~ {hyperparameter.describe(**RATE_SHAPE)}"
        return {"a cluster's Poisson rates": prior}
