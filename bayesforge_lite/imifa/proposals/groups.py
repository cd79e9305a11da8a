"""Groups of rows as the moves on whole clusters see them, and how those moves choose among them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.proposals.spectrum import Summary
from bayesforge_lite.imifa.tuning import NEW_SUPERCLUSTER, OTHER_SUPERCLUSTER, SAME_SUPERCLUSTER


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


def supercluster_chances(
    others: list[Group], partner: Group, sharing_alpha: float
) -> dict[object, float]:
    """The chance of each supercluster for a group split off from `partner`. `None` is a new one."""
    if sharing_alpha == math.inf:
        return {None: 1.0}
    own = partner.supercluster
    foreign = [
        each[0].supercluster for each in by_supercluster(others) if each[0].supercluster != own
    ]
    chances = {supercluster: OTHER_SUPERCLUSTER / len(foreign) for supercluster in foreign}
    fresh = NEW_SUPERCLUSTER + OTHER_SUPERCLUSTER * (not foreign)
    return chances | {own: SAME_SUPERCLUSTER, None: fresh}


def draw_supercluster(chances: dict[object, float], rng: Generator) -> object:
    supercluster = list(chances)[draw_by(np.array(list(chances.values())), rng)]
    return object() if supercluster is None else supercluster


def log_chance(chances: dict[object, float], supercluster: object) -> float:
    return math.log(chances.get(supercluster, chances[None]))


def split_weight(group: Group) -> float:
    return math.sqrt(len(group.rows) - 1)


def draw_to_split(groups: list[Group], rng: Generator) -> Group:
    return groups[draw_by(np.array([split_weight(group) for group in groups]), rng)]


def log_split_chance(groups: list[Group], chosen: Group) -> float:
    return math.log(split_weight(chosen) / sum(map(split_weight, groups)))


def draw_pair(groups: list[Group], rng: Generator) -> tuple[Group, Group]:
    """Two groups, likely to be neighbours, in random order."""
    first = groups[rng.integers(len(groups))]
    second = groups[draw_by(_partner_weights(groups, first), rng)]
    return (first, second) if rng.random() < 0.5 else (second, first)


def log_pair_chance(groups: list[Group], first: Group, second: Group) -> float:
    """Of the two in either order."""
    chance = _partner_weights(groups, first)[groups.index(second)]
    chance += _partner_weights(groups, second)[groups.index(first)]
    return math.log(chance / len(groups))


def draw_by(weights: np.ndarray, rng: Generator) -> int:
    totals = weights.cumsum()
    return int(totals.searchsorted(rng.random() * totals[-1], side="right"))


def _partner_weights(groups: list[Group], first: Group) -> np.ndarray:
    """The chance of each group as a partner for `first`. It falls with its rank by distance."""
    gaps = np.array([group.summary.average for group in groups]) - first.summary.average
    distances, own = np.square(gaps).sum(axis=1), groups.index(first)
    distances[own] = math.inf
    weights = (1.0 + np.sort(distances).searchsorted(distances)) ** -1.5
    weights[own] = 0
    return weights / weights.sum()
