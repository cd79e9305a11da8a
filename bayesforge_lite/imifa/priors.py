"""The default priors, starts and run length, for standardised data."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, log_softmax, ndtri

from bayesforge_lite.data.kmeans import k_means
from bayesforge_lite.data.scales import Scales
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.moves import hyperparameters as hyper
from bayesforge_lite.imifa.moves.labels import Data
from bayesforge_lite.imifa.moves.sweep import Model
from bayesforge_lite.imifa.proposals.approximation import approximate, first_guess
from bayesforge_lite.imifa.proposals.launch import Rows, reassign
from bayesforge_lite.imifa.proposals.spectrum import summarise
from bayesforge_lite.imifa.sampler import Chain, Pace
from bayesforge_lite.partitions.priors import NO_CAP, PartitionPrior
from bayesforge_lite.run.loop import RunLength

# Sharing costs a cluster some 9 nats. Any cheaper, and stray rows would open clusters on the
# loadings of others.
APARTNESS = 1e4
# With this many rows a column, clusters that differ in noise can pay for loadings of their own.
# If they could share them, cheap clusters would trace every bend in the data.
ROWS_A_COLUMN_TO_SHARE_NOISE = 10
EXPECTED_FACTORS = 3.0
TAIL_DOFS = np.array([4.0, 5.5, 8, 12, 20, 40, 100, np.inf])

# Standard deviations of the clusters' means in a column, with their prior weights. The far rungs
# are for outliers. A lowest rung, the standard error of the column's mean, is added to these.
_RUNGS = {0.15: 0.1, 0.4: 0.2, 1.0: 0.3, 3.0: 0.04, 30.0: 0.005, 1e3: 1e-3, 1e6: 1e-3, 1e11: 1e-3}
_LOWEST_RUNG_WEIGHT = 0.35
_LONE_MEAN_VARIANCE = 100.0
_FEWEST_COLUMNS_SPHERED, _MOST_FACTORS_SPHERED, _SPHERED_RESTARTS = 30, 12, 10
_TRACE_OF_BLUR = 1e-6
_SNAPSHOT_NUMBERS = 4_000_000
SMALL_CELLS, LARGE_CELLS = 25_000, 500_000


def log_rank_prior(factors: int | None, most_factors: int) -> np.ndarray:
    """All on `factors` if that is given, else Poisson up to `most_factors`."""
    if factors is not None:
        return np.append(np.full(factors, -np.inf), 0.0)
    ranks = np.arange(most_factors + 1)
    return log_softmax(ranks * math.log(EXPECTED_FACTORS) - gammaln(ranks + 1))


def mean_ladder(n_rows: int, partition: PartitionPrior) -> hyper.Ladder:
    if partition.max_clusters == 1:
        return hyper.Ladder(np.array([_LONE_MEAN_VARIANCE]), np.zeros(1))
    lowest = min(n_rows**-0.5, 0.1)
    deviations, weights = np.array([(lowest, _LOWEST_RUNG_WEIGHT), *_RUNGS.items()]).T
    return hyper.Ladder(deviations**2, np.log(weights / weights.sum()))


def describe(problem: "Problem") -> dict[str, str]:
    """Entries for `Fit.priors`."""
    most = len(problem.log_rank_prior) - 1
    rank = f"Poisson({EXPECTED_FACTORS:g}), at most {most}"
    spread = "learned for each column"
    if problem.partition.max_clusters == 1:
        spread = f"of {math.sqrt(_LONE_MEAN_VARIANCE):g} times the column's"
    priors = {
        "the number of factors": rank if problem.log_rank_prior[-1] < 0 else f"fixed at {most}",
        "the loadings": "cumulative shrinkage, with a rotation-free slab of learned scale",
        "the noise": "inverse gamma, with a learned shape, and a level for each column and cluster",
        "the means": f"normal about each column's centre, with a standard deviation {spread}",
    }
    if problem.apartness < math.inf:
        shared = "loadings and noise" if problem.shares_noise else "standardised loadings"
        priors[f"which clusters share {shared}"] = f"CRP({problem.apartness:g})"
    if len(problem.tail_dofs) > 1:
        priors["the tails"] = f"t, with {problem.tail_dofs[0]:g} to infinite degrees of freedom"
    return priors


def blur(values: np.ndarray, scales: Scales, one_cluster: bool) -> np.ndarray:
    """Each column's rounding variance, which stops tied values from passing as a cluster.

    A value that over a fifth of the rows hold stands for an interval of like mass. The
    blur adds to the noise, so with one cluster, where ties do no harm, only a trace is kept.
    """
    seen = np.count_nonzero(~np.isnan(values), axis=0)
    if one_cluster:
        return np.minimum(scales.least_variance, _TRACE_OF_BLUR) * seen / len(values)
    most = [np.unique(column, return_counts=True, equal_nan=False)[1].max() for column in values.T]
    interval = 2 * ndtri((1 + np.interp((np.array(most) - 1) / seen, (0.2, 0.8), (0, 0.8))) / 2)
    return np.maximum(scales.least_variance, interval**2 / 12) * seen / len(values)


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
        return Pace(scans=scans, moves=1, search_sweeps=5)
    return Pace(scans=scans, moves=1, search_sweeps=100, search_moves=scans)


def run_length(n_rows: int, width: int) -> RunLength:
    stored = max(20, _SNAPSHOT_NUMBERS // (40 * width + n_rows // 8))
    cells = n_rows * width
    sweeps, budget = (100, 200) if cells > LARGE_CELLS else (250, 500)
    return RunLength(
        warmup=150,
        sweeps=sweeps,
        max_sweeps=750 if cells <= SMALL_CELLS else budget,
        snapshots=min(250, stored),
        max_snapshots=stored,
    )


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What every chain of a fit shares. `values` is `(rows, columns)`, with NaN where missing."""

    values: np.ndarray
    blur: np.ndarray
    partition: PartitionPrior
    alpha: float
    log_rank_prior: np.ndarray
    tail_dofs: np.ndarray
    apartness: float

    @property
    def shares_noise(self) -> bool:
        return len(self.values) >= ROWS_A_COLUMN_TO_SHARE_NOISE * self.values.shape[1]


def start_chain(problem: Problem, number: int, rng: Generator) -> Chain:
    """Chains start from different partitions, so that their agreement means something.

    In turn: a few k-means clusters, many, one, and between the first two. They start as one kind,
    as the mode in which clusters share their factors is the harder one to find from the other.
    On wide data one cluster seldom finds it, so there the third chain starts with a few too.
    With a fixed number of clusters all chains start with that many, the third one unshared.
    """
    n_rows, may_share = len(problem.values), problem.apartness < math.inf
    most = min(max(n_rows // 15, min(n_rows // 4, 6), 2), 30)
    groups = (math.isqrt(most) + 1, most, 1, most // 2 + 1)[number % 4]
    if problem.partition.max_clusters < NO_CAP:
        groups = problem.partition.max_clusters
    elif groups == 1 and may_share and not problem.shares_noise:
        return chain_from(problem, math.isqrt(most) + 2, True, rng)
    return chain_from(problem, groups, number % 4 != 2 and may_share, rng)


def chain_from(problem: Problem, groups: int, tied: bool, rng: Generator) -> Chain:
    """A chain that starts from so many k-means clusters, all of one kind if `tied`."""
    partition, (n_rows, width) = problem.partition, problem.values.shape
    data, ladder = as_data(problem.values), mean_ladder(n_rows, partition)
    labels, centres = k_means(problem.values, groups, rng)
    spread = np.minimum(np.var(data.cells.T - centres[labels], axis=0), 1)
    hyperprior, breadth_shape = _noise_priors(width, problem.shares_noise)
    base = Base(
        noise_shape=1.5 * hyperprior.least_noise_shape,
        noise_level=spread / 2 + problem.blur,
        slab_scale=hyperprior.slab_shape / hyperprior.slab_rate,
        mean_variance=np.full(width, ladder.variances[np.abs(np.log(ladder.variances)).argmin()]),
        tail_dof=problem.tail_dofs[len(problem.tail_dofs) // 2],
        log_rank_prior=problem.log_rank_prior,
        blur=problem.blur,
        breadth_shape=breadth_shape,
    )
    if tied and groups > 1 and width > _FEWEST_COLUMNS_SPHERED:
        labels = _sphered_start(data, base, labels, rng)
    if labels.any():
        labels = reassign(Rows(data.cells, data.weights), labels, base, tied, 10)[0]
    model = Model(
        partition, ladder, hyperprior, problem.tail_dofs, problem.apartness, problem.shares_noise
    )
    chain = Chain(data, labels, (model, base, problem.alpha), pace(n_rows, width, partition), rng)
    if tied:
        chain.kinds[:] = 0
    return chain


def _noise_priors(width: int, shares_noise: bool) -> tuple[hyper.Hyperprior, float]:
    """The hyperprior, and the shape of the breadth's prior.

    Firm priors keep a few unusually tight rows or columns from forming clusters, which matters most
    where those can borrow loadings and keep their own noise. But they let factors stand in for
    noise, and with few columns factors are cheap.
    """
    firmness = 1.0 if shares_noise else float(np.clip(width / 10, 1, 2))
    least = min(10 * firmness, width**2 / 2)
    return hyper.Hyperprior(least, 150.0, slab_shape=3.0, slab_rate=2.0), firmness * width + 2


def _sphered_start(data: Data, base: Base, labels: np.ndarray, rng: Generator) -> np.ndarray:
    """As many groups as `labels` has, by k-means on the scores of one analyser, if those are few.

    Strong factors that groups share lead plain k-means astray, and no single split may pay until
    all the groups are apart.
    """
    summary = summarise(data.cells, data.weights, np.arange(len(labels)))
    fit = approximate(summary, base, *first_guess(summary, base), 10)
    if not 0 < fit.rank <= _MOST_FACTORS_SPHERED:
        return labels
    whitened = (data.cells.T - summary.average) / np.sqrt(fit.noise)
    deviations = np.sqrt(np.maximum(fit.spectrum.values[: fit.rank], 1))
    scores = whitened @ fit.spectrum.axes[: fit.rank].T / deviations
    tries = [k_means(scores, labels.max() + 1, rng) for _ in range(_SPHERED_RESTARTS)]
    return min(tries, key=lambda each: np.square(scores - each[1][each[0]]).sum())[0]
