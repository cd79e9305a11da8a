"""Draw the parameters of full Gaussians and regressions, and update what depends on them."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.interface import TILE, implements
from bayesforge_lite.dpmm.families.normal.base import rounded_move
from bayesforge_lite.dpmm.families.normal.full import Gaussian
from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.constants import LOG_2PI
from bayesforge_lite.numerics.steps import section
from bayesforge_lite.numerics.variates import draw_gamma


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


@section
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
        last = family.n_predictors + i
        column, coefficient, centre = family.tile[last, offset:], whitener[i, last], location[last]
        for row in range(len(values)):
            residuals[row] = coefficient * (column[row] - centre)
        for j in range(0, last, 2):  # two columns a pass, as the loads and stores set the pace
            column, coefficient, centre = family.tile[j, offset:], whitener[i, j], location[j]
            second, middle = family.tile[j + 1, offset:], location[j + 1]
            weight = whitener[i, j + 1] if j + 1 < last else 0.0
            for row in range(len(values) if coefficient or weight else 0):
                both = coefficient * (column[row] - centre) + weight * (second[row] - middle)
                residuals[row] += both
        in_reach = 0
        for row in range(len(values)):
            values[row] -= residuals[row] ** 2 / 2
            in_reach += values[row] >= floor
        if not in_reach:
            return False
    return True
