"""The default priors, starts and run length, for standardised data."""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, log_softmax

from bayesforge_lite.chains import RunLength
from bayesforge_lite.data.scales import Scales
from bayesforge_lite.factor_mixtures import hyperparameters as hyper
from bayesforge_lite.factor_mixtures.base import SLAB_DOF, Base
from bayesforge_lite.factor_mixtures.chain import Chain, Pace
from bayesforge_lite.factor_mixtures.gibbs import Model
from bayesforge_lite.factor_mixtures.labels import Data
from bayesforge_lite.factor_mixtures.launch import reassign
from bayesforge_lite.mixtures.partition_priors import PartitionPrior
from bayesforge_lite.mixtures.starts import k_means

HYPERPRIOR = hyper.Hyperprior(1.5, 100.0, 3.0, 2.0, 0.0)
EXPECTED_FACTORS = 3.0

# Standard deviations of the clusters' means in a column, with their prior weights. The far rungs
# are for outliers. A lowest rung, the standard error of the column's mean, is added to these.
_RUNGS = {0.15: 0.1, 0.4: 0.2, 1.0: 0.3, 3.0: 0.04, 30.0: 0.005, 1e3: 1e-3, 1e6: 1e-3, 1e11: 1e-3}
_LOWEST_RUNG_WEIGHT = 0.35
_LONE_MEAN_VARIANCE = 100.0
_SNAPSHOT_NUMBERS = 4_000_000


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


def describe(factors: int | None, most_factors: int, one_cluster: bool) -> dict[str, str]:
    """Entries for `Fit.priors`."""
    rank = f"Poisson({EXPECTED_FACTORS:g}), at most {most_factors}"
    spread = f"{math.sqrt(_LONE_MEAN_VARIANCE):g}" if one_cluster else "learned for each column"
    return {
        "the number of factors": rank if factors is None else f"fixed at {factors}",
        "the loadings": f"matrix t with {SLAB_DOF:g} degrees of freedom and a learned scale",
        "the noise": "inverse gamma, with a learned shape and a learned level for each column",
        "the means": f"normal about each column's centre, with a standard deviation {spread}",
    }


def blur(scales: Scales, seen: np.ndarray, one_cluster: bool) -> np.ndarray:
    """Each column's rounding variance, which stops tied values from passing as a cluster.

    It adds to the noise, so with one cluster, where ties do no harm, only a trace is kept.
    """
    variances = np.minimum(scales.least_variance, 1e-6) if one_cluster else scales.least_variance
    return variances * seen.mean(axis=0)


def as_data(values: np.ndarray) -> Data:
    """`(rows, columns)` values as one chain's own data, with missing cells at the centre."""
    incomplete = np.flatnonzero(np.isnan(values).any(axis=1))
    cells = np.ascontiguousarray(np.nan_to_num(values).T)
    return Data(cells, incomplete, np.ascontiguousarray(values[incomplete]))


def pace(n_rows: int, width: int, partition: PartitionPrior) -> Pace:
    if partition.max_clusters == 1:
        return Pace(scans=4, moves=1, search_sweeps=10)
    return Pace(scans=4, moves=4, search_sweeps=100)


def run_length(n_rows: int, width: int) -> RunLength:
    stored = max(20, _SNAPSHOT_NUMBERS // (40 * width + n_rows // 8))
    return RunLength(
        warmup=200, sweeps=250, max_sweeps=1000, snapshots=min(250, stored), max_snapshots=stored
    )


def start_chain(
    values: np.ndarray,
    groups: int,
    priors: tuple[PartitionPrior, float, np.ndarray],
    blur: np.ndarray,
    rng: Generator,
) -> Chain:
    """A chain that starts from about so many `groups` of the standardised rows.

    `priors` holds the partition prior, alpha and the log prior of the number of factors.
    """
    (partition, alpha, log_ranks), (n_rows, width) = priors, values.shape
    data, ladder = as_data(values), mean_ladder(n_rows, partition)
    labels, centres = k_means(values, min(groups, partition.max_clusters), rng)
    residuals = data.cells.T - centres[labels]
    level = np.minimum(residuals.var(axis=0), 1) / 2 + blur + 1e-6
    rung = ladder.variances[np.abs(np.log(ladder.variances)).argmin()]
    base = Base(
        max(4.0, 1.1 * HYPERPRIOR[0]),
        level,
        max(2.0, 1.1 * HYPERPRIOR[4]),
        np.full(width, rung),
        log_ranks,
        blur,
    )
    if labels.any():
        labels = reassign(data.cells, labels, base, 10)[0]
    model = Model(partition, ladder, HYPERPRIOR)
    return Chain(data, labels, (model, base, alpha), pace(n_rows, width, partition), rng)


def starting_groups(n_rows: int, chain: int) -> int:
    """Chains start from different numbers of clusters, so that agreement means something."""
    most = min(max(n_rows // 15, 2), 30)
    return max(1, (most, most // 2, 1, most // 4)[chain % 4])
