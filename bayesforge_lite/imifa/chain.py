"""The state of one chain of the default model, and its sweeps."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa import tuning
from bayesforge_lite.imifa.analyser import Analyser
from bayesforge_lite.imifa.base import Base, draw_noise_and_loadings
from bayesforge_lite.imifa.moves.birth_death import birth_or_death
from bayesforge_lite.imifa.moves.labels import evaluate
from bayesforge_lite.imifa.moves.split_merge import ClusterMoves
from bayesforge_lite.imifa.moves.sweep import MOVES, scan
from bayesforge_lite.imifa.priors import FactorPriors
from bayesforge_lite.imifa.state import Data, FactorClusters, pack, unpack
from bayesforge_lite.partitions.priors import PartitionPrior
from bayesforge_lite.run.acceptance import new_tally


@dataclass
class FactorChain:
    """`densities` are those of the rows in each cluster, as of the last scan."""

    data: Data
    priors: FactorPriors
    labels: np.ndarray
    base: Base
    alpha: float
    tail_dof: float
    rng: Generator
    tally: np.ndarray = field(default_factory=lambda: new_tally(MOVES))
    clusters: FactorClusters = field(init=False)
    densities: np.ndarray = field(init=False)
    moves = MOVES

    @property
    def partition(self) -> PartitionPrior:
        return self.priors.partition

    def hold(self, analysers: list[Analyser], superclusters: list) -> None:
        self.clusters = pack(analysers, superclusters, len(self.base.log_rank_prior) - 1)

    def scan(self, count: int, priors: FactorPriors) -> None:
        learned = self.base, self.alpha, self.tail_dof
        for _ in range(count):
            learned, self.densities = scan(
                self.data, self.labels, self.clusters, learned, priors, self.tally, self.rng
            )
        self.base, self.alpha, self.tail_dof = learned

    def sweep(self) -> None:
        """One that leaves the posterior invariant."""
        rounds, scans = tuning.ROUNDS_AND_SCANS[self.data.cells.size > tuning.SMALL_CELLS]
        for _ in range(rounds):
            with np.errstate(all="ignore"):  # a proposal that overflows is rejected
                ClusterMoves(self).any()
                birth_or_death(self)
            self.scan(scans, self.priors)

    def search(self) -> None:
        """One that does not: its moves are more willing, and clusters that get too small vanish."""
        moves = ClusterMoves(self, searching=True)
        with np.errstate(all="ignore"):
            for _ in range(tuning.SEARCH_MOVES):
                moves.any()
        self.settle(tuning.SEARCH_SCANS)

    def settle(self, scans: int) -> None:
        self.scan(scans, self.priors._replace(fewest_rows=1))
        sizes = np.bincount(self.labels)
        kept = np.flatnonzero(sizes >= min(self.priors.fewest_rows, int(sizes.max())))
        self.densities, is_same = self.densities[kept], self.labels == kept[:, None]
        self.labels = np.where(is_same, np.inf, self.densities).argmax(axis=0)
        analysers = unpack(self.clusters)
        self.hold([analysers[k] for k in kept], self.clusters.superclusters[kept].tolist())

    def log_evidence(self) -> float:
        """Roughly the log posterior mass of the present mode, by Chib's (1995) identity.

        The rows' t densities stand in for their normal ones given the weights, and the labels'
        entropy for a sum over them.
        """
        own = self.labels, np.arange(len(self.labels))
        tails = (self.densities - self.normal_densities())[own].sum()
        odds = self.densities + np.log(np.bincount(self.labels))[:, None]
        entropy = (np.logaddexp.reduce(odds) - odds[own]).sum()
        with np.errstate(all="ignore"):
            return ClusterMoves(self).log_marginal() + tails + entropy

    def normal_densities(self) -> np.ndarray:
        """`(clusters, rows)`, given the weights and missing cells, but for each row's constant."""
        filled = self.data._replace(incomplete=self.data.incomplete[:0])
        densities, distances = evaluate(filled, self.clusters, np.inf)
        return densities + (1 - self.data.weights) * distances / 2

    def unseen(self, rng: Generator) -> Analyser:
        """A cluster that holds no row yet."""
        variance = rng.choice(self.priors.mean_variances, p=np.exp(self.priors.log_mean_weights))
        mean = rng.normal(0, variance**0.5, len(self.data.cells))
        return Analyser(mean, *draw_noise_and_loadings(self.base, rng))
