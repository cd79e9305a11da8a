"""Metropolis-Hastings moves on whole clusters: split, merge, both, and change of supercluster.

Each move first proposes new groups of rows. Their parameters, the number of factors included, are
then drawn from an approximate posterior fitted to those rows alone. The ratio compares importance
weights: those of the new draws with those that the old parameters would have had. Some moves hold
what a supercluster's clusters share, and draw only the rest.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import gather
from bayesforge_lite.imifa.analyser import Analyser, draw_mean, measure, rounding_distance
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.moves.hyperparameters import draw_nodes, node_log_weights
from bayesforge_lite.imifa.moves.labels import Data
from bayesforge_lite.imifa.moves.sweep import MOVES, FixedPriors, pack
from bayesforge_lite.imifa.proposals import groups as choose
from bayesforge_lite.imifa.proposals.approximation import log_scatter_likelihood
from bayesforge_lite.imifa.proposals.groups import Group, by_supercluster, without
from bayesforge_lite.imifa.proposals.held_loadings import weigh_noise
from bayesforge_lite.imifa.proposals.launch import Allocation, WeightedRows, first_cut, launch
from bayesforge_lite.imifa.proposals.mean_scales import Averages, log_node_weight, propose_nodes
from bayesforge_lite.imifa.proposals.spectrum import summarise
from bayesforge_lite.imifa.proposals.supercluster import NONE, SuperclusterProposal
from bayesforge_lite.imifa.tuning import HOLDING_SHARE, UNREFINED_SHARE
from bayesforge_lite.partitions.priors import log_partition_probability
from bayesforge_lite.run.acceptance import new_tally, tallied


class ClusterMoves:
    """The clusters between two Gibbs scans. Each move returns whether it was accepted.

    With `searching`, old clusters are weighed by fresh draws, as new ones are, and merges are
    launched from the present split. That finds good modes sooner, but is for the warm-up only.
    """

    def __init__(
        self, data: Data, priors: tuple[FixedPriors, Base, float], rng: Generator, searching: bool
    ) -> None:
        self._data, self._rng, self._searching = data, rng, searching
        self._model, self._base, self._alpha = priors
        self._tries = 4 if len(data.cells) <= 100 else 2
        self.tally = new_tally(MOVES)
        self._groups: list[Group] = []
        self._analysers: dict[Group, Analyser] = {}
        self._proposals: dict[tuple[Group, ...], SuperclusterProposal] = {}

    def load(self, labels: np.ndarray, clusters: list[Analyser], superclusters: np.ndarray) -> None:
        order, ends = (
            np.argsort(labels, kind="stable"),
            np.bincount(labels).cumsum().tolist(),
        )
        tokens = [object() for _ in clusters]
        for start, end, supercluster in zip([0, *ends], ends, superclusters, strict=False):
            self._groups.append(self._group(order[start:end], tokens[supercluster]))
        self._analysers = dict(zip(self._groups, clusters, strict=True))

    def unload(self, labels: np.ndarray) -> tuple[list[Analyser], np.ndarray]:
        """Fill in `labels`, and return the clusters and their superclusters."""
        firsts: dict[object, int] = {}
        for number, group in enumerate(self._groups):
            labels[group.rows] = number
            firsts.setdefault(group.supercluster, number)
        superclusters = np.array([firsts[group.supercluster] for group in self._groups])
        return [self._analysers[group] for group in self._groups], superclusters

    def any(self) -> bool:
        choice = self._rng.random()
        if choice < 0.05 or self._model.partition.max_clusters == 1:
            return self.redraw()
        if choice < 0.15:
            return self.change_supercluster()
        return self.merge_and_split() if choice < 0.4 else self.split_or_merge()

    def redraw(self) -> bool:
        """New parameters for the clusters of one supercluster."""
        supercluster = self._groups[self._rng.integers(len(self._groups))].supercluster
        return self._tallied("redraw", self._replace(self._groups, 0.0, also=supercluster))

    def change_supercluster(self) -> bool:
        """One cluster takes up the loadings of a neighbour, or leaves its supercluster."""
        if len(self._groups) < 2 or self._model.sharing_alpha == math.inf:
            return False
        mover, partner = choose.draw_pair(self._groups, self._rng)
        others = without(self._groups, mover)
        chances = choose.supercluster_chances(others, partner, self._model.sharing_alpha)
        supercluster = choose.draw_supercluster(chances, self._rng)
        if supercluster is mover.supercluster or not (
            supercluster in chances or mover.supercluster in chances
        ):
            return False
        log_ratio = choose.log_supercluster_chance(chances, mover.supercluster)
        log_ratio -= choose.log_supercluster_chance(chances, supercluster)
        after = [*others, replace(mover, supercluster=supercluster)]
        return self._tallied("change_supercluster", self._replace(after, log_ratio))

    def split_or_merge(self) -> bool:
        if self._rng.random() < 0.5:
            if len(self._groups) >= min(self._model.partition.max_clusters, len(self._data.seen)):
                return False
            whole = choose.draw_to_split(self._groups, self._rng)
            after, log_ratio = self._split(self._groups, whole)
            log_ratio -= choose.log_split_chance(self._groups, whole)
            return self._tallied("split", bool(after) and self._replace(after, log_ratio))
        if len(self._groups) < 2:
            return False
        after, log_ratio, log_reversal = self._merge()
        log_ratio += choose.log_split_chance(after, after[-1])
        return self._tallied("merge", self._replace(after, log_ratio, log_reversal))

    def merge_and_split(self) -> bool:
        """Merge two clusters, then split that one or another. The number of clusters stays."""
        if len(self._groups) < 2:
            return False
        between, log_ratio, log_reversal = self._merge()
        merged = between[-1]
        target = merged if self._rng.random() < 0.6 else choose.draw_to_split(between, self._rng)
        after, log_split = self._split(between, target)
        log_ratio += log_split + math.log(choose.split_weight(merged) / choose.split_weight(target))
        is_accepted = bool(after) and self._replace(after, log_ratio, log_reversal)
        return self._tallied("merge_and_split", is_accepted)

    def log_occam_factor(self) -> float:
        """An estimate of the change in the rows' log density if parameters are integrated out."""
        base, grid, drawn = self._base, self._model.grid, dict[Group, Analyser]()
        total = choose.log_superclusters_prior(self._groups, self._model.sharing_alpha)
        for sharers in by_supercluster(self._groups).values():
            analysers, log_weight = self._weigh(sharers, None, [])
            drawn |= zip(sharers, analysers, strict=True)
            total += log_weight
        none, moved = np.empty((0, len(base.rounding))), _averages(drawn)
        others = node_log_weights(grid, none, none)
        table = propose_nodes(others, grid, moved)
        total += log_node_weight(others, table, grid, moved, base.mean_variance)
        for group, cluster in self._analysers.items():
            distances, volume = measure(cluster, gather(self._data.cells, group.rows))
            distances += rounding_distance(cluster.noise, base.rounding)
            total += (volume + distances * self._data.weights[group.rows]).sum() / 2
        return total

    def _tallied(self, move: str, is_accepted: bool) -> bool:
        return tallied(self.tally, MOVES.index(move), is_accepted)

    def _split(self, groups: list[Group], whole: Group) -> tuple[list[Group], float]:
        """The groups after a split, or none if it fails, and its log proposal ratio."""
        chances = choose.supercluster_chances(groups, whole, self._model.sharing_alpha)
        supercluster = choose.draw_supercluster(chances, self._rng)
        allocation = self._launch(whole, supercluster is whole.supercluster)
        side = allocation.draw(self._rng) ^ (self._rng.random() < 0.5)
        if side.all() or not side.any():
            return [], 0.0
        parts = (
            self._group(whole.rows[side], whole.supercluster),
            self._group(whole.rows[~side], supercluster),
        )
        after = [*without(groups, whole), *parts]
        log_ratio = choose.log_pair_chance(after, *parts) - choose.log_supercluster_chance(
            chances, supercluster
        )
        return after, log_ratio - allocation.log_probability(side)

    def _merge(self) -> tuple[list[Group], float, Callable[[], float]]:
        """The groups with a merged one last, the log proposal ratio, and its `log_reversal`."""
        keeper, mover = choose.draw_pair(self._groups, self._rng)
        whole = self._group(np.sort(np.concatenate([keeper.rows, mover.rows])), keeper.supercluster)
        after = [*without(self._groups, keeper, mover), whole]
        chances = choose.supercluster_chances(after, whole, self._model.sharing_alpha)
        log_ratio = choose.log_supercluster_chance(chances, mover.supercluster)
        log_ratio -= choose.log_pair_chance(self._groups, keeper, mover)

        def log_reversal() -> float:
            side = whole.side_of(keeper)
            start = side if self._searching else None
            return self._launch(
                whole, mover.supercluster is keeper.supercluster, start
            ).log_probability(side)

        return after, log_ratio, log_reversal

    def _replace(
        self,
        after: list[Group],
        log_ratio: float,
        log_reversal: Callable[[], float] | None = None,
        also: object = None,
    ) -> bool:
        """Draw parameters for each supercluster that changes, and for `also`, and accept or reject.

        `log_reversal` is a further term of the ratio. It is costly and never positive, so it is
        left uncomputed where the move fails without it.
        """
        base, grid, rng, width = self._base, self._model.grid, self._rng, len(self._data.cells)
        old, drawn, log_weights = self._draw_parameters(after, also)
        log_ratio += log_weights + self._log_prior(after) - self._log_prior(self._groups)

        kept = [self._analysers[group].mean for group in after if group not in drawn]
        means, variances = np.reshape(kept, (-1, width)), np.empty(width)
        others = node_log_weights(grid, means, np.zeros(means.shape))
        moved = _averages({group: self._analysers[group] for group in old})
        table = propose_nodes(others, grid, moved)
        log_ratio -= log_node_weight(others, table, grid, moved, base.mean_variance)
        moved = _averages(drawn)
        table = propose_nodes(others, grid, moved)
        draw_nodes(grid, table.copy(), variances, rng)
        log_ratio += log_node_weight(others, table, grid, moved, variances)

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

        In some moves the untouched clusters stay, and so does what they share with others.
        """
        touched, held = set(after) ^ set(self._groups), {}
        if also is None and self._rng.random() < HOLDING_SHARE:
            held = {
                group.supercluster: self._analysers[group]
                for group in after
                if group not in touched
            }
        redrawn = {group.supercluster for group in touched} - set(held) | {also}
        old, new = (
            [group for group in groups if group in touched or group.supercluster in redrawn]
            for groups in (self._groups, after)
        )
        drawn, log_ratio = dict[Group, Analyser](), 0.0
        for supercluster, sharers in by_supercluster(new).items():
            analysers, log_weight = self._weigh(sharers, held.get(supercluster), [])
            drawn |= zip(sharers, analysers, strict=True)
            log_ratio += log_weight
        for supercluster, sharers in by_supercluster(old).items():
            given = [] if self._searching else [self._analysers[group] for group in sharers]
            log_ratio -= self._weigh(sharers, held.get(supercluster), given)[1]
        return old, drawn, log_ratio

    def _weigh(
        self, sharers: list[Group], held: Analyser | None, given: list[Analyser]
    ) -> tuple[list[Analyser], float]:
        base, summaries = self._base, [group.summary for group in sharers]
        if held is None:
            return self._proposal(sharers).weigh(given, self._tries, self._rng)
        if self._model.shares_noise:
            log_weight = sum(
                log_scatter_likelihood(held, each, base.rounding) for each in summaries
            )
            return [held._replace(mean=held.mean.copy()) for _ in sharers], log_weight
        weighed = [
            weigh_noise(summary, base, held.loadings, cluster.noise, self._rng)
            for summary, cluster in zip(summaries, given or [NONE] * len(sharers), strict=True)
        ]
        return [cluster for cluster, _ in weighed], sum(weight for _, weight in weighed)

    def _proposal(self, sharers: list[Group]) -> SuperclusterProposal:
        key = tuple(sharers)
        if key not in self._proposals:
            self._proposals[key] = SuperclusterProposal(
                [group.summary for group in sharers], self._base, self._model.shares_noise
            )
        return self._proposals[key]

    def _launch(self, whole: Group, tied: bool, side: np.ndarray | None = None) -> Allocation:
        rows = WeightedRows(gather(self._data.cells, whole.rows), self._data.weights[whole.rows])
        if side is None:
            fit = self._proposal([whole]).fit
            side = first_cut(rows.cells, fit, whole.summary.average, self._rng)
            if self._rng.random() < UNREFINED_SHARE:
                return Allocation.near(side)
        return launch(rows, side, self._base, tied, self._rng)

    def _log_prior(self, groups: list[Group]) -> float:
        sizes = np.array([len(group.rows) for group in groups])
        of_rows = log_partition_probability(self._model.partition, self._alpha, sizes)
        return of_rows + choose.log_superclusters_prior(groups, self._model.sharing_alpha)

    def _group(self, rows: np.ndarray, supercluster: object) -> Group:
        return Group(rows, summarise(self._data.cells, self._data.weights, rows), supercluster)


def _averages(analysers: dict[Group, Analyser]) -> Averages:
    clusters = [each._replace(mean=group.summary.average) for group, each in analysers.items()]
    return Averages(pack(clusters), np.array([group.summary.mass for group in analysers]))
