"""Metropolis-Hastings moves on whole clusters: split, merge, both at once, and redraw.

Each move first proposes new groups of rows. Their parameters, the number of factors included, are
then drawn from an approximate posterior fitted to those rows alone. The ratio compares importance
weights: those of the new draws with those that the old parameters would have had.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factor_mixtures.analyser import Analyser, draw_mean
from bayesforge_lite.factor_mixtures.approximation import (
    Approximation,
    approximate,
    first_guess,
    weigh,
)
from bayesforge_lite.factor_mixtures.base import Base
from bayesforge_lite.factor_mixtures.gibbs import Model, pack
from bayesforge_lite.factor_mixtures.hyperparameters import draw_rungs, rung_log_weights
from bayesforge_lite.factor_mixtures.launch import Allocation, first_cut, launch
from bayesforge_lite.factor_mixtures.mean_scales import Averages, log_rung_weight, propose_rungs
from bayesforge_lite.factor_mixtures.parameters import gather
from bayesforge_lite.factor_mixtures.spectrum import summarise
from bayesforge_lite.mixtures.partition_priors import log_partition_probability

TRIES = 4
_SCORING_STEPS = 10
_NONE = Analyser(np.empty(0), np.empty(0), np.empty((0, 0)))


class Group:
    """Some rows in order, their parameters if they are a cluster, and what is fitted to them."""

    def __init__(self, rows: np.ndarray, cells: np.ndarray, base: Base) -> None:
        self.rows, self.block, self._base = rows, gather(cells, rows), base
        self.summary = summarise(self.block)
        self.analyser = _NONE

    @cached_property
    def fit(self) -> Approximation:
        start = first_guess(self.summary, self._base)
        return approximate(self.summary, self._base, *start, _SCORING_STEPS)


class Regrouping:
    """The clusters between two Gibbs scans. Each move returns whether it was accepted.

    With `searching`, old clusters are weighed by fresh draws, as new ones are, and merges are
    launched from the present split. That finds good modes sooner, but is for the warm-up only.
    """

    def __init__(
        self,
        cells: np.ndarray,
        labels: np.ndarray,
        clusters: list[Analyser],
        priors: tuple[Model, Base, float],
        rng: Generator,
        searching: bool = False,
    ) -> None:
        self._cells, self._rng, self._searching = cells, rng, searching
        self._model, self._base, self._alpha = priors
        members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
        self.groups = [self._group(rows) for rows in members]
        for group, cluster in zip(self.groups, clusters, strict=True):
            group.analyser = cluster

    def result(self, labels: np.ndarray) -> list[Analyser]:
        """Fill in `labels`, and return the clusters."""
        for number, group in enumerate(self.groups):
            labels[group.rows] = number
        return [group.analyser for group in self.groups]

    def split_or_merge(self) -> bool:
        return self._split() if self._rng.random() < 0.5 else self._merge()

    def redraw(self) -> bool:
        """New parameters for one cluster."""
        old = self.groups[self._rng.integers(len(self.groups))]
        new = self._group(old.rows)
        new.fit = old.fit
        return self._replace([old], [new], 0.0)

    def merge_and_split(self) -> bool:
        """Merge two clusters, then split that one or another. The number of clusters stays."""
        if len(self.groups) < 2:
            return False
        pair = self._draw_pair()
        merged = self._union(pair)
        between = [*self._without(pair), merged]
        target = merged if self._rng.random() < 0.5 else self._draw_to_split(between)
        allocation = self._launch(target)
        side = allocation.draw(self._rng)
        if side.all() or not side.any():
            return False
        parts = [self._group(target.rows[side]), self._group(target.rows[~side])]
        after = [group for group in between if group is not target] + parts
        log_ratio = _log_pair_chance(after, parts) - _log_pair_chance(self.groups, pair)
        log_ratio += math.log(_split_weight(merged) / _split_weight(target))
        log_ratio -= allocation.log_probability(side)
        if target is not merged:
            old, new = [*pair, target], [merged, *parts]
            return self._replace(old, new, log_ratio, lambda: self._log_reversal(merged, pair))
        if self._searching:
            return self._replace(pair, parts, log_ratio, lambda: self._log_reversal(merged, pair))
        log_ratio += allocation.log_probability(_side_of(merged, pair[0]))
        return self._replace(pair, parts, log_ratio)

    def _split(self) -> bool:
        if len(self.groups) >= min(self._model.partition.max_clusters, self._cells.shape[1]):
            return False
        whole = self._draw_to_split(self.groups)
        allocation = self._launch(whole)
        side = allocation.draw(self._rng)
        if side.all() or not side.any():
            return False
        parts = [self._group(whole.rows[side]), self._group(whole.rows[~side])]
        log_ratio = _log_pair_chance(self._without([whole]) + parts, parts)
        log_ratio -= _log_split_chance(self.groups, whole) + allocation.log_probability(side)
        return self._replace([whole], parts, log_ratio)

    def _merge(self) -> bool:
        if len(self.groups) < 2:
            return False
        pair = self._draw_pair()
        whole = self._union(pair)
        log_ratio = _log_split_chance([*self._without(pair), whole], whole)
        log_ratio -= _log_pair_chance(self.groups, pair)
        return self._replace(pair, [whole], log_ratio, lambda: self._log_reversal(whole, pair))

    def _replace(
        self,
        old: list[Group],
        new: list[Group],
        log_ratio: float,
        log_reversal: Callable[[], float] | None = None,
    ) -> bool:
        """Draw the new groups' parameters, and accept or reject.

        `log_reversal` is a further term of the ratio. It is costly and never positive, so it is
        left uncomputed where the move fails without it.
        """
        base, ladder, rng, kept = self._base, self._model.ladder, self._rng, self._without(old)
        log_ratio += self._log_partition_prior(kept + new) - self._log_partition_prior(self.groups)
        for group in new:
            group.analyser, log_weight = weigh(group.summary, base, group.fit, _NONE, TRIES, rng)
            log_ratio += log_weight
        for group in old:
            given = _NONE if self._searching else group.analyser
            log_ratio -= weigh(group.summary, base, group.fit, given, TRIES, rng)[1]

        means = np.array([group.analyser.mean for group in kept]).reshape(-1, len(self._cells))
        others = rung_log_weights(ladder, means, np.zeros(means.shape))
        before, after, variances = _averages(old), _averages(new), np.empty(len(self._cells))
        table = propose_rungs(others, ladder, before)
        log_ratio -= log_rung_weight(others, table, ladder, before, base.mean_variance)
        table = propose_rungs(others, ladder, after)
        draw_rungs(ladder, table.copy(), variances, rng)
        log_ratio += log_rung_weight(others, table, ladder, after, variances)

        log_ratio += rng.standard_exponential()
        if not log_ratio > 0 or (log_reversal and not log_ratio + log_reversal() > 0):
            return False
        base.mean_variance[:] = variances
        for group in new:
            draw_mean(group.analyser, group.summary.average, len(group.rows), variances, rng)
        self.groups = kept + new
        return True

    def _launch(self, whole: Group) -> Allocation:
        side = first_cut(whole.block, whole.fit, whole.summary.average, self._rng)
        return launch(whole.block, side, self._base, self._rng)

    def _log_reversal(self, whole: Group, pair: list[Group]) -> float:
        """The log probability that a split of `whole` gives `pair`."""
        side = _side_of(whole, pair[0])
        if self._searching:
            return launch(whole.block, side, self._base, self._rng).log_probability(side)
        return self._launch(whole).log_probability(side)

    def _draw_pair(self) -> list[Group]:
        first = self.groups[self._rng.integers(len(self.groups))]
        return [first, self.groups[_draw_by(_partner_weights(self.groups, first), self._rng)]]

    def _draw_to_split(self, groups: list[Group]) -> Group:
        return groups[_draw_by(np.array([_split_weight(group) for group in groups]), self._rng)]

    def _log_partition_prior(self, groups: list[Group]) -> float:
        sizes = np.array([len(group.rows) for group in groups])
        return log_partition_probability(self._model.partition, self._alpha, sizes)

    def _group(self, rows: np.ndarray) -> Group:
        return Group(rows, self._cells, self._base)

    def _union(self, pair: list[Group]) -> Group:
        return self._group(np.sort(np.concatenate([group.rows for group in pair])))

    def _without(self, some: list[Group]) -> list[Group]:
        return [group for group in self.groups if group not in some]


def _averages(groups: list[Group]) -> Averages:
    clusters = [group.analyser._replace(mean=group.summary.average) for group in groups]
    return Averages(pack(clusters), np.array([len(group.rows) for group in groups]))


def _side_of(whole: Group, part: Group) -> np.ndarray:
    side = np.zeros(len(whole.rows), bool)
    side[whole.rows.searchsorted(part.rows)] = True
    return side


def _split_weight(group: Group) -> float:
    return math.sqrt(len(group.rows) - 1)


def _log_split_chance(groups: list[Group], chosen: Group) -> float:
    return math.log(_split_weight(chosen) / sum(map(_split_weight, groups)))


def _partner_weights(groups: list[Group], first: Group) -> np.ndarray:
    """The chance of each group as a partner for `first`. It falls with its rank by distance."""
    gaps = np.array([group.summary.average for group in groups]) - first.summary.average
    distances = np.vecdot(gaps, gaps)
    distances[groups.index(first)] = math.inf
    weights = (1.0 + np.sort(distances).searchsorted(distances)) ** -1.5
    weights[groups.index(first)] = 0
    return weights / weights.sum()


def _log_pair_chance(groups: list[Group], pair: list[Group]) -> float:
    either_way = (_partner_weights(groups, a)[groups.index(b)] for a, b in (pair, pair[::-1]))
    return math.log(sum(either_way) / len(groups))


def _draw_by(weights: np.ndarray, rng: Generator) -> int:
    totals = weights.cumsum()
    return totals.searchsorted(rng.random() * totals[-1], side="right")
