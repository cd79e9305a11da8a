"""The prior from which every cluster's parameters come.

The loadings have the cumulative shrinkage process (Legramanti, Durante & Dunson 2020) with its
spike at zero, so that the number of factors is finite. Each factor's loadings have an inverse
gamma variance, as there. Jointly these variances are the diagonal of an inverse Wishart matrix,
which makes the prior a matrix t that no rotation changes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import (
    draw_bartlett,
    fill_normal,
    square,
    to_principal_axes,
)
from bayesforge_lite.imifa.analyser import Analyser
from bayesforge_lite.imifa.tuning import SLAB_DOF
from bayesforge_lite.numerics.constants import LOG_PI
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.numerics.linalg import solve_upper
from bayesforge_lite.numerics.variates import draw_categorical, draw_gamma


class Base(NamedTuple):
    """The base measure. The first five fields are learned.

    Attributes:
        noise_shape: With `noise_level`: 1 / noise ~ Gamma(shape, shape * level * noise_scale).
        noise_level: `(columns,)`.
        slab_scale: A factor's loadings have the variance InvGamma(SLAB_DOF / 2, slab_scale / 2).
        mean_variance: `(columns,)`: mean ~ Normal(0, mean_variance).
        tail_dof: The degrees of freedom of the rows' tails.
        log_rank_prior: The log probability of each number of factors, from 0.
        rounding: `(columns,)` variances of the rounding error in each cell.
        noise_scale_shape: Each cluster has a noise_scale ~ InvGamma(shape, shape).
    """

    noise_shape: float
    noise_level: np.ndarray
    slab_scale: float
    mean_variance: np.ndarray
    tail_dof: float
    log_rank_prior: np.ndarray
    rounding: np.ndarray
    noise_scale_shape: float


@lean_kernel
def slab_dof(rank: int) -> float:
    """The inverse Wishart's degrees of freedom."""
    return SLAB_DOF + rank - 1


@lean_kernel
def log_multigamma(value: float, size: int) -> float:
    total = size * (size - 1) / 4 * LOG_PI
    for h in range(size):
        total += math.lgamma(value - h / 2)
    return total


@lean_kernel
def log_rotations(rank: int) -> float:
    """The log volume of the rotations of `rank` factors, their signs apart."""
    return rank * rank / 2 * LOG_PI - log_multigamma(rank / 2, rank)


@lean_kernel
def log_slab_constant(rank: int, width: int, scale: float) -> float:
    """The log normalising constant of the matrix t."""
    dof = slab_dof(rank)
    gammas = log_multigamma((dof + width) / 2, rank) - log_multigamma(dof / 2, rank)
    return gammas + rank * (dof * math.log(scale) - width * LOG_PI) / 2


@lean_kernel
def log_slab(loadings: np.ndarray, scale: float) -> float:
    """The log prior density of orthogonal loadings, given their number."""
    rank, width = loadings.shape
    total = log_slab_constant(rank, width, scale)
    for h in range(rank):
        total -= (slab_dof(rank) + width) / 2 * math.log(scale + square(loadings[h]))
    return total


@lean_kernel
def noise_rate(base: Base, noise_scale: float, column: int, mass: float) -> float:
    """The gamma rate of one over a column's noise, with the rounding of rows of this weight."""
    return (
        base.noise_shape * base.noise_level[column] * noise_scale + mass * base.rounding[column] / 2
    )


@allocating_kernel
def draw_analyser(base: Base, rng: Generator) -> Analyser:
    """A draw from the base measure."""
    width = len(base.noise_level)
    rank = draw_categorical(base.log_rank_prior.copy(), len(base.log_rank_prior), rng)
    mean, noise, loadings = np.empty(width), np.empty(width), np.empty((rank, width))
    root, column = draw_bartlett(rank, slab_dof(rank), rng), np.empty(rank)
    noise_scale = 1 / draw_gamma(base.noise_scale_shape, base.noise_scale_shape, rng)
    for j in range(width):
        mean[j] = math.sqrt(base.mean_variance[j]) * rng.standard_normal()
        noise[j] = 1 / draw_gamma(base.noise_shape, noise_rate(base, noise_scale, j, 0.0), rng)
        fill_normal(column, rng)
        solve_upper(root, column, rank)
        for h in range(rank):
            loadings[h, j] = math.sqrt(base.slab_scale) * column[h]
    to_principal_axes(loadings)
    return Analyser(mean, noise, loadings)
