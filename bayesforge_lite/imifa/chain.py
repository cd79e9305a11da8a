"""The state of one chain of the default model, and its sweeps."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa import tuning
from bayesforge_lite.imifa.analyser import Analyser
from bayesforge_lite.imifa.base import Base, draw_noise_and_loadings
from bayesforge_lite.imifa.moves.split_merge import ClusterMoves
from bayesforge_lite.imifa.moves.sweep import MOVES, scan
from bayesforge_lite.imifa.priors import FactorPriors
from bayesforge_lite.imifa.state import Data, FactorClusters, pack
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
            self.scan(scans, self.priors)

    def unseen(self, rng: Generator) -> Analyser:
        """A cluster that holds no row yet."""
        variance = rng.choice(self.priors.mean_variances, p=np.exp(self.priors.log_mean_weights))
        mean = rng.normal(0, variance**0.5, len(self.data.cells))
        return Analyser(mean, *draw_noise_and_loadings(self.base, rng))
