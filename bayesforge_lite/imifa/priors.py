"""The default priors, for standardised data."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, log_softmax, ndtri

from bayesforge_lite.data.scales import Scales
from bayesforge_lite.imifa.moves import hyperparameters as hyper
from bayesforge_lite.imifa.tuning import (
    EXPECTED_FACTORS,
    LONE_MEAN_VARIANCE,
    LOWEST_NODE_WEIGHT,
    NODES,
    ROWS_A_COLUMN_TO_SHARE_NOISE,
    TRACE_OF_ROUNDING,
)
from bayesforge_lite.partitions.priors import PartitionPrior


def log_rank_prior(factors: int | None, most_factors: int) -> np.ndarray:
    """All on `factors` if that is given, else Poisson up to `most_factors`."""
    if factors is not None:
        return np.append(np.full(factors, -np.inf), 0.0)
    ranks = np.arange(most_factors + 1)
    return log_softmax(ranks * math.log(EXPECTED_FACTORS) - gammaln(ranks + 1))


def mean_grid(n_rows: int, partition: PartitionPrior) -> hyper.VarianceGrid:
    if partition.max_clusters == 1:
        return hyper.VarianceGrid(np.array([LONE_MEAN_VARIANCE]), np.zeros(1))
    lowest = min(n_rows**-0.5, 0.1)
    deviations, weights = np.array([(lowest, LOWEST_NODE_WEIGHT), *NODES.items()]).T
    return hyper.VarianceGrid(deviations**2, np.log(weights / weights.sum()))


def describe(problem: "FactorMixtureProblem") -> dict[str, str]:
    """Entries for `Fit.priors`."""
    most = len(problem.log_rank_prior) - 1
    rank = f"Poisson({EXPECTED_FACTORS:g}), at most {most}"
    spread = "learned for each column"
    if problem.partition.max_clusters == 1:
        spread = f"of {math.sqrt(LONE_MEAN_VARIANCE):g} times the column's"
    priors = {
        "the number of factors": rank if problem.log_rank_prior[-1] < 0 else f"fixed at {most}",
        "the loadings": "cumulative shrinkage, with a rotation-free slab of learned scale",
        "the noise": "inverse gamma, with a learned shape, and a level for each column and cluster",
        "the means": f"normal about each column's centre, with a standard deviation {spread}",
    }
    if problem.sharing_alpha < math.inf:
        shared = "loadings and noise" if problem.shares_noise else "standardised loadings"
        priors[f"which clusters share {shared}"] = f"CRP({problem.sharing_alpha:g})"
    if len(problem.tail_dofs) > 1:
        priors["the tails"] = f"t, with {problem.tail_dofs[0]:g} to infinite degrees of freedom"
    return priors


def rounding(values: np.ndarray, scales: Scales, one_cluster: bool) -> np.ndarray:
    """Each column's rounding variance, which stops tied values from passing as a cluster.

    A value that over a fifth of the rows hold stands for an interval of like mass. The
    rounding adds to the noise, so with one cluster, where ties do no harm, only a trace is kept.
    """
    seen = np.count_nonzero(~np.isnan(values), axis=0)
    if one_cluster:
        return np.minimum(scales.least_variance, TRACE_OF_ROUNDING) * seen / len(values)
    most = [np.unique(column, return_counts=True, equal_nan=False)[1].max() for column in values.T]
    interval = 2 * ndtri((1 + np.interp((np.array(most) - 1) / seen, (0.2, 0.8), (0, 0.8))) / 2)
    return np.maximum(scales.least_variance, interval**2 / 12) * seen / len(values)


@dataclass(frozen=True, kw_only=True)
class FactorMixtureProblem:
    """What every chain of a fit shares. `values` is `(rows, columns)`, with NaN where missing."""

    values: np.ndarray
    rounding: np.ndarray
    partition: PartitionPrior
    alpha: float
    log_rank_prior: np.ndarray
    tail_dofs: np.ndarray
    sharing_alpha: float

    @property
    def shares_noise(self) -> bool:
        return len(self.values) >= ROWS_A_COLUMN_TO_SHARE_NOISE * self.values.shape[1]


def noise_priors(width: int, shares_noise: bool) -> tuple[hyper.Hyperprior, float]:
    """The hyperprior, and the shape of the noise scale's prior.

    Firm priors keep a few unusually tight rows or columns from forming clusters, which matters most
    where those can borrow loadings and keep their own noise. But they let factors stand in for
    noise, and with few columns factors are cheap.
    """
    strength = 1.0 if shares_noise else float(np.clip(width / 10, 1, 2))
    least = min(10 * strength, width**2 / 2)
    return hyper.Hyperprior(least, 150.0, slab_shape=3.0, slab_rate=2.0), strength * width + 2
