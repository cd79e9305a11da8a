"""Gaussian clusters with independent columns, each with a normal-inverse-gamma prior."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.hyperparameter import update_hyperparameter
from bayesforge_lite.dpmm.families.interface import TILE, implements
from bayesforge_lite.dpmm.families.normal.base import (
    EXCESS_DF,
    KAPPA,
    SUMMARY,
    Cells,
    NormalBase,
    draw_kappa,
    prior_df,
    rounded_move,
    set_student_constants,
)
from bayesforge_lite.dpmm.partition import Partition, occupied
from bayesforge_lite.dpmm.tuning import REMOTENESS
from bayesforge_lite.numerics.constants import LOG_2PI, LOG_PI
from bayesforge_lite.numerics.linalg import log_product
from bayesforge_lite.numerics.steps import section
from bayesforge_lite.numerics.variates import draw_gamma, draw_gamma_above


class DiagonalSlots(NamedTuple):
    """Each cluster's statistics, its posterior, and its drawn parameters, by column."""

    summaries: np.ndarray
    means: np.ndarray
    scatters: np.ndarray
    centres: np.ndarray
    inverse_scales: np.ndarray
    locations: np.ndarray
    precisions: np.ndarray


class Diagonal(NamedTuple):
    cells: Cells
    base: NormalBase
    slots: DiagonalSlots
    terms: np.ndarray  # scratch space, as is the tile
    tile: np.ndarray


def new_diagonal(cells: Cells, base: NormalBase) -> Diagonal:
    width = cells.values.shape[1]
    slots = DiagonalSlots(np.zeros(0, SUMMARY), *np.zeros((6, 0, width)))
    return Diagonal(cells, base, slots, np.zeros(width), np.zeros((width, TILE)))


@implements(interface.clear, Diagonal)
def clear(family: Diagonal, slot: int, variant: int) -> None:
    slots = family.slots
    slots.summaries[slot].count = 0
    slots.summaries[slot].closeness = REMOTENESS ** (-2.0 * variant)
    for j in range(len(family.terms)):
        slots.means[slot, j] = slots.scatters[slot, j] = 0


@implements(interface.tally, Diagonal)
def tally(family: Diagonal, slot: int, row: int, sign: float) -> None:
    _add_point(family.slots, slot, family.cells.values[row], sign)


@implements(interface.pool, Diagonal)
def pool(family: Diagonal, slot: int, source: int) -> None:
    slots = family.slots
    _add_point(slots, slot, slots.means[source], slots.summaries[source].count)
    for j in range(len(family.terms)):
        slots.scatters[slot, j] += slots.scatters[source, j]


@section
def _add_point(slots: DiagonalSlots, slot: int, point: np.ndarray, weight: float) -> None:
    before = slots.summaries[slot].count
    slots.summaries[slot].count = before + weight
    share = weight / max(before + weight, 1.0)
    for j in range(len(point)):
        gap = point[j] - slots.means[slot, j]
        slots.means[slot, j] += share * gap
        slots.scatters[slot, j] += before * share * gap * gap


@implements(interface.refresh, Diagonal)
def refresh(family: Diagonal, slot: int) -> None:
    base, slots, width = family.base, family.slots, len(family.terms)
    summary = slots.summaries[slot]
    kappa, df = base.hyperparameters[KAPPA].value * summary.closeness, prior_df(base)
    summary.kappa, summary.df = kappa + summary.count, df + summary.count
    share = summary.count / summary.kappa
    for j in range(width):
        offset = slots.means[slot, j] - base.columns[j].mean
        slots.centres[slot, j] = base.columns[j].mean + share * offset
        spread = max(slots.scatters[slot, j], 0.0) + kappa * share * offset**2
        slots.inverse_scales[slot, j] = 1 / (df * base.typical[0, j] + spread)
    summary.log_root = -log_product(slots.inverse_scales[slot]) / 2
    set_student_constants(summary, 1, width)


@implements(interface.log_normaliser, Diagonal)
def log_normaliser(family: Diagonal, slot: int) -> float:
    summary = family.slots.summaries[slot]
    each = math.lgamma(summary.df / 2) - (math.log(summary.kappa) + summary.count * LOG_PI) / 2
    return len(family.terms) * each - summary.df * summary.log_root


@implements(interface.log_predictive, Diagonal)
def log_predictive(family: Diagonal, slot: int, row: int, is_member: bool) -> float:
    cells, slots, terms = family.cells, family.slots, family.terms
    summary = slots.summaries[slot]
    sign = -1.0 if is_member else 1.0
    constant = summary.log_member_constant if is_member else summary.log_constant
    shrinkage = sign / (1 + sign / summary.kappa)
    for j in range(len(terms)):
        gap = cells.values[row, j] - slots.centres[slot, j]
        terms[j] = max(1 + shrinkage * gap * gap * slots.inverse_scales[slot, j], 1e-16)
    if cells.n_missing[row]:
        each = (constant + summary.log_root) / len(terms)
        for j in range(len(terms)):
            if math.isnan(cells.recorded[row, j]):
                terms[j] = 1
                constant -= each + math.log(slots.inverse_scales[slot, j]) / 2
    return constant - sign * (summary.df + sign) / 2 * log_product(terms)


@implements(interface.impute, Diagonal)
def impute(family: Diagonal, slot: int, row: int, rng: Generator) -> None:
    cells, slots, summary = family.cells, family.slots, family.slots.summaries[slot]
    for j in range(len(family.terms)):
        if math.isnan(cells.recorded[row, j]):
            precision = draw_gamma(summary.df / 2, 0.5, rng) * slots.inverse_scales[slot, j]
            spread = math.sqrt((1 + 1 / summary.kappa) / precision)
            cells.values[row, j] = slots.centres[slot, j] + spread * rng.standard_normal()


@implements(interface.draw_parameters, Diagonal)
def draw_parameters(family: Diagonal, slot: int, rng: Generator) -> None:
    slots, summary = family.slots, family.slots.summaries[slot]
    for j in range(len(family.terms)):
        precision = draw_gamma(summary.df / 2, 0.5, rng) * slots.inverse_scales[slot, j]
        slots.precisions[slot, j] = precision
        noise = rng.standard_normal() / math.sqrt(summary.kappa * precision)
        slots.locations[slot, j] = slots.centres[slot, j] + noise
    summary.log_peak = (log_product(slots.precisions[slot]) - len(family.terms) * LOG_2PI) / 2


@implements(interface.update_base, Diagonal)
def update_base(family: Diagonal, partition: Partition, rng: Generator) -> None:
    base, slots, width = family.base, family.slots, len(family.terms)
    update_hyperparameter(family, base.hyperparameters[EXCESS_DF], width, partition, rng)
    clusters, df = occupied(partition), prior_df(base)
    for slot in clusters:
        interface.draw_parameters(family, slot, rng)
    if base.hyperparameters[KAPPA].log_sd == 0:
        return
    squares = 0.0
    for j in range(width):
        column = base.columns[j]
        rate = 1 / column.target
        for slot in clusters:
            precision, offset = slots.precisions[slot, j], slots.locations[slot, j] - column.mean
            rate += df * precision
            squares += slots.summaries[slot].closeness * precision * offset * offset
        shape = 1 + df * len(clusters)
        base.typical[0, j] = draw_gamma_above(shape / 2, rate / 2, column.least_variance, rng)
    draw_kappa(base.hyperparameters[KAPPA], len(clusters) * width, squares, rng)


@implements(interface.update_cells, Diagonal)
def update_cells(family: Diagonal, labels: np.ndarray, rng: Generator) -> bool:
    cells, slots = family.cells, family.slots
    if not cells.needs_update:
        return False
    for row in range(len(labels)):
        for j in range(len(cells.steps)):
            if cells.steps[j] > 0:
                precision = slots.precisions[labels[row], j]
                slope = precision * (cells.values[row, j] - slots.locations[labels[row], j])
                rounded_move(cells, row, j, slope, precision, rng)
    return True


@implements(interface.subtract_misfit, Diagonal)
def subtract_misfit(
    family: Diagonal, slot: int, start: int, values: np.ndarray, floor: float
) -> bool:
    for j in range(len(family.terms)):
        column, location = family.tile[j, start % TILE :], family.slots.locations[slot, j]
        half_precision, in_reach = family.slots.precisions[slot, j] / 2, 0
        for row in range(len(values)):
            values[row] -= half_precision * (column[row] - location) ** 2
            in_reach += values[row] >= floor
        if not in_reach:
            return False
    return True
