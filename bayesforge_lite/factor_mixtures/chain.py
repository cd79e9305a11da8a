"""One chain: its start, its mix of moves, and what it records."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factor_mixtures.analyser import Analyser
from bayesforge_lite.factor_mixtures.approximation import approximate, first_guess
from bayesforge_lite.factor_mixtures.base import Base, draw_analyser
from bayesforge_lite.factor_mixtures.gibbs import Model, Packed, State, pack, scan
from bayesforge_lite.factor_mixtures.labels import Data
from bayesforge_lite.factor_mixtures.parameters import gather
from bayesforge_lite.factor_mixtures.regroup import Regrouping
from bayesforge_lite.factor_mixtures.spectrum import summarise
from bayesforge_lite.mixtures.partition_priors import draw_weights


@dataclass(frozen=True)
class Pace:
    """The work in one sweep.

    Attributes:
        scans: Gibbs scans.
        moves: Moves on whole clusters.
        search_sweeps: How many sweeps at the start of the warm-up search for a good mode.
    """

    scans: int
    moves: int
    search_sweeps: int


class Snapshot(NamedTuple):
    """A draw. Where the prior allows further clusters, the last one stands for all of them."""

    labels: np.ndarray
    weights: np.ndarray
    clusters: Packed


class Chain:
    """A Markov chain on partitions, factor analysers and the base measure."""

    def __init__(
        self,
        data: Data,
        labels: np.ndarray,
        priors: tuple[Model, Base, float],
        pace: Pace,
        rng: Generator,
    ) -> None:
        self.data, self.labels, self.pace = data, labels, pace
        self.model, self.base, self.alpha = priors
        self.clusters: list[Analyser] = []
        self.rng, self._snapshot_rng = rng.spawn(2)
        self._sweeps = 0

    def sweep(self, count: int, warmup: bool) -> dict[str, np.ndarray]:
        """Run `count` sweeps, and return label-free quantities with one value a sweep."""
        if not self.clusters:
            self._start()
        names = ["log_density", "n_clusters", "alpha", "partition_entropy", "factors_per_row"]
        records = np.empty((len(names), count))
        for step in range(count):
            self.regroup(searching=warmup and self._sweeps < self.pace.search_sweeps)
            log_density = self.scan()
            self._sweeps += 1
            shares = np.bincount(self.labels) / len(self.labels)
            ranks = [len(cluster.loadings) for cluster in self.clusters]
            entropy = -shares @ np.log(shares)
            records[:, step] = log_density, len(shares), self.alpha, entropy, shares @ ranks
        return dict(zip(names, records, strict=True))

    def scan(self) -> float:
        """The Gibbs scans of one sweep. Returns the log density of the rows and their labels."""
        state = State(self.labels, pack(self.clusters), self.base, self.alpha)
        self.clusters, self.base, self.alpha, log_density = scan(
            self.data, state, self.model, self.pace.scans, self.rng
        )
        return log_density

    def regroup(self, searching: bool = False) -> None:
        """The moves on whole clusters of one sweep."""
        priors = self.model, self.base, self.alpha
        moves = Regrouping(self.data.cells, self.labels, self.clusters, priors, self.rng, searching)
        for _ in range(self.pace.moves):
            choice = self.rng.random()
            if choice < 0.15 or self.model.partition.max_clusters == 1:
                moves.redraw()
            elif choice < 0.3:
                moves.merge_and_split()
            else:
                moves.split_or_merge()
        self.clusters = moves.result(self.labels)

    def snapshot(self) -> Snapshot:
        sizes, clusters = np.bincount(self.labels), self.clusters
        weights = np.empty(len(sizes))
        rest = draw_weights(self.model.partition, self.alpha, sizes, weights, self._snapshot_rng)
        if rest > 0:
            weights = np.append(weights, rest)
            clusters = [*clusters, draw_analyser(self.base, self._snapshot_rng)]
        labels = self.labels.astype(np.min_scalar_type(len(sizes)))
        return Snapshot(labels, weights, pack(clusters))

    def _start(self) -> None:
        """Put each cluster near the mode for its rows, and let the base measure follow."""
        for label in range(self.labels.max() + 1):
            summary = summarise(gather(self.data.cells, np.flatnonzero(self.labels == label)))
            fit = approximate(summary, self.base, *first_guess(summary, self.base), 10)
            strengths = np.maximum(fit.spectrum.values[: fit.rank, None] - 1, 0.1)
            loadings = np.sqrt(strengths) * fit.spectrum.axes[: fit.rank]
            self.clusters.append(Analyser(summary.average, fit.noise, loadings))
        self.scan()
