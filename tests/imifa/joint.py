"""The joint distribution of a tiny factor mixture and its data, written without the sampler."""

from dataclasses import dataclass

import numpy as np

from bayesforge_lite.imifa.analyser import Analyser
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.moves import hyperparameters as hyper
from bayesforge_lite.imifa.moves.sweep import FixedPriors
from bayesforge_lite.imifa.sampler import FactorMixtureSampler, Pace
from bayesforge_lite.imifa.start import as_data
from bayesforge_lite.imifa.tuning import SLAB_DOF
from bayesforge_lite.partitions.priors import NO_CAP, PartitionPrior

HYPERPRIOR = hyper.Hyperprior(2.0, 50.0, 3.0, 2.0)
DP = PartitionPrior(0.0, NO_CAP, 3.0, 3.0)
NOISE_SCALE_SHAPE = 3.0
GRID = hyper.VarianceGrid(np.array([0.1, 3.0]), np.log([0.4, 0.6]))


@dataclass(frozen=True)
class Joint:
    """`ranks` are the probabilities of 0, 1, ... factors; `missing` are (row, column) pairs."""

    n_rows: int = 5
    width: int = 4
    ranks: tuple = (0.3, 0.3, 0.2, 0.2)
    partition: PartitionPrior = DP
    alpha: float = 1.0
    missing: tuple = ()
    rounding: float = 0.0
    tail_dofs: tuple = (4.0, 10.0, np.inf)
    sharing_alpha: float = 1.5
    shares_noise: bool = False

    def draw(self, rng):
        """A chain whose state and data are an exact joint draw."""
        while True:
            chain = self._draw_unrounded(rng)
            dof, weights = chain.base.tail_dof, np.ones(self.n_rows)
            weights = weights if dof == np.inf else rng.chisquare(dof, self.n_rows) / dof
            precisions = [(1 / chain.clusters[label].noise).sum() for label in chain.labels]
            if rng.exponential() >= self.rounding * (weights @ precisions) / 2:
                self.redraw_data(chain, weights, rng)
                return chain

    def redraw_data(self, chain, weights, rng):
        values = np.empty((self.n_rows, self.width))
        for row, label in enumerate(chain.labels):
            mean, noise, loadings = chain.clusters[label]
            whitened = rng.standard_normal(len(loadings)) @ loadings
            whitened += rng.standard_normal(self.width)
            values[row] = mean + np.sqrt(noise / weights[row]) * whitened
        masked = values.copy()
        for cell in self.missing:
            masked[cell] = np.nan
        chain.data = as_data(masked)._replace(cells=np.ascontiguousarray(values.T), weights=weights)

    def _draw_unrounded(self, rng):
        prior = self.partition
        alpha = (
            rng.gamma(prior.alpha_shape, 1 / prior.alpha_rate) if prior.alpha_shape else self.alpha
        )
        labels = [0]
        for _ in range(self.n_rows - 1):
            sizes = np.bincount(labels)
            odds = np.append(sizes - prior.discount, alpha + prior.discount * len(sizes)).cumsum()
            labels.append(odds.searchsorted(rng.random() * odds[-1]))
        with np.errstate(divide="ignore"):
            log_ranks = np.log(self.ranks)
        base = Base(
            np.exp(rng.uniform(*np.log(HYPERPRIOR[:2]))),
            rng.exponential(size=self.width),
            rng.gamma(HYPERPRIOR.slab_shape, 1 / HYPERPRIOR.slab_rate),
            GRID.variances[(rng.random(self.width) > np.exp(GRID.log_weights[0])).astype(int)],
            self.tail_dofs[rng.integers(len(self.tail_dofs))],
            log_ranks,
            np.full(self.width, self.rounding),
            NOISE_SCALE_SHAPE,
        )
        priors = (
            FixedPriors(
                prior,
                GRID,
                HYPERPRIOR,
                np.array(self.tail_dofs),
                self.sharing_alpha,
                self.shares_noise,
            ),
            base,
            alpha,
        )
        chain = FactorMixtureSampler(None, np.array(labels), priors, Pace(1, 1, 0), rng)
        for number in range(max(labels) + 1):
            cluster, lender = (
                self.draw_analyser(base, rng),
                rng.random() * (number + self.sharing_alpha),
            )
            if lender < number:
                chain.superclusters[number] = chain.superclusters[int(lender)]
                _, noise, loadings = chain.clusters[int(lender)]
                noise = noise if self.shares_noise else cluster.noise
                cluster = Analyser(cluster.mean, noise, loadings)
            chain.clusters.append(cluster)
        return chain

    def draw_analyser(self, base, rng):
        rank = np.cumsum(self.ranks).searchsorted(rng.random())
        normals = rng.standard_normal((rank, int(SLAB_DOF) + rank - 1))
        root = np.linalg.cholesky(normals @ normals.T / base.slab_scale)
        loadings = np.linalg.solve(root.T, rng.standard_normal((rank, self.width)))
        _, lengths, axes = np.linalg.svd(loadings, full_matrices=False)
        level = base.noise_level / rng.gamma(base.noise_scale_shape, 1 / base.noise_scale_shape)
        return Analyser(
            np.sqrt(base.mean_variance) * rng.standard_normal(self.width),
            base.noise_shape * level / rng.standard_gamma(base.noise_shape, self.width),
            np.ascontiguousarray(lengths[:, None] * axes),
        )


def statistics(chain):
    """Light-tailed functions of the state and the data."""
    base, labels, cells = chain.base, chain.labels, chain.data.cells
    mean, noise, loadings = chain.clusters[labels[0]]
    strengths = np.square(loadings).sum(axis=1)
    residual = (cells[:, 0] - mean) / np.sqrt(noise / chain.data.weights[0])
    along = np.square(loadings @ residual) / (1 + strengths)
    return [
        len(chain.clusters),
        labels[0] == labels[1],
        np.bincount(labels).max(),
        len(loadings),
        sum(len(cluster.loadings) for cluster in chain.clusters),
        np.log1p(strengths).sum(),
        np.log1p(strengths[-1:]).sum(),
        np.log1p(np.square(loadings[:, 0]).sum()),
        np.log(noise / base.noise_level).mean(),
        np.abs(np.log(noise / base.noise_level)).mean(),
        np.log(noise / base.noise_level).std(),
        np.log(noise / chain.clusters[labels[1]].noise).mean() ** 2,
        np.square(mean) @ (1 / base.mean_variance),
        residual @ residual - along.sum(),
        (along / strengths).sum(),
        np.log1p(cells[0, 0] ** 2),
        np.log(base.noise_shape),
        np.log(base.noise_level).mean(),
        np.log(base.slab_scale),
        np.log(base.mean_variance).mean(),
        np.log(chain.alpha),
        len(set(chain.superclusters)),
        1 / base.tail_dof,
        np.log(chain.data.weights[0]),
    ]
