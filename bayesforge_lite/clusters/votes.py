"""A cluster is a group that comes back: in other chains, or in other samples of the rows.

Each of those gives a vote, which is a partition of the same rows. The clusters are what most votes
hold (Fred & Jain 2005), and a cluster's stability is how well they hold it (Hennig 2007).
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from bayesforge_lite.clusters.tuning import MAJORITY
from bayesforge_lite.partitions.agreement import adjusted_rand
from bayesforge_lite.partitions.counts import STRAY, fewest_members, least_size
from bayesforge_lite.partitions.point_estimate import by_falling_size


class Votes(NamedTuple):
    """`labels` is `(votes, units)`, for some of a fit's units. A vote's stray is `STRAY`."""

    units: np.ndarray
    labels: np.ndarray

    @property
    def agreement(self) -> float:
        """The mean adjusted Rand index between two votes."""
        pairs = combinations(self.labels, 2)
        return max(float(np.mean([adjusted_rand(*pair) for pair in pairs])), 0.0)

    def stabilities(self, labels: np.ndarray) -> np.ndarray:
        """For each cluster of these labels of all the units, its mean Jaccard index over the votes.

        Its match in a vote is the most similar group, or all those that lie mostly in it.
        """
        count, own, total = labels.max() + 1, labels[self.units], 0.0
        sizes = np.maximum(np.bincount(own, minlength=count), 1)
        for vote in self.labels.astype(int):
            cells = np.bincount((vote + 1) * count + own, minlength=(vote.max() + 2) * count)
            shared = cells.reshape(-1, count)[1:]  # without its strays
            pooled = np.eye(count)[shared.argmax(axis=1)].T @ shared
            groups = np.vstack([shared, pooled])
            total += np.max(groups / (groups.sum(axis=1, keepdims=True) + sizes - groups), axis=0)
        return np.divide(total, len(self.labels))


def consensus(votes: np.ndarray) -> np.ndarray:
    """Labels by falling size for `(votes, rows)`, by average linkage on how often rows are parted.

    A group must have a few rows, and a small one must come back. Other rows go with the cluster
    that they share most often, or are `STRAY` if there is none.
    """
    memberships = np.hstack([np.c_[vote] == np.arange(vote.max() + 1) for vote in votes])
    memberships = memberships.astype(np.float32)
    parted = squareform(len(votes) - memberships @ memberships.T, checks=False)
    tree = hierarchy.linkage(parted, "average")
    labels = by_falling_size(hierarchy.fcluster(tree, MAJORITY * len(votes), "distance"))
    sizes, n_rows = np.bincount(labels), len(labels)
    is_kept = sizes >= fewest_members(n_rows)
    stabilities = Votes(np.arange(n_rows), votes).stabilities(labels)
    is_kept &= (sizes >= least_size(n_rows, sizes @ sizes)) | (stabilities >= MAJORITY)
    is_kept[0] = True
    kept = np.flatnonzero(is_kept)
    shared = memberships @ (memberships.T @ ((np.c_[labels] == kept) / sizes[kept]))
    nearest = np.where(shared.any(axis=1), shared.argmax(axis=1), STRAY)
    return np.where(is_kept[labels], np.searchsorted(kept, labels), nearest)
