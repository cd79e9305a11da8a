"""Where chains begin, and how much work goes into each of their sweeps."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.data.kmeans import k_means
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.moves.labels import Data
from bayesforge_lite.imifa.moves.sweep import FixedPriors
from bayesforge_lite.imifa.priors import FactorMixtureProblem, mean_grid, noise_priors
from bayesforge_lite.imifa.proposals.approximation import approximate, first_guess
from bayesforge_lite.imifa.proposals.launch import WeightedRows, reassign
from bayesforge_lite.imifa.proposals.spectrum import summarise
from bayesforge_lite.imifa.sampler import FactorMixtureSampler, Pace
from bayesforge_lite.imifa.tuning import (
    FEWEST_COLUMNS_SPHERED,
    LONE_SEARCH_SWEEPS,
    MOST_FACTORS_SPHERED,
    SEARCH_SWEEPS,
    SMALL_CELLS,
    SPHERED_RESTARTS,
)
from bayesforge_lite.partitions.priors import NO_CAP, PartitionPrior


def as_data(values: np.ndarray) -> Data:
    """`(rows, columns)` values as one chain's own data, with missing cells at the centre."""
    incomplete = np.flatnonzero(np.isnan(values).any(axis=1))
    cells = np.ascontiguousarray(np.nan_to_num(values).T)
    return Data(
        cells,
        np.ones(len(values)),
        np.sum(~np.isnan(values), axis=1, dtype=float),
        incomplete,
        np.ascontiguousarray(values[incomplete]),
    )


def pace(n_rows: int, width: int, partition: PartitionPrior) -> Pace:
    scans = 6 if n_rows * width <= SMALL_CELLS else 3
    if partition.max_clusters == 1:
        return Pace(scans=scans, moves=1, search_sweeps=LONE_SEARCH_SWEEPS)
    return Pace(scans=scans, moves=1, search_sweeps=SEARCH_SWEEPS, search_moves=scans)


def start_chain(problem: FactorMixtureProblem, number: int, rng: Generator) -> FactorMixtureSampler:
    """Chains start from different partitions, so that their agreement means something.

    In turn: a few k-means clusters, many, one, and between the first two. They start by sharing,
    as the mode in which clusters share their factors is the harder one to find from the other.
    On wide data one cluster seldom finds it, so there the third chain starts with a few too.
    With a fixed number of clusters all chains start with that many, the third one unshared.
    """
    n_rows, may_share = len(problem.values), problem.sharing_alpha < math.inf
    most = min(max(n_rows // 15, min(n_rows // 4, 6), 2), 30)
    groups = (math.isqrt(most) + 1, most, 1, most // 2 + 1)[number % 4]
    if problem.partition.max_clusters < NO_CAP:
        groups = problem.partition.max_clusters
    elif groups == 1 and may_share and not problem.shares_noise:
        return chain_from(problem, math.isqrt(most) + 2, True, rng)
    return chain_from(problem, groups, number % 4 != 2 and may_share, rng)


def chain_from(
    problem: FactorMixtureProblem, groups: int, tied: bool, rng: Generator
) -> FactorMixtureSampler:
    """A chain that starts from so many k-means clusters, all of one supercluster if `tied`."""
    partition, (n_rows, width) = problem.partition, problem.values.shape
    data, grid = as_data(problem.values), mean_grid(n_rows, partition)
    labels, centres = k_means(problem.values, groups, rng)
    spread = np.minimum(np.var(data.cells.T - centres[labels], axis=0), 1)
    hyperprior, noise_scale_shape = noise_priors(width, problem.shares_noise)
    base = Base(
        noise_shape=1.5 * hyperprior.least_noise_shape,
        noise_level=spread / 2 + problem.rounding,
        slab_scale=hyperprior.slab_shape / hyperprior.slab_rate,
        mean_variance=np.full(width, grid.variances[np.abs(np.log(grid.variances)).argmin()]),
        tail_dof=problem.tail_dofs[len(problem.tail_dofs) // 2],
        log_rank_prior=problem.log_rank_prior,
        rounding=problem.rounding,
        noise_scale_shape=noise_scale_shape,
    )
    if tied and groups > 1 and width > FEWEST_COLUMNS_SPHERED:
        labels = _sphered_start(data, base, labels, rng)
    if labels.any():
        labels = reassign(WeightedRows(data.cells, data.weights), labels, base, tied, 10)[0]
    model = FixedPriors(
        partition, grid, hyperprior, problem.tail_dofs, problem.sharing_alpha, problem.shares_noise
    )
    chain = FactorMixtureSampler(
        data, labels, (model, base, problem.alpha), pace(n_rows, width, partition), rng
    )
    if tied:
        chain.superclusters[:] = 0
    return chain


def _sphered_start(data: Data, base: Base, labels: np.ndarray, rng: Generator) -> np.ndarray:
    """As many groups as `labels` has, by k-means on the scores of one analyser, if those are few.

    Strong factors that groups share lead plain k-means astray, and no single split may pay until
    all the groups are apart.
    """
    summary = summarise(data.cells, data.weights, np.arange(len(labels)))
    fit = approximate(summary, base, *first_guess(summary, base), 10)
    if not 0 < fit.rank <= MOST_FACTORS_SPHERED:
        return labels
    whitened = (data.cells.T - summary.average) / np.sqrt(fit.noise)
    deviations = np.sqrt(np.maximum(fit.spectrum.values[: fit.rank], 1))
    scores = whitened @ fit.spectrum.axes[: fit.rank].T / deviations
    tries = [k_means(scores, labels.max() + 1, rng) for _ in range(SPHERED_RESTARTS)]
    return min(tries, key=lambda each: np.square(scores - each[1][each[0]]).sum())[0]
