"""Naive reference code for partitions."""

import numpy as np
from scipy import special, stats

from bayesforge_lite.partitions.priors import PartitionPrior


def prior_of(discount, **fields):
    """A discount of -1 stands for the mixture of finite mixtures."""
    return PartitionPrior(discount, random_size=discount < 0, **fields)


def all_partitions(n):
    """Every partition of `n` rows, as labels in order of opening."""
    found = [(0,)]
    for _ in range(n - 1):
        found = [(*labels, new) for labels in found for new in range(max(labels) + 2)]
    return np.array(found)


def in_order_of_opening(labels):
    """Rows of labels, renumbered as `all_partitions` numbers them."""
    first = (labels[:, :, None] == labels[:, None, :]).argmax(axis=2)
    opened = np.cumsum(first == np.arange(labels.shape[1]), axis=1) - 1
    return np.take_along_axis(opened, first, axis=1)


def prior_probability(labels, alpha, discount):
    """By seating the rows one by one; for a discount of -1, by summing over finite mixtures."""
    sizes = np.bincount(labels)
    if discount < 0:
        components = np.arange(len(sizes), 3000)
        log_terms = (
            stats.poisson.logpmf(components - 1, alpha)
            + special.gammaln(components + 1)
            - special.gammaln(components - len(sizes) + 1)
            + special.gammaln(components)
            - special.gammaln(components + len(labels))
        )
        return np.exp(log_terms).sum() * special.factorial(sizes).prod()
    probability = 1.0
    for row, label in enumerate(labels[1:], 1):
        others = np.sum(labels[:row] == label)
        probability *= (others - discount if others else alpha + discount * label) / (alpha + row)
    return probability
