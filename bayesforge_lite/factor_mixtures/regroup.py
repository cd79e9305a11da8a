"""Metropolis-Hastings moves on whole clusters: split, merge, both at once, and change of kind.

Each move first proposes new groups of rows. Their parameters, the number of factors included, are
then drawn from an approximate posterior fitted to those rows alone. The ratio compares importance
weights: those of the new draws with those that the old parameters would have had.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factor_mixtures import groups as choose
from bayesforge_lite.factor_mixtures.analyser import Analyser, draw_mean
from bayesforge_lite.factor_mixtures.approximation import (
    Approximation,
    approximate,
    first_guess,
    weigh,
)
from bayesforge_lite.factor_mixtures.base import Base
from bayesforge_lite.factor_mixtures.gibbs import Model, pack
from bayesforge_lite.factor_mixtures.groups import Group, by_kind, without
from bayesforge_lite.factor_mixtures.hyperparameters import draw_rungs, rung_log_weights
from bayesforge_lite.factor_mixtures.labels import Data
from bayesforge_lite.factor_mixtures.launch import Allocation, Rows, first_cut, launch
from bayesforge_lite.factor_mixtures.mean_scales import Averages, log_rung_weight, propose_rungs
from bayesforge_lite.factor_mixtures.parameters import gather
from bayesforge_lite.factor_mixtures.spectrum import Summary, pool, summarise
from bayesforge_lite.mixtures.partition_priors import log_partition_probability

_SCORING_STEPS = 10
# Some first cuts are proposed as they are: a side may have too few rows to be fitted.
_UNREFINED_SHARE = 0.25
_NONE = Analyser(np.empty(0), np.empty(0), np.empty((0, 0)))


class _Fitted(NamedTuple):
    summary: Summary
    approximation: Approximation


class Regrouping:
    """The clusters between two Gibbs scans. Each move returns whether it was accepted.

    With `searching`, old clusters are weighed by fresh draws, as new ones are, and merges are
    launched from the present split. That finds good modes sooner, but is for the warm-up only.
    """

    def __init__(
        self, data: Data, priors: tuple[Model, Base, float], rng: Generator, searching: bool
    ) -> None:
        self._data, self._rng, self._searching = data, rng, searching
        self._model, self._base, self._alpha = priors
        self._tries = 4 if len(data.cells) <= 100 else 2
        self._groups: list[Group] = []
        self._analysers: dict[Group, Analyser] = {}
        self._fits: dict[frozenset[Group], _Fitted] = {}

    def load(self, labels: np.ndarray, clusters: list[Analyser], kinds: np.ndarray) -> None:
        order, ends = np.argsort(labels, kind="stable"), np.bincount(labels).cumsum().tolist()
        tokens = [object() for _ in clusters]
        for start, end, kind in zip([0, *ends], ends, kinds, strict=False):
            self._groups.append(self._group(order[start:end], tokens[kind]))
        self._analysers = dict(zip(self._groups, clusters, strict=True))

    def unload(self, labels: np.ndarray) -> tuple[list[Analyser], np.ndarray]:
        """Fill in `labels`, and return the clusters and their kinds."""
        firsts: dict[object, int] = {}
        for number, group in enumerate(self._groups):
            labels[group.rows] = number
            firsts.setdefault(group.kind, number)
        kinds = np.array([firsts[group.kind] for group in self._groups])
        return [self._analysers[group] for group in self._groups], kinds

    def any(self) -> bool:
        choice = self._rng.random()
        if choice < 0.05 or self._model.partition.max_clusters == 1:
            return self.redraw()
        if choice < 0.15:
            return self.change_kind()
        return self.merge_and_split() if choice < 0.4 else self.split_or_merge()

    def redraw(self) -> bool:
        """New parameters for the clusters of one kind."""
        kind = self._groups[self._rng.integers(len(self._groups))].kind
        return self._replace(self._groups, 0.0, also=kind)

    def change_kind(self) -> bool:
        """One cluster takes up the noise and loadings of a neighbour, or parts from its kin."""
        if len(self._groups) < 2 or self._model.apartness == math.inf:
            return False
        mover, partner = choose.draw_pair(self._groups, self._rng)
        others = without(self._groups, mover)
        chances = choose.kind_chances(others, partner, self._model.apartness)
        kind = choose.draw_kind(chances, self._rng)
        if kind is mover.kind or not (kind in chances or mover.kind in chances):
            return False
        log_ratio = choose.log_kind_chance(chances, mover.kind)
        log_ratio -= choose.log_kind_chance(chances, kind)
        return self._replace([*others, replace(mover, kind=kind)], log_ratio)

    def split_or_merge(self) -> bool:
        if self._rng.random() < 0.5:
            if len(self._groups) >= min(self._model.partition.max_clusters, len(self._data.seen)):
                return False
            whole = choose.draw_to_split(self._groups, self._rng)
            after, log_ratio = self._split(self._groups, whole)
            log_ratio -= choose.log_split_chance(self._groups, whole)
            return bool(after) and self._replace(after, log_ratio)
        if len(self._groups) < 2:
            return False
        after, log_ratio, log_reversal = self._merge()
        log_ratio += choose.log_split_chance(after, after[-1])
        return self._replace(after, log_ratio, log_reversal)

    def merge_and_split(self) -> bool:
        """Merge two clusters, then split that one or another. The number of clusters stays."""
        if len(self._groups) < 2:
            return False
        between, log_ratio, log_reversal = self._merge()
        merged = between[-1]
        target = merged if self._rng.random() < 0.6 else choose.draw_to_split(between, self._rng)
        after, log_split = self._split(between, target)
        log_ratio += log_split + math.log(choose.split_weight(merged) / choose.split_weight(target))
        return bool(after) and self._replace(after, log_ratio, log_reversal)

    def _split(self, groups: list[Group], whole: Group) -> tuple[list[Group], float]:
        """The groups after a split, or none if it fails, and its log proposal ratio."""
        chances = choose.kind_chances(groups, whole, self._model.apartness)
        kind = choose.draw_kind(chances, self._rng)
        allocation = self._launch(whole, kind is whole.kind)
        side = allocation.draw(self._rng) ^ (self._rng.random() < 0.5)
        if side.all() or not side.any():
            return [], 0.0
        parts = self._group(whole.rows[side], whole.kind), self._group(whole.rows[~side], kind)
        after = [*without(groups, whole), *parts]
        log_ratio = choose.log_pair_chance(after, *parts) - choose.log_kind_chance(chances, kind)
        return after, log_ratio - allocation.log_probability(side)

    def _merge(self) -> tuple[list[Group], float, Callable[[], float]]:
        """The groups with a merged one last, the log proposal ratio, and its `log_reversal`."""
        keeper, mover = choose.draw_pair(self._groups, self._rng)
        whole = self._group(np.sort(np.concatenate([keeper.rows, mover.rows])), keeper.kind)
        after = [*without(self._groups, keeper, mover), whole]
        chances = choose.kind_chances(after, whole, self._model.apartness)
        log_ratio = choose.log_kind_chance(chances, mover.kind)
        log_ratio -= choose.log_pair_chance(self._groups, keeper, mover)

        def log_reversal() -> float:
            side = whole.side_of(keeper)
            start = side if self._searching else None
            return self._launch(whole, mover.kind is keeper.kind, start).log_probability(side)

        return after, log_ratio, log_reversal

    def _replace(
        self,
        after: list[Group],
        log_ratio: float,
        log_reversal: Callable[[], float] | None = None,
        also: object = None,
    ) -> bool:
        """Draw parameters for each kind that changes, and for `also`, and accept or reject.

        `log_reversal` is a further term of the ratio. It is costly and never positive, so it is
        left uncomputed where the move fails without it.
        """
        base, ladder, rng, width = self._base, self._model.ladder, self._rng, len(self._data.cells)
        changed = {group.kind for group in set(after) ^ set(self._groups)} | {also}
        old = [group for group in self._groups if group.kind in changed]
        log_ratio += self._log_prior(after) - self._log_prior(self._groups)
        drawn: dict[Group, Analyser] = {}
        for kin in by_kind([group for group in after if group.kind in changed]).values():
            analyser, log_weight = self._weigh(kin, _NONE)
            drawn |= {group: analyser._replace(mean=np.empty(width)) for group in kin}
            log_ratio += log_weight
        for kin in by_kind(old).values():
            log_ratio -= self._weigh(kin, _NONE if self._searching else self._analysers[kin[0]])[1]

        kept = [self._analysers[group].mean for group in after if group not in drawn]
        means, variances = np.reshape(kept, (-1, width)), np.empty(width)
        others = rung_log_weights(ladder, means, np.zeros(means.shape))
        moved = _averages({group: self._analysers[group] for group in old})
        table = propose_rungs(others, ladder, moved)
        log_ratio -= log_rung_weight(others, table, ladder, moved, base.mean_variance)
        moved = _averages(drawn)
        table = propose_rungs(others, ladder, moved)
        draw_rungs(ladder, table.copy(), variances, rng)
        log_ratio += log_rung_weight(others, table, ladder, moved, variances)

        log_ratio += rng.standard_exponential()
        if not 0 < log_ratio < math.inf or (log_reversal and not log_ratio + log_reversal() > 0):
            return False
        base.mean_variance[:] = variances
        for group, analyser in drawn.items():
            draw_mean(analyser, group.summary.average, group.summary.mass, variances, rng)
        self._groups = after
        self._analysers |= drawn
        return True

    def _weigh(self, kin: list[Group], given: Analyser) -> tuple[Analyser, float]:
        summary, approximation = self._fit(kin)
        return weigh(summary, self._base, approximation, given, self._tries, self._rng)

    def _fit(self, kin: list[Group]) -> _Fitted:
        key = frozenset(kin)
        if key not in self._fits:
            summary = pool([group.summary for group in kin])
            start = first_guess(summary, self._base)
            self._fits[key] = _Fitted(
                summary, approximate(summary, self._base, *start, _SCORING_STEPS)
            )
        return self._fits[key]

    def _launch(self, whole: Group, tied: bool, side: np.ndarray | None = None) -> Allocation:
        rows = Rows(gather(self._data.cells, whole.rows), self._data.weights[whole.rows])
        if side is None:
            fit = self._fit([whole]).approximation
            side = first_cut(rows.cells, fit, whole.summary.average, self._rng)
            if self._rng.random() < _UNREFINED_SHARE:
                return Allocation.near(side)
        return launch(rows, side, self._base, tied, self._rng)

    def _log_prior(self, groups: list[Group]) -> float:
        sizes = np.array([len(group.rows) for group in groups])
        of_rows = log_partition_probability(self._model.partition, self._alpha, sizes)
        return of_rows + choose.log_kinds_prior(groups, self._model.apartness)

    def _group(self, rows: np.ndarray, kind: object) -> Group:
        return Group(rows, summarise(self._data.cells, self._data.weights, rows), kind)


def _averages(analysers: dict[Group, Analyser]) -> Averages:
    clusters = [each._replace(mean=group.summary.average) for group, each in analysers.items()]
    return Averages(pack(clusters), np.array([group.summary.mass for group in analysers]))
