"""Groups of rows as the moves on whole clusters see them, and how those moves choose among them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from bayesforge_lite.imifa.proposals.spectrum import Summary


@dataclass(frozen=True, eq=False)
class Group:
    """Some rows, in order. Groups whose `supercluster` is equal share their loadings."""

    rows: np.ndarray
    summary: Summary
    supercluster: object


def without(groups: list[Group], *some: Group) -> list[Group]:
    return [group for group in groups if group not in some]


def by_supercluster(groups: list[Group]) -> list[list[Group]]:
    superclusters: dict[object, list[Group]] = {}
    for group in groups:
        superclusters.setdefault(group.supercluster, []).append(group)
    return [*superclusters.values()]


def log_superclusters_prior(groups: list[Group], sharing_alpha: float) -> float:
    """The Chinese restaurant process over the clusters."""
    sizes = [len(sharers) for sharers in by_supercluster(groups)]
    total = sum(math.lgamma(n) - (n - 1) * math.log(sharing_alpha) for n in sizes if n > 1)
    return total - sum(math.log1p(earlier / sharing_alpha) for earlier in range(len(groups)))


def split_chances(groups: list[Group]) -> np.ndarray:
    weights = np.sqrt([len(group.rows) - 1 for group in groups])
    return weights / weights.sum()


def pair_chances(groups: list[Group]) -> np.ndarray:
    """Of each ordered pair. A partner's chance falls with its rank by distance."""
    averages = [group.summary.average for group in groups]
    ranks = (cdist(averages, averages) - np.eye(len(groups))).argsort().argsort()
    weights = np.r_[0, np.arange(1, len(groups)) ** -1.5][ranks]
    return (weights + weights.T) / (2 * weights.sum())


def draw_pair(groups: list[Group], rng: Generator) -> tuple[Group, Group, float]:
    """Two groups, and the log chance of them in either order."""
    chances = pair_chances(groups)
    first, second = divmod(rng.choice(chances.size, p=chances.ravel()), len(groups))
    return groups[first], groups[second], math.log(2 * chances[first, second])
