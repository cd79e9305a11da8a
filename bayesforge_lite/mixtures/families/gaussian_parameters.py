"""Draw the parameters of full Gaussians and regressions, and update what depends on them."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.mixtures.families import interface
from bayesforge_lite.mixtures.families.gaussian import Gaussian
from bayesforge_lite.mixtures.families.hyperparameter import update_hyperparameter
from bayesforge_lite.mixtures.families.interface import TILE, implements
from bayesforge_lite.mixtures.families.normal_base import LOG_2PI, prior_df, rounded_move
from bayesforge_lite.mixtures.partition import Partition, occupied
from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.lean import inlined_step
from bayesforge_lite.numerics.variates import accepts, draw_gamma, draw_gamma_above


@implements(interface.draw_parameters, Gaussian)
def draw_parameters(family: Gaussian, slot: int, rng: Generator) -> None:
    """Bartlett's decomposition. Its entries under the predictors draw the slopes."""
    slots, first, offsets = family.slots, family.n_predictors, family.vectors[0]
    summary, whitener = slots.summaries[slot], slots.whiteners[slot]
    width = len(whitener)
    summary.log_peak = -width * LOG_2PI / 2
    for j in range(first):
        offsets[j] = 0
    for i in range(width):
        pivot = first + i
        for j in range(pivot):
            whitener[i, j] = rng.standard_normal()
        whitener[i, pivot] = math.sqrt(draw_gamma((summary.df - (width - 1 - i)) / 2, 0.5, rng))
        linalg.solve_upper(slots.factors[slot], whitener[i], pivot + 1)
        summary.log_peak += math.log(whitener[i, pivot])
        noise = rng.standard_normal() / math.sqrt(summary.kappa)
        offsets[pivot] = (noise - linalg.dot(whitener[i], offsets, pivot)) / whitener[i, pivot]
    for j in range(len(offsets)):
        slots.locations[slot, j] = slots.centres[slot, j] + offsets[j]


@implements(interface.update_base, Gaussian)
def update_base(family: Gaussian, partition: Partition, rng: Generator) -> None:
    base, width = family.base, len(family.base.typical)
    update_hyperparameter(family, base.excess_df, width * (width + 1) // 2, partition, rng)
    for slot in occupied(partition):
        interface.draw_parameters(family, slot, rng)
    if base.kappa_shape > 0:
        _draw_kappa(family, occupied(partition), rng)
        _draw_typical(family, occupied(partition), rng)


@inlined_step
def _draw_kappa(family: Gaussian, clusters: np.ndarray, rng: Generator) -> None:
    base, first, residuals = family.base, family.n_predictors, family.vectors[1]
    rate = base.kappa_rate
    for slot in clusters:
        _whiten(family, slot, base.mean)
        squares = 0.0
        for i in range(len(base.typical)):
            whitener = family.slots.whiteners[slot, i]
            squares += residuals[i] ** 2 + linalg.dot(whitener, whitener, first)
        rate += base.remoteness[family.slots.summaries[slot].variant] * squares / 2
    shape = base.kappa_shape + len(clusters) * len(base.typical) * (first + 1) / 2
    base.kappa[0] = draw_gamma(shape, rate, rng)


@inlined_step
def _draw_typical(family: Gaussian, clusters: np.ndarray, rng: Generator) -> None:
    """A Wishart draw, in whose Bartlett form the floors truncate independent chi-squares.

    The factor of the inverse of its rate matrix comes from the rate's own, in reversed order.
    """
    base, rate, root = family.base, family.matrices[0], family.matrices[1]
    width, last, df = len(base.typical), rate.shape[0] - 1, prior_df(base)
    typical_df = base.typical_df + base.shrink[0].value
    for i in range(width):
        for j in range(i):
            rate[i, j] = 0
        rate[i, i] = typical_df / base.targets[width - 1 - i]
    for slot in clusters:
        for whitener in family.slots.whiteners[slot]:
            for i in range(width):
                scaled = df * whitener[last - i] * base.volume[family.slots.summaries[slot].variant]
                for j in range(i + 1):
                    rate[i, j] += scaled * whitener[last - j]
    linalg.cholesky(rate, width)

    for column in range(width):
        pivot = width - 1 - column
        for j in range(pivot):
            root[column, j] = rng.standard_normal()
        shape = (typical_df + df * len(clusters) - column) / 2
        least = base.least_variance[column] * rate[pivot, pivot] ** 2
        root[column, pivot] = math.sqrt(draw_gamma_above(shape, 0.5, least, rng))
        linalg.solve_upper(rate, root[column], pivot + 1)
    for i in range(width):
        for j in range(i + 1):
            total = 0.0
            for column in range(j + 1):
                total += root[column, width - 1 - i] * root[column, width - 1 - j]
            base.typical[i, j] = total
    # EXPERIMENT
    h = base.shrink[0]
    if h.log_sd > 0:
        ld = 0.0
        for j in range(width):
            base.targets[j] = 1 / draw_gamma(
                typical_df / 2 + 0.5, typical_df * base.typical[j, j] / 2 + 0.5 * 0.01, rng
            )
            ld += (
                2 * math.log(root[j, width - 1 - j])
                - math.log(base.targets[j])
                - base.typical[j, j] / base.targets[j]
            )
        for _ in range(3):
            new = h.value * math.exp(rng.standard_normal() * min(1.0, 5 / width))
            r = 0.0
            for v, s in ((new, 1.0), (h.value, -1.0)):
                e = base.typical_df + v
                t = (
                    e / 2 * ld
                    + e * width / 2 * math.log(e / 2)
                    - math.log(v / h.median) ** 2 / 2 / h.log_sd**2
                )
                for j in range(width):
                    t -= math.lgamma((e - j) / 2)
                r += s * t
            if new < h.most and accepts(r, rng):
                h.value = new


@implements(interface.update_cells, Gaussian)
def update_cells(family: Gaussian, labels: np.ndarray, rng: Generator) -> bool:
    """Move rounded cells, and draw missing predictors, which are standard normal a priori."""
    cells, first, residuals = family.cells, family.n_predictors, family.vectors[1]
    if not cells.needs_update:
        return False
    for row in range(len(labels)):
        whitener = family.slots.whiteners[labels[row]]
        _whiten(family, labels[row], cells.values[row])
        for column in range(len(cells.steps)):
            is_missing_predictor = column < first and math.isnan(cells.recorded[row, column])
            if not (is_missing_predictor or cells.steps[column] > 0):
                continue
            slope, curvature = 0.0, 0.0
            for i in range(len(whitener)):
                slope += whitener[i, column] * residuals[i]
                curvature += whitener[i, column] ** 2
            if is_missing_predictor:
                change = -(slope + cells.values[row, column]) / (curvature + 1)
                change += rng.standard_normal() / math.sqrt(curvature + 1)
                cells.values[row, column] += change
            else:
                change = rounded_move(cells, row, column, slope, curvature, rng)
            for i in range(len(whitener)):
                residuals[i] += change * whitener[i, column]
    return True


@inlined_step
def _whiten(family: Gaussian, slot: int, point: np.ndarray) -> None:
    """Leave a point's whitened residuals in `vectors[1]`."""
    gap, whitener = family.vectors[0], family.slots.whiteners[slot]
    for j in range(len(point)):
        gap[j] = point[j] - family.slots.locations[slot, j]
    for i in range(len(whitener)):
        family.vectors[1, i] = linalg.dot(whitener[i], gap, family.n_predictors + i + 1)


@implements(interface.subtract_misfit, Gaussian)
def subtract_misfit(
    family: Gaussian, slot: int, start: int, values: np.ndarray, floor: float
) -> bool:
    whitener, location = family.slots.whiteners[slot], family.slots.locations[slot]
    residuals, offset = family.tile[-1], start % TILE
    for i in range(len(whitener)):
        for row in range(len(values)):
            residuals[row] = 0
        for j in range(family.n_predictors + i + 1):
            column, coefficient, centre = family.tile[j, offset:], whitener[i, j], location[j]
            for row in range(len(values)):
                residuals[row] += coefficient * (column[row] - centre)
        in_reach = 0
        for row in range(len(values)):
            values[row] -= residuals[row] ** 2 / 2
            in_reach += values[row] >= floor
        if not in_reach:
            return False
    return True
