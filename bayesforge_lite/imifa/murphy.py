"""The model of Murphy, Viroli & Gormley (2020), with the priors of their Table 1, by Gibbs steps.

Loadings have the multiplicative gamma process (Bhattacharya & Dunson 2011). They keep the paper's
most columns, and the partition its starting number of slots, where its sampler adapts both.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.data.kmeans import k_means
from bayesforge_lite.imifa.algebra import to_principal_axes
from bayesforge_lite.imifa.analyser import Analyser
from bayesforge_lite.imifa.moves.labels import draw_labels, evaluate, impute
from bayesforge_lite.imifa.options import FactorMixtureDesign
from bayesforge_lite.imifa.state import as_data, pack, unpack
from bayesforge_lite.numerics.variates import accepts
from bayesforge_lite.partitions.priors import log_partition_probability
from bayesforge_lite.run.acceptance import new_tally, tallied
from bayesforge_lite.run.options import RunOptions

MEAN_PRECISION, NOISE_SHAPE, RIDGE = 0.01, 2.5, 3.0
LOCAL = CLUSTER = (3.0, 2.0)  # gamma shapes and rates
FIRST_DELTA, LATER_DELTA, CONCENTRATION, NO_DISCOUNT = 2.1, 3.1, (2.0, 4.0), 0.5
WARMUP = 1500


def find_starts(design: FactorMixtureDesign, run: RunOptions) -> list["MurphyChain"]:
    """As in the paper, each starts with every slot filled."""
    return [MurphyChain(design, rng) for rng in run.generators()]


def describe(design: FactorMixtureDesign) -> dict[str, str]:
    """Entries for `Fit.priors`."""
    process = "Pitman-Yor; the discount is 0 or uniform, and alpha + discount is Gamma(2, 4)"
    return (design.describe_partition() if design.clusters else {"the partition": process}) | {
        "the loadings": "multiplicative gamma" if design.factors is None else "standard normal",
        "the noise": f"InvGamma({NOISE_SHAPE}), scaled by the inverse covariance's diagonal",
        "the means": f"normal about each column's centre, with precision {MEAN_PRECISION}",
    }


class MurphyChain:
    """Parameters are held for every slot, filled or not. `loadings` are `(slots, D, factors)`."""

    moves, tail_dof = ("alpha_and_discount",), math.inf

    def __init__(self, design: FactorMixtureDesign, rng: Generator) -> None:
        values, (n_rows, width) = design.values, design.values.shape
        slots = design.clusters or min(max(25, math.ceil(3 * math.log(n_rows))), n_rows)
        self.shrinks, self.learns_partition = design.factors is None, design.clusters is None
        most = min(int(3 * math.log(width)), width - 1, n_rows - 1)
        rank = most if design.factors is None else design.factors
        self.data, self.rng = as_data(values, np.zeros(width)), rng
        self.tally = new_tally(self.moves)
        self.partition = design.partition.for_kernels()._replace(max_clusters=slots)
        self.alpha, cells = design.partition.alpha.start, self.data.cells
        if n_rows > width:
            precision = np.linalg.pinv(np.atleast_2d(np.cov(cells)))
        else:
            ridged = RIDGE * np.eye(width) + cells @ cells.T / 2
            precision = (RIDGE + n_rows / 2) * np.linalg.inv(ridged)
        self.noise_rates = (NOISE_SHAPE - 1) / precision.diagonal()
        self.labels, centres = k_means(values, slots, rng)
        self.means, self.noises = np.resize(centres, (slots, width)), np.ones((slots, width))
        self.loadings, self.local = np.zeros((slots, width, rank)), np.ones((slots, width, rank))
        self.deltas, self.sigmas = np.ones((slots, rank)), np.ones(slots)

    def sweep(self) -> None:
        self._draw_parameters()
        if self.shrinks:
            self._draw_shrinkage()
        if self.learns_partition:
            self._draw_alpha_and_discount()
        whitened = (self.loadings / np.sqrt(self.noises)[..., None]).mT.copy()
        for own in whitened:
            to_principal_axes(own)
        analysers = [*map(Analyser, self.means, self.noises, whitened)]
        self.clusters = pack(analysers, [*range(len(analysers))], whitened.shape[1])
        self.densities = evaluate(self.data, self.clusters, self.tail_dof)[0]
        draw_labels(self.labels, self.densities, self.partition, self.alpha, 0, 0.0, self.rng)
        impute(self.data, self.labels, self.clusters, self.rng)

    def unseen(self, rng: Generator) -> Analyser:
        empty = np.setdiff1d(np.arange(len(self.means)), self.labels)
        return unpack(self.clusters)[rng.choice(empty)]

    def _draw_parameters(self) -> None:
        """Scores; then each column's regression on them and a constant; then its noise."""
        (slots, width, rank), rng = self.loadings.shape, self.rng
        prior = self.local * (self.sigmas[:, None] * self.deltas.cumprod(axis=1))[:, None]
        prior = np.dstack([prior, np.full((slots, width), MEAN_PRECISION)])
        grams, crosses = np.zeros((slots, 1, rank + 1, rank + 1)), np.zeros(prior.shape)
        squares = np.zeros((slots, width))
        for k in np.unique(self.labels):
            cells = self.data.cells[:, self.labels == k]
            weighted = self.loadings[k].T / self.noises[k]
            precision = np.eye(rank) + weighted @ self.loadings[k]
            scores = _draw_normal(precision, weighted @ (cells - self.means[k, :, None]), rng)
            scores = np.vstack([scores, np.ones(cells.shape[1])])
            grams[k] = scores @ scores.T
            crosses[k] = cells @ scores.T
            squares[k] = np.vecdot(cells, cells)
        precision = grams / self.noises[..., None, None] + prior[..., None] * np.eye(rank + 1)
        slopes = _draw_normal(precision, (crosses / self.noises[..., None])[..., None], rng)[..., 0]
        self.loadings, self.means = slopes[..., :-1], slopes[..., -1]
        left = np.maximum(squares + np.vecdot(slopes, slopes @ grams[:, 0] - 2 * crosses), 0)
        shapes = NOISE_SHAPE + grams[:, 0, -1, -1:] / 2
        self.noises = (self.noise_rates + left / 2) / rng.standard_gamma(shapes, left.shape)

    def _draw_shrinkage(self) -> None:
        (_, width, rank), squares, gamma = self.loadings.shape, self.loadings**2, self.rng.gamma
        taus = self.sigmas[:, None] * self.deltas.cumprod(axis=1)
        self.local = gamma(LOCAL[0] + 0.5, 1 / (LOCAL[1] + taus[:, None] * squares / 2))
        totals = (self.local * squares).sum(axis=1) / 2
        for h in range(rank):
            self.deltas[:, h] = 1
            rate = 1 + self.sigmas * (self.deltas.cumprod(axis=1) * totals)[:, h:].sum(axis=1)
            shape = (LATER_DELTA if h else FIRST_DELTA) + width * (rank - h) / 2
            self.deltas[:, h] = gamma(shape, 1 / rate)
        rate = CLUSTER[1] + np.vecdot(self.deltas.cumprod(axis=1), totals)
        self.sigmas = gamma(CLUSTER[0] + width * rank / 2, 1 / rate)

    def _draw_alpha_and_discount(self) -> None:
        """Both are proposed from their prior, so the ratio is that of the partition's chances."""
        discount = 0.0 if self.rng.random() < NO_DISCOUNT else self.rng.random()
        alpha = self.rng.gamma(CONCENTRATION[0], 1 / CONCENTRATION[1]) - discount
        partition, sizes = self.partition._replace(discount=discount), np.bincount(self.labels)
        log_ratio = log_partition_probability(partition, alpha, sizes)
        log_ratio -= log_partition_probability(self.partition, self.alpha, sizes)
        if tallied(self.tally, 0, accepts(log_ratio, self.rng)):
            self.partition, self.alpha = partition, alpha


def _draw_normal(precision: np.ndarray, shifts: np.ndarray, rng: Generator) -> np.ndarray:
    """Columns with this precision, and the means `inv(precision) @ shifts`."""
    errors = np.linalg.cholesky(precision) @ rng.standard_normal(shifts.shape)
    return np.linalg.solve(precision, shifts + errors)
