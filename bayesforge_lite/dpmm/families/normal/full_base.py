"""Learn the base measure of full Gaussians and regressions, after Görür & Rasmussen (2010).

Clusters' covariances scatter about a typical one, which scatters about a diagonal matrix. Both
degrees of freedom are learned, so the data choose among free, shared and diagonal shapes.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.hyperparameter import log_prior_ratio, update_hyperparameter
from bayesforge_lite.dpmm.families.interface import implements
from bayesforge_lite.dpmm.families.normal.base import (
    EXCESS_DF,
    KAPPA,
    TARGET_SHAPE,
    TYPICAL_EXCESS_DF,
    NormalBase,
    draw_kappa,
    prior_df,
)
from bayesforge_lite.dpmm.families.normal.full import Gaussian
from bayesforge_lite.dpmm.partition import Partition, occupied
from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.steps import section, step
from bayesforge_lite.numerics.variates import accepts, draw_gamma, draw_gamma_above


@implements(interface.update_base, Gaussian)
def update_base(family: Gaussian, partition: Partition, rng: Generator) -> None:
    base, width, clusters = family.base, len(family.base.typical), occupied(partition)
    n_entries = width * (width + 1) // 2
    update_hyperparameter(family, base.hyperparameters[EXCESS_DF], n_entries, partition, rng)
    for slot in clusters:
        interface.draw_parameters(family, slot, rng)
    if base.hyperparameters[KAPPA].log_sd > 0:
        n_offsets = len(clusters) * width * (family.n_predictors + 1)
        draw_kappa(base.hyperparameters[KAPPA], n_offsets, _offset_squares(family, clusters), rng)
        _draw_typical(base, family.slots.whiteners, clusters, family.matrices, rng)


@section
def _offset_squares(family: Gaussian, clusters: np.ndarray) -> float:
    """Of the clusters' whitened slopes, and of their centres' whitened offsets from the mean."""
    slots, first, total = family.slots, family.n_predictors, 0.0
    for slot in clusters:
        for i in range(len(family.base.typical)):
            offset, slopes = 0.0, 0.0
            for j in range(first + i + 1):
                entry = slots.whiteners[slot, i, j]
                offset += entry * (slots.locations[slot, j] - family.base.columns[j].mean)
                slopes += entry * entry if j < first else 0.0
            total += slots.summaries[slot].closeness * (offset * offset + slopes)
    return total


@step
def _draw_typical(
    base: NormalBase, whiteners: np.ndarray, clusters: np.ndarray, work: np.ndarray, rng: Generator
) -> None:
    """A Wishart draw, in whose Bartlett form the floors truncate independent chi-squares.

    The factor of the inverse of its rate matrix comes from the rate's own, in reversed order.
    """
    rate, root, columns = work[0], work[1], base.columns
    width, last, df = len(base.typical), len(columns) - 1, prior_df(base)
    typical_df = width + base.hyperparameters[TYPICAL_EXCESS_DF].value
    for i in range(width):
        for j in range(i):
            rate[i, j] = 0
        rate[i, i] = typical_df / columns[last - i].target
    for slot in clusters:
        for row in range(width):
            for i in range(width - 1 - row, width):
                scaled = df * whiteners[slot, row, last - i]
                for j in range(width - 1 - row, i + 1):
                    rate[i, j] += scaled * whiteners[slot, row, last - j]
    linalg.cholesky(rate, width)

    log_determinant = 0.0
    for column in range(width):
        pivot = width - 1 - column
        for j in range(pivot):
            root[column, j] = rng.standard_normal()
        shape = (typical_df + df * len(clusters) - column) / 2
        least = columns[last - pivot].least_variance * rate[pivot, pivot] * rate[pivot, pivot]
        root[column, pivot] = math.sqrt(draw_gamma_above(shape, 0.5, least, rng))
        linalg.solve_upper(rate, root[column], pivot + 1)
        log_determinant += 2 * math.log(root[column, pivot])
    for i in range(width):
        for j in range(i + 1):
            base.typical[i, j] = 0
            for column in range(j + 1):
                base.typical[i, j] += root[column, width - 1 - i] * root[column, width - 1 - j]
    _update_typical_prior(base, log_determinant, rng)


@section
def _update_typical_prior(base: NormalBase, log_determinant: float, rng: Generator) -> None:
    """Given `typical` ~ Wishart(df, diag(targets) / df), draw the targets and move df."""
    excess, width = base.hyperparameters[TYPICAL_EXCESS_DF], len(base.typical)
    df, closeness = width + excess.value, log_determinant
    for j in range(width):
        rate = base.target_rate + df * base.typical[j, j] / 2
        inverse = draw_gamma(TARGET_SHAPE + df / 2, rate, rng)
        base.columns[len(base.columns) - width + j].target = 1 / inverse
        closeness += math.log(inverse) - base.typical[j, j] * inverse

    jump = min(1.5, 5 / width) * rng.standard_normal()
    new_df = width + excess.value * math.exp(jump)
    log_ratio = log_prior_ratio(excess, jump) + (new_df - df) / 2 * closeness
    log_ratio += width / 2 * (new_df * math.log(new_df / 2) - df * math.log(df / 2))
    for j in range(width):
        log_ratio += math.lgamma((df - j) / 2) - math.lgamma((new_df - j) / 2)
    if accepts(log_ratio, rng):
        excess.value *= math.exp(jump)
