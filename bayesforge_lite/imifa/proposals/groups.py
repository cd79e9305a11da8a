"""Groups of rows as the moves on whole clusters see them, and how those moves choose among them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.proposals.spectrum import Summary

# Where the second part of a split goes: the first part's kind, a new one, or any other.
_SAME_KIND, _NEW_KIND, _OTHER_KIND = 0.4, 0.5, 0.1


@dataclass(frozen=True, eq=False)
class Group:
    """Some rows, in order. Groups whose `kind` is one object share their loadings."""

    rows: np.ndarray
    summary: Summary
    kind: object

    def side_of(self, part: "Group") -> np.ndarray:
        """Which of these rows are in `part`."""
        side = np.zeros(len(self.rows), bool)
        side[self.rows.searchsorted(part.rows)] = True
        return side


def without(groups: list[Group], *some: Group) -> list[Group]:
    return [group for group in groups if group not in some]


def by_kind(groups: list[Group]) -> dict[object, list[Group]]:
    kinds: dict[object, list[Group]] = {}
    for group in groups:
        kinds.setdefault(group.kind, []).append(group)
    return kinds


def log_kinds_prior(groups: list[Group], apartness: float) -> float:
    """The Chinese restaurant process over the clusters."""
    sizes = [len(kin) for kin in by_kind(groups).values()]
    total = sum(math.lgamma(size) - (size - 1) * math.log(apartness) for size in sizes if size > 1)
    return total - sum(math.log1p(earlier / apartness) for earlier in range(len(groups)))


def kind_chances(others: list[Group], partner: Group, apartness: float) -> dict[object, float]:
    """The chance of each kind for a group split off from `partner`. `None` is a new kind."""
    if apartness == math.inf:
        return {None: 1.0}
    foreign = [kind for kind in by_kind(others) if kind is not partner.kind]
    chances = {kind: _OTHER_KIND / len(foreign) for kind in foreign}
    return chances | {partner.kind: _SAME_KIND, None: _NEW_KIND + _OTHER_KIND * (not foreign)}


def draw_kind(chances: dict[object, float], rng: Generator) -> object:
    kind = list(chances)[draw_by(np.array(list(chances.values())), rng)]
    return object() if kind is None else kind


def log_kind_chance(chances: dict[object, float], kind: object) -> float:
    return math.log(chances.get(kind, chances[None]))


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
