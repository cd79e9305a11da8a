"""Independent negative binomial columns. Clusters differ in their rates, and share dispersions.

A count's variance is `mean + mean**2 / dispersion`. Given the dispersion, a beta prior is
conjugate, and it tends to the Poisson family's own as the dispersion grows. Counts with exposures
have a sampler of their own, in `latent_rates`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlogy

from bayesforge_lite.data.table import Table
from bayesforge_lite.dpmm.families import hyperparameter, interface
from bayesforge_lite.dpmm.families.counts import (
    LARGEST_RATE,
    RATE_SHAPE,
    CountBlock,
    CountComponents,
)
from bayesforge_lite.dpmm.families.hyperparameter import log_prior_ratio, update_hyperparameter
from bayesforge_lite.dpmm.families.interface import Family, implements
from bayesforge_lite.dpmm.families.latent_rates import (
    dispersion_jump,
    log_coefficient,
    new_latent_rates,
)
from bayesforge_lite.dpmm.partition import HYPERPARAMETER_STEP, Partition, occupied
from bayesforge_lite.numerics.steps import inlined_step, step
from bayesforge_lite.numerics.variates import accepts, draw_gamma
from bayesforge_lite.results.components import Stored
from bayesforge_lite.run.acceptance import tallied

DISPERSION = {"median": 5.0, "log_sd": 1.5, "most": 1e4}
# A greater dispersion would tie each latent rate to its cluster, and with it the row.
EXPOSED_DISPERSION = DISPERSION | {"most": 100.0}
INVERSE_RATE_SHAPE = RATE_SHAPE | {"median": 0.5}

COLUMN = np.dtype(
    [
        ("total", float),
        ("cells", float),  # that are not missing
        ("log_coefficients", float),  # the sum of their binomial coefficients' logs
        ("log_beta", float),  # of the posterior
    ],
    align=True,
)


class NegativeBinomialSlots(NamedTuple):
    """A `COLUMN` record for each cluster and column, and the drawn parameters."""

    columns: np.ndarray
    log_rates: np.ndarray
    dispersions: np.ndarray


class NegativeBinomial(NamedTuple):
    """Rate / dispersion ~ BetaPrime(shape, 1 + shape * dispersion / mean). NaN counts for nothing.

    Attributes:
        base: Hyperparameters: each column's dispersion, and last the shape.
    """

    counts: np.ndarray
    means: np.ndarray
    base: np.ndarray
    slots: NegativeBinomialSlots


def new_negative_binomial(
    counts: np.ndarray, means: np.ndarray, base: np.ndarray
) -> NegativeBinomial:
    size = 0, len(means)
    slots = NegativeBinomialSlots(np.zeros(size, COLUMN), np.zeros(size), np.zeros(size))
    return NegativeBinomial(counts, means, base, slots)


@inlined_step
def _log_coefficient(family: NegativeBinomial, row: int, j: int) -> float:
    count = family.counts[row, j]
    return log_coefficient(count, family.base[j].value) if count > 0 else 0.0


@inlined_step
def _shapes(family: NegativeBinomial, j: int, total: float, cells: float) -> tuple[float, float]:
    shape, dispersion = family.base[-1].value, family.base[j].value
    return shape + total, 1 + dispersion * (shape / family.means[j] + cells)


@step
def _log_beta(family: NegativeBinomial, j: int, total: float, cells: float) -> float:
    first, second = _shapes(family, j, total, cells)
    return math.lgamma(first) + math.lgamma(second) - math.lgamma(first + second)


@implements(interface.clear, NegativeBinomial)
def clear(family: NegativeBinomial, slot: int, variant: int) -> None:
    for j in range(len(family.means)):
        column = family.slots.columns[slot, j]
        column.total = column.cells = column.log_coefficients = 0


@implements(interface.tally, NegativeBinomial)
def tally(family: NegativeBinomial, slot: int, row: int, sign: float) -> None:
    for j in range(len(family.means)):
        if not math.isnan(family.counts[row, j]):
            column = family.slots.columns[slot, j]
            column.total += sign * family.counts[row, j]
            column.cells += sign
            column.log_coefficients += sign * _log_coefficient(family, row, j)


@implements(interface.pool, NegativeBinomial)
def pool(family: NegativeBinomial, slot: int, source: int) -> None:
    for j in range(len(family.means)):
        column, added = family.slots.columns[slot, j], family.slots.columns[source, j]
        column.total += added.total
        column.cells += added.cells
        column.log_coefficients += added.log_coefficients


@implements(interface.refresh, NegativeBinomial)
def refresh(family: NegativeBinomial, slot: int) -> None:
    for j in range(len(family.means)):
        column = family.slots.columns[slot, j]
        column.log_beta = _log_beta(family, j, column.total, column.cells)


@implements(interface.log_normaliser, NegativeBinomial)
def log_normaliser(family: NegativeBinomial, slot: int) -> float:
    total = 0.0
    for j in range(len(family.means)):
        total += family.slots.columns[slot, j].log_beta
        total += family.slots.columns[slot, j].log_coefficients
    return total


@implements(interface.log_predictive, NegativeBinomial)
def log_predictive(family: NegativeBinomial, slot: int, row: int, is_member: bool) -> float:
    sign, total = -1.0 if is_member else 1.0, 0.0
    for j in range(len(family.means)):
        if not math.isnan(family.counts[row, j]):
            column = family.slots.columns[slot, j]
            count = column.total + sign * family.counts[row, j]
            moved = _log_beta(family, j, count, column.cells + sign)
            # A split's allocation does not refresh after every row.
            total += sign * (moved - _log_beta(family, j, column.total, column.cells))
            total += _log_coefficient(family, row, j)
    return total


@implements(interface.draw_parameters, NegativeBinomial)
def draw_parameters(family: NegativeBinomial, slot: int, rng: Generator) -> None:
    for j in range(len(family.means)):
        column, dispersion = family.slots.columns[slot, j], family.base[j].value
        first, second = _shapes(family, j, column.total, column.cells)
        log_odds = math.log(draw_gamma(first, 1.0, rng)) - math.log(draw_gamma(second, 1.0, rng))
        family.slots.log_rates[slot, j] = math.log(dispersion) + log_odds
        family.slots.dispersions[slot, j] = dispersion


@implements(interface.update_base, NegativeBinomial)
def update_base(family: NegativeBinomial, partition: Partition, rng: Generator) -> None:
    update_hyperparameter(family, family.base[-1], len(family.means), partition, rng)
    for j in range(len(family.means)):
        dispersion, evidence = family.base[j], _column_evidence(family, partition, j)
        for _ in range(3 if dispersion.log_sd else 0):
            jump = dispersion_jump(len(family.counts), rng)
            current, log_ratio = dispersion.value, log_prior_ratio(dispersion, jump)
            dispersion.value *= math.exp(jump)
            proposed = _column_evidence(family, partition, j)
            log_ratio += proposed - evidence
            if tallied(partition.tally, HYPERPARAMETER_STEP, accepts(log_ratio, rng)):
                evidence = proposed
            else:
                dispersion.value = current
    for slot in occupied(partition):
        interface.draw_parameters(family, slot, rng)


@step
def _column_evidence(family: NegativeBinomial, partition: Partition, j: int) -> float:
    total = 0.0
    for row in range(len(family.counts)):
        total += _log_coefficient(family, row, j)
    for slot in occupied(partition):
        column = family.slots.columns[slot, j]
        total += _log_beta(family, j, column.total, column.cells) - _log_beta(family, j, 0.0, 0.0)
    return total


@implements(interface.update_cells, NegativeBinomial)
def update_cells(family: NegativeBinomial, labels: np.ndarray, rng: Generator) -> bool:
    """The coefficients in the statistics follow the dispersions."""
    return True


@implements(interface.subtract_misfit, NegativeBinomial)
def subtract_misfit(
    family: NegativeBinomial, slot: int, start: int, values: np.ndarray, floor: float
) -> bool:
    for j in range(len(family.means)):
        dispersion = family.base[j].value
        log_odds = family.slots.log_rates[slot, j] - math.log(dispersion)
        log_total = math.log1p(math.exp(log_odds))
        for row in range(start, start + len(values)):
            count = family.counts[row, j]
            if not math.isnan(count):
                trials = count + dispersion
                values[row - start] += count * log_odds - trials * log_total
                values[row - start] += _log_coefficient(family, row, j)
    return True


@dataclass(frozen=True, eq=False)
class NegativeBinomialComponents(CountComponents):
    """`dispersions` is `(components, D)`."""

    stored = Stored(
        "negative_binomial",
        {
            "log_rate": ("log_rates", "component column"),
            "dispersion": ("dispersions", "component column"),
        },
    )

    dispersions: np.ndarray

    def log_density(self, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        (counts, exposure), dispersions = self.counts(rows), self.dispersions[chosen]
        distinct, place = np.unique(dispersions[:, None], axis=0, return_inverse=True)  # by draw
        coefficients = gammaln(counts + distinct) - gammaln(distinct) - gammaln(counts + 1)
        odds = (np.exp(self.log_rates[chosen]) / dispersions)[:, None] * exposure
        kernels = xlogy(counts, odds) - (counts + dispersions[:, None]) * np.log1p(odds)
        return kernels.sum(axis=2) + coefficients.sum(axis=2)[place.ravel()]

    def parameters(self, chosen: np.ndarray, table: Table) -> dict[str, np.ndarray]:
        names = [f"dispersion_{name}" for name in table.names]
        dispersions = dict(zip(names, self.dispersions[chosen].T, strict=True))
        return super().parameters(chosen, table) | dispersions

    def simulate(
        self, chosen: np.ndarray, given: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        dispersions = self.dispersions[chosen]
        means = np.exp(self.log_rates[chosen]) * self.exposure(given)
        rates = rng.gamma(dispersions, means / dispersions)
        return self.with_counts(given, rng.poisson(np.minimum(rates, LARGEST_RATE)))


@dataclass(frozen=True, eq=False)
class NegativeBinomialBlock(CountBlock):
    name, title = "negative_binomial", "negative binomial counts"

    @property
    def moves_cells(self) -> bool:
        return True

    @property
    def has_exposure(self) -> bool:
        return bool(np.ptp(self.values[:, -1]))

    def lacks_cells(self) -> np.ndarray:
        return np.full(len(self.values), self.has_exposure)

    def new_family(self, rows: slice, start: np.ndarray | None) -> Family:
        dispersion, shape = self._priors
        priors = [dispersion] * len(self.columns) + [shape]
        base = np.concatenate([hyperparameter.log_normal(**prior) for prior in priors])
        counts, exposure = self.counts_and_exposure(rows)
        if self.has_exposure:
            return new_latent_rates(counts, self.mean_rates, base, exposure)
        return new_negative_binomial(counts, self.mean_rates, base)

    def drawn(self, family: Family) -> tuple[np.ndarray, ...]:
        return family.slots.log_rates, family.slots.dispersions

    def components(self, *drawn: np.ndarray) -> NegativeBinomialComponents:
        return NegativeBinomialComponents(drawn[0] - np.log(self.unit), drawn[1])

    def describe(self) -> dict[str, str]:
        dispersion, shape = (hyperparameter.describe(**prior) for prior in self._priors)
        rates = "InvGamma(s, s * m)" if self.has_exposure else "r * BetaPrime(s, 1 + s * r / m)"
        return {
            "a column's dispersion r": dispersion,
            "a cluster's rates": f"{rates}, where m is the column's mean, and s ~ {shape}",
        }

    @property
    def _priors(self) -> tuple[dict[str, float], dict[str, float]]:
        return (
            (EXPOSED_DISPERSION, INVERSE_RATE_SHAPE)
            if self.has_exposure
            else (DISPERSION, RATE_SHAPE)
        )
