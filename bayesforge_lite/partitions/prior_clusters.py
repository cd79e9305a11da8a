"""The prior distribution of the number of clusters."""

import numpy as np
import pandas as pd
from scipy import special, stats

from bayesforge_lite.partitions.options import Alpha, PartitionOptions

MAX_ROWS = 1_000_000
_MAX_WORK = 3e9
_NEGLIGIBLE = 1e-12
_NODES = 400


def prior_clusters(n_rows: int, options: PartitionOptions) -> pd.Series:
    """Every prior here is `V(n, k)` times a number of ways that does not depend on alpha."""
    from bayesforge_lite.partitions.stirling import log_count_probabilities

    prior = options.for_kernels()
    alphas, weights = _quadrature(options.alpha)
    most = min(n_rows, prior.max_clusters, _upper_bound(n_rows, alphas.max(), prior.discount))
    if n_rows > MAX_ROWS or n_rows * most > _MAX_WORK:
        raise ValueError(
            f"n={n_rows:,} rows in up to {most:,} clusters are past the limit of {MAX_ROWS:,} rows "
            f"and {_MAX_WORK:g} rows times clusters. Use a smaller n, alpha or discount."
        )
    table = log_count_probabilities(prior, alphas, n_rows, most)
    probabilities = special.softmax(special.logsumexp(table + np.log(weights)[:, None], axis=0))
    shown = np.flatnonzero(probabilities > _NEGLIGIBLE)[-1] + 1
    index = pd.RangeIndex(1, shown + 1, name="n_clusters")
    return pd.Series(probabilities[:shown], index, name="probability")


def _quadrature(alpha: Alpha) -> tuple[np.ndarray, np.ndarray]:
    """Values of alpha and their weights: the trapezoid rule on the logit of its quantile."""
    if not alpha.is_learned:
        return np.array([alpha.start]), np.ones(1)
    above = special.expit(np.linspace(-18, 18, _NODES))
    alphas = stats.gamma.isf(above, alpha.shape, scale=1 / alpha.rate)
    return np.maximum(alphas, 1e-300), above * (1 - above)


def _upper_bound(n_rows: int, alpha: float, discount: float) -> int:
    """A number of clusters that the prior all but never passes."""
    if discount < 0:
        mean = alpha
    else:
        discount = max(discount, 1e-6)
        mean = (
            (alpha + 8 * discount) * np.expm1(discount * np.log1p(n_rows / (alpha + 1))) / discount
        )
    return int(mean + 8 * np.sqrt(mean) + 20)
