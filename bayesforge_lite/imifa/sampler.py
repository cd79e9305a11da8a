"""One chain: its start, its mix of moves, and what it records."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.analyser import Analyser
from bayesforge_lite.imifa.base import Base, draw_analyser
from bayesforge_lite.imifa.moves.labels import Data, label_entropy
from bayesforge_lite.imifa.moves.split_merge import ClusterMoves
from bayesforge_lite.imifa.moves.sweep import MOVES, FixedPriors, Packed, ScanState, pack, scan
from bayesforge_lite.imifa.proposals.approximation import approximate, first_guess
from bayesforge_lite.imifa.proposals.spectrum import pool, summarise
from bayesforge_lite.imifa.tuning import (
    CLEAR_NATS,
    CLEAR_NATS_A_COLUMN,
    EVIDENCE_DRAWS,
    TRIAL_SWEEPS,
)
from bayesforge_lite.partitions.priors import draw_weights, log_partition_probability
from bayesforge_lite.run.acceptance import new_tally
from bayesforge_lite.run.sampler import GibbsSampler

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Pace:
    """The work in one sweep.

    Attributes:
        scans: Gibbs scans.
        moves: Moves on whole clusters.
        search_sweeps: How many sweeps at the start of the warm-up search for a good mode.
        search_moves: The moves in each of those.
    """

    scans: int
    moves: int
    search_sweeps: int
    search_moves: int = 1


class FactorMixtureSnapshot(NamedTuple):
    """A draw. Where the prior allows further clusters, the last one stands for all of them."""

    labels: np.ndarray
    weights: np.ndarray
    clusters: Packed
    tail_dof: float


class FactorMixtureSampler(GibbsSampler):
    """A Markov chain on partitions, factor analysers and the base measure."""

    moves = MOVES

    def __init__(
        self,
        data: Data,
        labels: np.ndarray,
        priors: tuple[FixedPriors, Base, float],
        pace: Pace,
        rng: Generator,
    ) -> None:
        self.data, self.labels, self.pace = data, labels, pace
        self.model, self.base, self.alpha = priors
        self.clusters: list[Analyser] = []
        self.superclusters = np.arange(labels.max() + 1)
        self.rng, self._snapshot_rng = rng.spawn(2)
        self._sweeps, self.tally = 0, new_tally(MOVES)

    def sweep(self, count: int, warmup: bool) -> dict[str, np.ndarray]:
        """Run `count` sweeps, and return label-free quantities with one value a sweep."""
        if not self.clusters:
            self._start()
        records = []
        for _ in range(count):
            if warmup and self._sweeps == TRIAL_SWEEPS < self.pace.search_sweeps:
                self._try_unshared()
            self.regroup(searching=warmup and self._sweeps < self.pace.search_sweeps)
            records.append(self._quantities(self.scan()))
            self._sweeps += 1
        return {name: np.array([record[name] for record in records]) for name in records[0]}

    def scan(self) -> float:
        """The Gibbs scans of one sweep. Returns the log density of the rows and their labels."""
        state = ScanState(
            self.labels, pack(self.clusters), self.superclusters, self.base, self.alpha
        )
        self.clusters, self.superclusters, self.base, self.alpha, log_density = scan(
            self.data, state, self.model, self.pace.scans, self.tally, self.rng
        )
        return log_density

    def regroup(self, searching: bool = False) -> None:
        """The moves on whole clusters of one sweep."""
        count = self.pace.search_moves if searching else self.pace.moves
        self.move(lambda moves: [moves.any() for _ in range(count)], searching)

    def move(self, action: Callable[[ClusterMoves], Outcome], searching: bool = False) -> Outcome:
        """Apply some moves on whole clusters."""
        moves = ClusterMoves(self.data, (self.model, self.base, self.alpha), self.rng, searching)
        moves.load(self.labels, self.clusters, self.superclusters)
        with np.errstate(all="ignore"):  # a proposal that overflows is rejected
            outcome = action(moves)
        self.tally += moves.tally
        self.clusters, self.superclusters = moves.unload(self.labels)
        return outcome

    def snapshot(self) -> FactorMixtureSnapshot:
        sizes, clusters = np.bincount(self.labels), self.clusters
        weights = np.empty(len(sizes))
        rest = draw_weights(self.model.partition, self.alpha, sizes, weights, self._snapshot_rng)
        if rest > 0:
            weights = np.append(weights, rest)
            unseen = draw_analyser(self.base, self._snapshot_rng)
            lender = self._snapshot_rng.random() * (len(sizes) + self.model.sharing_alpha)
            if lender < len(sizes):
                _, noise, loadings = clusters[int(lender)]
                noise = noise if self.model.shares_noise else unseen.noise
                unseen = Analyser(unseen.mean, noise, loadings)
            clusters = [*clusters, unseen]
        labels = self.labels.astype(np.min_scalar_type(len(sizes)))
        return FactorMixtureSnapshot(labels, weights, pack(clusters), self.base.tail_dof)

    def _try_unshared(self) -> None:
        """Search on from a copy in which no clusters share, and keep that if it is clearly better.

        Many clusters that share can be slices of a few, and no single merge of slices pays.
        """
        if np.bincount(self.superclusters).max() < 3:
            return
        data, labels, base = deepcopy((self.data, self.labels, self.base))
        rival = FactorMixtureSampler(
            data, labels, (self.model, base, self.alpha), self.pace, self.rng
        )
        rival.clusters = deepcopy(self.clusters)
        rival.sweep(TRIAL_SWEEPS, warmup=True)
        margin = max(CLEAR_NATS, CLEAR_NATS_A_COLUMN * len(data.cells))
        if rival._log_evidence() > self._log_evidence() + margin:
            vars(self).update(vars(rival))

    def _log_evidence(self) -> float:
        """Roughly the log posterior mass of the present mode, by Chib's (1995) identity."""
        estimates = []
        for _ in range(EVIDENCE_DRAWS):
            joint = self.scan() + self.move(ClusterMoves.log_occam_factor)
            entropy = label_entropy(self.data, self.labels, self.clusters, self.base)
            estimates.append(joint + entropy)
        return float(np.median(estimates))

    def _quantities(self, log_density: float) -> dict[str, float]:
        sizes = np.bincount(self.labels)
        shares = sizes / len(self.labels)
        log_prior = log_partition_probability(self.model.partition, self.alpha, sizes)
        return {
            "log_density": log_density,
            "deviance": -2 * (log_density - log_prior),
            "n_clusters": len(shares),
            "alpha": self.alpha,
            "partition_entropy": float(-shares @ np.log(shares)),
            "factors_per_row": float(shares @ [len(cluster.loadings) for cluster in self.clusters]),
            "tail_weight": 1 / self.base.tail_dof,
        }

    def _start(self) -> None:
        """Put each cluster near the mode for its rows, and let the base measure follow."""
        cells, weights, labels = self.data.cells, self.data.weights, range(len(self.superclusters))
        summaries = [summarise(cells, weights, np.flatnonzero(self.labels == k)) for k in labels]
        for label, supercluster in enumerate(self.superclusters):
            if supercluster == label:
                summary = pool(
                    [summaries[k] for k in np.flatnonzero(self.superclusters == supercluster)]
                )
                fit = approximate(summary, self.base, *first_guess(summary, self.base), 10)
                strengths = np.maximum(fit.spectrum.values[: fit.rank, None] - 1, 0.1)
                shared = fit.noise, np.sqrt(strengths) * fit.spectrum.axes[: fit.rank]
            else:
                shared = self.clusters[supercluster][1:]
            self.clusters.append(Analyser(summaries[label].average, *shared))
        self.scan()
