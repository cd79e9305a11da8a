"""Gaussian clusters with full covariance, and linear regressions, with parameters integrated out.

A regression is the Gaussian of its last columns given the first `n_predictors`, whose slopes have
the prior N(0, covariance / kappa). One Cholesky factor over all the columns then serves both: its
leading block belongs to the slopes' precision, and the rest to the covariance's scale matrix.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.interface import TILE, implements
from bayesforge_lite.dpmm.families.normal.base import (
    KAPPA,
    SUMMARY,
    Cells,
    NormalBase,
    prior_df,
    set_student_constants,
)
from bayesforge_lite.dpmm.tuning import REMOTENESS
from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.constants import LOG_PI
from bayesforge_lite.numerics.steps import section, step
from bayesforge_lite.numerics.variates import draw_gamma


class GaussianSlots(NamedTuple):
    """Each cluster's statistics, its posterior, and its drawn parameters.

    Under the parameters, `whitener @ (row - location)` is standard normal.
    """

    summaries: np.ndarray
    means: np.ndarray
    scatters: np.ndarray
    centres: np.ndarray
    factors: np.ndarray
    locations: np.ndarray
    whiteners: np.ndarray


class Gaussian(NamedTuple):
    cells: Cells
    n_predictors: int
    base: NormalBase
    slots: GaussianSlots
    vectors: np.ndarray  # scratch space, as are the next two
    matrices: np.ndarray
    tile: np.ndarray


def new_gaussian(cells: Cells, base: NormalBase, n_predictors: int) -> Gaussian:
    width = cells.values.shape[1]
    vectors, matrices = (0, width), (0, width, width)
    slots = GaussianSlots(
        summaries=np.zeros(0, SUMMARY),
        means=np.zeros(vectors),
        scatters=np.zeros(matrices),
        centres=np.zeros(vectors),
        factors=np.zeros(matrices),
        locations=np.zeros(vectors),
        whiteners=np.zeros((0, width - n_predictors, width)),
    )
    scratch = map(np.zeros, ((2, width), (2, width, width), (width + 1, TILE)))
    return Gaussian(cells, n_predictors, base, slots, *scratch)


@implements(interface.clear, Gaussian)
def clear(family: Gaussian, slot: int, variant: int) -> None:
    slots = family.slots
    slots.summaries[slot].count = slots.summaries[slot].mass = 0
    slots.summaries[slot].closeness = REMOTENESS ** (-2.0 * variant)
    for i in range(slots.means.shape[1]):
        slots.means[slot, i] = 0
        for j in range(i + 1):
            slots.scatters[slot, i, j] = 0


@implements(interface.tally, Gaussian)
def tally(family: Gaussian, slot: int, row: int, sign: float) -> None:
    add_point(family, slot, family.cells.values[row], sign, sign)


@implements(interface.pool, Gaussian)
def pool(family: Gaussian, slot: int, source: int) -> None:
    slots = family.slots
    added = slots.summaries[source]
    add_point(family, slot, slots.means[source], added.count, added.mass)
    for i in range(slots.means.shape[1]):
        for j in range(i + 1):
            slots.scatters[slot, i, j] += slots.scatters[source, i, j]


@section
def add_point(family: Gaussian, slot: int, point: np.ndarray, count: float, weight: float) -> None:
    """Welford's update, which keeps the digits of a tight cluster far from the origin."""
    slots, gap = family.slots, family.vectors[0]
    before = slots.summaries[slot].mass
    slots.summaries[slot].count += count
    slots.summaries[slot].mass = before + weight
    share = weight / (before + weight) if before + weight > 0 else 0.0
    for i in range(len(point)):
        gap[i] = point[i] - slots.means[slot, i]
        slots.means[slot, i] += share * gap[i]
        scaled = before * share * gap[i]
        for j in range(i + 1):
            slots.scatters[slot, i, j] += scaled * gap[j]


@implements(interface.refresh, Gaussian)
def refresh(family: Gaussian, slot: int) -> None:
    base, slots, first = family.base, family.slots, family.n_predictors
    summary, factor, gap = slots.summaries[slot], slots.factors[slot], family.vectors[0]
    width = len(gap)
    kappa, df = base.hyperparameters[KAPPA].value * summary.closeness, prior_df(base)
    summary.kappa, summary.df = kappa + summary.mass, df + summary.count

    share = summary.mass / summary.kappa
    for i in range(width):
        offset = slots.means[slot, i] - base.columns[i].mean
        slots.centres[slot, i] = base.columns[i].mean + share * offset
        gap[i] = math.sqrt(kappa * share) * offset
        for j in range(i + 1):
            factor[i, j] = slots.scatters[slot, i, j]
        if i < first:
            factor[i, i] += kappa
        for j in range(i + 1 - first):
            factor[i, first + j] += df * base.typical[i - first, j]
    linalg.cholesky(factor, width)
    linalg.update_cholesky(factor, gap, width)  # added after, a distant mean costs no digits

    summary.log_root = linalg.log_diagonal(factor, first, width)
    set_student_constants(summary, width - first, 1)


@implements(interface.log_normaliser, Gaussian)
def log_normaliser(family: Gaussian, slot: int) -> float:
    summary, first = family.slots.summaries[slot], family.n_predictors
    width = len(family.base.typical)
    slopes = linalg.log_diagonal(family.slots.factors[slot], 0, first)
    total = -width * (slopes + math.log(summary.kappa) / 2 + summary.count * LOG_PI / 2)
    for i in range(width):
        total += math.lgamma((summary.df - i) / 2)
    return total - summary.df * summary.log_root


@implements(interface.log_predictive, Gaussian)
def log_predictive(family: Gaussian, slot: int, row: int, is_member: bool) -> float:
    if family.cells.n_missing[row]:
        return _log_partial_predictive(family, slot, row)
    slots, whitened, first = family.slots, family.vectors[0], family.n_predictors
    summary = slots.summaries[slot]
    leverage, distance = 0.0, 0.0
    for i in range(len(whitened)):
        rest = family.cells.values[row, i] - slots.centres[slot, i]
        for j in range(i):
            rest -= slots.factors[slot, i, j] * whitened[j]
        whitened[i] = rest = rest * (1 / slots.factors[slot, i, i])
        if i < first:
            leverage += rest * rest
        else:
            distance += rest * rest

    # By the matrix determinant lemma, leaving a member out only turns the signs.
    sign = -1.0 if is_member else 1.0
    constant = summary.log_member_constant if is_member else summary.log_constant
    inflation = 1 + sign / summary.kappa
    if first:
        growth = max(1 + sign * leverage / inflation, 1e-16)
        constant -= sign * (len(whitened) - first) / 2 * math.log(growth)
        inflation *= growth
    growth = max(1 + sign * distance / inflation, 1e-16)
    return constant - sign * (summary.df + sign) / 2 * math.log(growth)


@step
def _log_partial_predictive(family: Gaussian, slot: int, row: int) -> float:
    inflation, distance, df = _project_out_missing(family, slot, row)
    n_missing, summary = family.cells.n_missing[row], family.slots.summaries[slot]
    seen = len(family.base.typical) - n_missing
    log_root = summary.log_root + linalg.log_diagonal(family.matrices[1], 0, n_missing)
    gammas = math.lgamma(df / 2) - math.lgamma((df - seen) / 2)
    constant = gammas - seen / 2 * math.log(math.pi * inflation) - log_root
    return constant - df / 2 * math.log1p(distance / inflation)


@implements(interface.impute, Gaussian)
def impute(family: Gaussian, slot: int, row: int, rng: Generator) -> None:
    cells, n_missing = family.cells, family.cells.n_missing[row]
    if not n_missing:
        return
    inflation, distance, df = _project_out_missing(family, slot, row)
    spread = math.sqrt((inflation + distance) / draw_gamma(df / 2, 0.5, rng))
    offsets = family.vectors[1]
    for k in range(n_missing):
        offsets[k] = spread * rng.standard_normal() - offsets[k]
    linalg.solve_upper(family.matrices[1], offsets, n_missing)
    k = 0
    for i in range(family.n_predictors, len(offsets)):
        if math.isnan(cells.recorded[row, i]):
            cells.values[row, i] = family.slots.centres[slot, i] + offsets[k]
            k += 1


@step
def _project_out_missing(family: Gaussian, slot: int, row: int) -> tuple[float, float, float]:
    """The inflation and distance of a row's observed cells, and the missing ones' Student df.

    Leaves the factor of the missing cells' precision in `matrices[1]`, and in `vectors[1]` the
    whitened pull on them.
    """
    cells, first, factor = family.cells, family.n_predictors, family.slots.factors[slot]
    whitened, pull = family.vectors[0], family.vectors[1]
    directions, precision = family.matrices[0], family.matrices[1]
    width, n_missing = len(whitened), cells.n_missing[row]
    k = 0
    for i in range(width):
        whitened[i] = cells.values[row, i] - family.slots.centres[slot, i]
        if i >= first and math.isnan(cells.recorded[row, i]):
            whitened[i] = 0
            for j in range(width):
                directions[k, j] = i == j
            k += 1
    distance = linalg.solve_lower(factor, whitened, width)
    leverage = 0.0
    for i in range(first):
        leverage += whitened[i] ** 2
    for k in range(n_missing):
        linalg.solve_lower(factor, directions[k], width)
        pull[k] = linalg.dot(directions[k], whitened, width)
        for other in range(k + 1):
            precision[k, other] = linalg.dot(directions[k], directions[other], width)
    linalg.cholesky(precision, n_missing)
    distance -= leverage + linalg.solve_lower(precision, pull, n_missing)
    summary = family.slots.summaries[slot]
    return 1 + 1 / summary.kappa + leverage, max(distance, 0.0), summary.df + 1 - n_missing
