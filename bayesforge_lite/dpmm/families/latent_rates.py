"""Negative binomial counts with exposures, which have no conjugate prior.

Each cell has a latent rate, gamma about its cluster's, and given those the family is conjugate.
A row's own are integrated out of its choice of cluster, by quadrature, and then drawn. Clusters'
rates and the dispersions move with all of them integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.hyperparameter import log_prior_ratio, update_hyperparameter
from bayesforge_lite.dpmm.families.interface import implements
from bayesforge_lite.dpmm.partition import Partition, occupied
from bayesforge_lite.numerics.steps import inlined_step, step
from bayesforge_lite.numerics.variates import accepts, draw_gamma

_TOLERANCE = 1e-8  # of the quadrature

COLUMN = np.dtype(
    [
        ("cells", float),  # that are not missing
        ("counts", float),  # their sum, as are the next two
        ("rates", float),
        ("log_terms", float),  # what the joint density has beside the cluster's rate
        ("jump", float),  # a proposed change of its log, and that proposal's log ratio
        ("log_ratio", float),
    ],
    align=True,
)


class LatentRateSlots(NamedTuple):
    """A `COLUMN` record for each cluster and column, and the drawn parameters."""

    columns: np.ndarray
    log_rates: np.ndarray
    dispersions: np.ndarray


class LatentRates(NamedTuple):
    """1 / a cluster's rate ~ Gamma(shape, shape * mean). NaN counts for nothing.

    Attributes:
        rates: Each cell's own.
        base: Hyperparameters: each column's dispersion, and last the shape.
    """

    counts: np.ndarray
    exposure: np.ndarray
    rates: np.ndarray
    means: np.ndarray
    base: np.ndarray
    slots: LatentRateSlots


def new_latent_rates(
    counts: np.ndarray, means: np.ndarray, base: np.ndarray, exposure: np.ndarray
) -> LatentRates:
    size, rates = (0, len(means)), (np.nan_to_num(counts) + 1) / (exposure[:, None] + 1 / means)
    slots = LatentRateSlots(np.zeros(size, COLUMN), np.zeros(size), np.zeros(size))
    return LatentRates(counts, exposure, rates, means, base, slots)


@inlined_step
def _posterior(family: LatentRates, slot: int, j: int) -> tuple[float, float]:
    """The gamma shape and rate of 1 / the cluster's rate."""
    column, shape, size = family.slots.columns[slot, j], family.base[-1].value, family.base[j].value
    return shape + size * column.cells, shape * family.means[j] + size * max(column.rates, 0.0)


@implements(interface.clear, LatentRates)
def clear(family: LatentRates, slot: int, variant: int) -> None:
    for j in range(len(family.means)):
        column = family.slots.columns[slot, j]
        column.cells = column.counts = column.rates = column.log_terms = 0


@implements(interface.tally, LatentRates)
def tally(family: LatentRates, slot: int, row: int, sign: float) -> None:
    for j in range(len(family.means)):
        count = family.counts[row, j]
        if not math.isnan(count):
            column, rate, size = (
                family.slots.columns[slot, j],
                family.rates[row, j],
                family.base[j].value,
            )
            mean = rate * family.exposure[row]
            column.cells += sign
            column.counts += sign * count
            column.rates += sign * rate
            column.log_terms += sign * (size * math.log(size * rate) - math.lgamma(size))
            column.log_terms += sign * (count * math.log(mean) - mean - math.lgamma(count + 1))


@implements(interface.pool, LatentRates)
def pool(family: LatentRates, slot: int, source: int) -> None:
    for j in range(len(family.means)):
        column, added = family.slots.columns[slot, j], family.slots.columns[source, j]
        column.cells += added.cells
        column.counts += added.counts
        column.rates += added.rates
        column.log_terms += added.log_terms


@implements(interface.refresh, LatentRates)
def refresh(family: LatentRates, slot: int) -> None:
    """The sums are the posterior."""


@implements(interface.log_normaliser, LatentRates)
def log_normaliser(family: LatentRates, slot: int) -> float:
    total = 0.0
    for j in range(len(family.means)):
        shape, rate = _posterior(family, slot, j)
        total += math.lgamma(shape) - shape * math.log(rate)
        total += family.slots.columns[slot, j].log_terms
    return total


class Integrand(NamedTuple):
    """With `v = exp(x)` for 1 / a cluster's rate: `power x - decay v - trials log(v + knee)`."""

    power: float
    decay: float
    trials: float
    knee: float


@inlined_step
def _integrand(family: LatentRates, slot: int, row: int, j: int) -> Integrand:
    (shape, rate), size = _posterior(family, slot, j), family.base[j].value
    return Integrand(shape + size, rate, family.counts[row, j] + size, family.exposure[row] / size)


@inlined_step
def _height(curve: Integrand, x: float) -> float:
    value = math.exp(x)
    return curve.power * x - curve.decay * value - curve.trials * math.log(value + curve.knee)


@step
def _mode_and_width(curve: Integrand) -> tuple[float, float]:
    slope, product = curve.decay * curve.knee + curve.trials - curve.power, curve.power * curve.knee
    root = math.sqrt(slope**2 + 4 * curve.decay * product)
    mode = 2 * product / (root + slope) if slope > 0 else (root - slope) / (2 * curve.decay)
    curvature = curve.decay * mode + curve.trials * mode * curve.knee / (mode + curve.knee) ** 2
    return math.log(mode), 1 / math.sqrt(curvature)


@implements(interface.log_predictive, LatentRates)
def log_predictive(family: LatentRates, slot: int, row: int, is_member: bool) -> float:
    """For a row that is no member. The trapezoid rule suits so smooth a curve."""
    total = 0.0
    for j in range(len(family.means)):
        count = family.counts[row, j]
        if not math.isnan(count):
            curve, (shape, rate) = _integrand(family, slot, row, j), _posterior(family, slot, j)
            mode, width = _mode_and_width(curve)
            peak, spacing, area = _height(curve, mode), min(0.9 * width, 0.4), 1.0
            for side in (-spacing, spacing):
                x, term = mode, 1.0
                while term > _TOLERANCE:
                    x += side
                    term = math.exp(_height(curve, x) - peak)
                    area += term
            total += peak + math.log(area * spacing) + shape * math.log(rate) - math.lgamma(shape)
            total += count * math.log(curve.knee) + log_coefficient(count, family.base[j].value)
    return total


@inlined_step
def log_coefficient(count: float, size: float) -> float:
    return math.lgamma(count + size) - math.lgamma(size) - math.lgamma(count + 1) if count else 0.0


@implements(interface.impute, LatentRates)
def impute(family: LatentRates, slot: int, row: int, rng: Generator) -> None:
    for j in range(len(family.means)):
        if not math.isnan(family.counts[row, j]):
            _draw_own_rate(family, row, j, -_draw_from(_integrand(family, slot, row, j), rng), rng)


@step
def _draw_from(curve: Integrand, rng: Generator) -> float:
    """By rejection. A concave curve lies under its peak, and further out under a chord from it."""
    mode, width = _mode_and_width(curve)
    peak = _height(curve, mode)
    left, right = peak - _height(curve, mode - width), peak - _height(curve, mode + width)
    left_area, right_area = math.exp(-left) / left, math.exp(-right) / right
    while True:
        place = rng.random() * (2 + left_area + right_area) - 1
        bound = 0.0
        if place > 1:
            fall, sign = (left, -1.0) if place < 1 + left_area else (right, 1.0)
            bound = fall + rng.standard_exponential()
            place = sign * bound / fall
        if accepts(_height(curve, mode + place * width) - peak + bound, rng):
            return mode + place * width


@inlined_step
def _draw_own_rate(family: LatentRates, row: int, j: int, log_rate: float, rng: Generator) -> None:
    size = family.base[j].value
    rate = size * math.exp(-log_rate) + family.exposure[row]
    family.rates[row, j] = max(draw_gamma(size + family.counts[row, j], rate, rng), 1e-200)


@implements(interface.draw_parameters, LatentRates)
def draw_parameters(family: LatentRates, slot: int, rng: Generator) -> None:
    for j in range(len(family.means)):
        shape, rate = _posterior(family, slot, j)
        family.slots.log_rates[slot, j] = min(-math.log(draw_gamma(shape, rate, rng)), 100.0)
        family.slots.dispersions[slot, j] = family.base[j].value


@implements(interface.update_base, LatentRates)
def update_base(family: LatentRates, partition: Partition, rng: Generator) -> None:
    update_hyperparameter(family, family.base[-1], len(family.means), partition, rng)
    for slot in occupied(partition):
        interface.draw_parameters(family, slot, rng)


@implements(interface.update_cells, LatentRates)
def update_cells(family: LatentRates, labels: np.ndarray, rng: Generator) -> bool:
    for j in range(len(family.means)):
        _move_rates(family, labels, j, rng)
        dispersion = family.base[j]
        for _ in range(3 if dispersion.log_sd else 0):
            jump = dispersion_jump(len(labels), rng)
            log_ratio, proposed = (
                log_prior_ratio(dispersion, jump),
                dispersion.value * math.exp(jump),
            )
            for row in range(len(labels)):
                count = family.counts[row, j]
                if not math.isnan(count):
                    mean = family.exposure[row] * math.exp(family.slots.log_rates[labels[row], j])
                    log_ratio += _log_kernel(count, mean, proposed) + log_coefficient(
                        count, proposed
                    )
                    log_ratio -= _log_kernel(count, mean, dispersion.value)
                    log_ratio -= log_coefficient(count, dispersion.value)
            if accepts(log_ratio, rng):
                dispersion.value = proposed
        for slot in range(len(family.slots.dispersions)):
            family.slots.dispersions[slot, j] = dispersion.value
        for row in range(len(labels)):
            if not math.isnan(family.counts[row, j]):
                _draw_own_rate(family, row, j, family.slots.log_rates[labels[row], j], rng)
    return True


@inlined_step
def dispersion_jump(n_rows: int, rng: Generator) -> float:
    """Of any size, as the rows say much of a small dispersion and little of a large one."""
    return 1.5 * rng.standard_normal() * (4 / n_rows) ** (rng.random() / 2)


@inlined_step
def _log_kernel(count: float, mean: float, size: float) -> float:
    return count * math.log(mean / size) - (count + size) * math.log1p(mean / size)


@step
def _move_rates(family: LatentRates, labels: np.ndarray, j: int, rng: Generator) -> None:
    """A Metropolis step for every cluster at once. Those of free slots touch no row."""
    slots, shape, size = family.slots, family.base[-1].value, family.base[j].value
    for slot in range(len(slots.columns)):
        column = slots.columns[slot, j]
        spread = math.sqrt(1 / (1 + size * abs(column.cells)) + 1 / (1 + abs(column.counts)))
        column.jump = 2.4 * spread * rng.standard_normal()
        pull = family.means[j] * math.exp(-slots.log_rates[slot, j]) * math.expm1(-column.jump)
        column.log_ratio = -shape * (column.jump + pull)
    for row in range(len(labels)):
        count = family.counts[row, j]
        if not math.isnan(count):
            column = slots.columns[labels[row], j]
            mean = family.exposure[row] * math.exp(slots.log_rates[labels[row], j])
            column.log_ratio += _log_kernel(count, mean * math.exp(column.jump), size)
            column.log_ratio -= _log_kernel(count, mean, size)
    for slot in range(len(slots.columns)):
        if accepts(slots.columns[slot, j].log_ratio, rng):
            slots.log_rates[slot, j] += slots.columns[slot, j].jump
