"""Metropolis-Hastings moves on whole clusters: split, merge, both at once, and change of kind.

Each move first proposes new groups of rows. Their parameters, the number of factors included, are
then drawn from an approximate posterior fitted to those rows alone. The ratio compares importance
weights: those of the new draws with those that the old parameters would have had. Some moves hold
what a kind's clusters share, and draw only the rest.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import gather
from bayesforge_lite.imifa.analyser import Analyser, blur_distance, draw_mean, measure
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.moves.hyperparameters import draw_rungs, rung_log_weights
from bayesforge_lite.imifa.moves.labels import Data
from bayesforge_lite.imifa.moves.sweep import Model, pack
from bayesforge_lite.imifa.proposals import groups as choose
from bayesforge_lite.imifa.proposals.approximation import log_scatter_likelihood
from bayesforge_lite.imifa.proposals.groups import Group, by_kind, without
from bayesforge_lite.imifa.proposals.held_loadings import weigh_noise
from bayesforge_lite.imifa.proposals.launch import Allocation, Rows, first_cut, launch
from bayesforge_lite.imifa.proposals.mean_scales import Averages, log_rung_weight, propose_rungs
from bayesforge_lite.imifa.proposals.spectrum import summarise
from bayesforge_lite.imifa.proposals.supercluster import NONE, KindProposal
from bayesforge_lite.partitions.priors import log_partition_probability

# Some first cuts are proposed as they are: a side may have too few rows to be fitted.
_UNREFINED_SHARE = 0.25
_HOLDING_SHARE = 0.6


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
        self._proposals: dict[tuple[Group, ...], KindProposal] = {}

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
        """One cluster takes up the loadings of a neighbour, or parts from its kin."""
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

    def log_occam_factor(self) -> float:
        """An estimate of the change in the rows' log density if parameters are integrated out."""
        base, ladder, drawn = self._base, self._model.ladder, dict[Group, Analyser]()
        total = choose.log_kinds_prior(self._groups, self._model.apartness)
        for kin in by_kind(self._groups).values():
            analysers, log_weight = self._weigh(kin, None, [])
            drawn |= zip(kin, analysers, strict=True)
            total += log_weight
        none, moved = np.empty((0, len(base.blur))), _averages(drawn)
        others = rung_log_weights(ladder, none, none)
        table = propose_rungs(others, ladder, moved)
        total += log_rung_weight(others, table, ladder, moved, base.mean_variance)
        for group, cluster in self._analysers.items():
            distances, volume = measure(cluster, gather(self._data.cells, group.rows))
            distances += blur_distance(cluster.noise, base.blur)
            total += (volume + distances * self._data.weights[group.rows]).sum() / 2
        return total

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
        old, drawn, log_weights = self._draw_parameters(after, also)
        log_ratio += log_weights + self._log_prior(after) - self._log_prior(self._groups)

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

    def _draw_parameters(
        self, after: list[Group], also: object
    ) -> tuple[list[Group], dict[Group, Analyser], float]:
        """The groups that lose their parameters, the new ones, and the log ratio of their weights.

        In some moves the untouched clusters stay, and so does what they share with their kin.
        """
        touched, held = set(after) ^ set(self._groups), {}
        if also is None and self._rng.random() < _HOLDING_SHARE:
            held = {group.kind: self._analysers[group] for group in after if group not in touched}
        redrawn = {group.kind for group in touched} - set(held) | {also}
        old, new = (
            [group for group in groups if group in touched or group.kind in redrawn]
            for groups in (self._groups, after)
        )
        drawn, log_ratio = dict[Group, Analyser](), 0.0
        for kind, kin in by_kind(new).items():
            analysers, log_weight = self._weigh(kin, held.get(kind), [])
            drawn |= zip(kin, analysers, strict=True)
            log_ratio += log_weight
        for kind, kin in by_kind(old).items():
            given = [] if self._searching else [self._analysers[group] for group in kin]
            log_ratio -= self._weigh(kin, held.get(kind), given)[1]
        return old, drawn, log_ratio

    def _weigh(
        self, kin: list[Group], held: Analyser | None, given: list[Analyser]
    ) -> tuple[list[Analyser], float]:
        base, summaries = self._base, [group.summary for group in kin]
        if held is None:
            return self._proposal(kin).weigh(given, self._tries, self._rng)
        if self._model.shares_noise:
            log_weight = sum(log_scatter_likelihood(held, each, base.blur) for each in summaries)
            return [held._replace(mean=held.mean.copy()) for _ in kin], log_weight
        weighed = [
            weigh_noise(summary, base, held.loadings, cluster.noise, self._rng)
            for summary, cluster in zip(summaries, given or [NONE] * len(kin), strict=True)
        ]
        return [cluster for cluster, _ in weighed], sum(weight for _, weight in weighed)

    def _proposal(self, kin: list[Group]) -> KindProposal:
        key = tuple(kin)
        if key not in self._proposals:
            self._proposals[key] = KindProposal(
                [group.summary for group in kin], self._base, self._model.shares_noise
            )
        return self._proposals[key]

    def _launch(self, whole: Group, tied: bool, side: np.ndarray | None = None) -> Allocation:
        rows = Rows(gather(self._data.cells, whole.rows), self._data.weights[whole.rows])
        if side is None:
            fit = self._proposal([whole]).fit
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
