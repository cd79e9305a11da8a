"""Propose the loadings of one supercluster, and the noise of each of its clusters.

Given the ratios between their noises, the clusters can be brought to one scale. They are then one
cluster under a sharper noise prior, for which `approximation` has a proposal. The logs of the
ratios are drawn first, from Laplace's approximation. Clusters that share their noise have none.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.analyser import Analyser
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.moves.noise_scale import (
    likeliest_noise_scale,
    log_noise_prior,
    stiffness,
)
from bayesforge_lite.imifa.proposals.approximation import (
    approximate,
    first_guess,
    weigh,
)
from bayesforge_lite.imifa.proposals.spectrum import Summary, pool
from bayesforge_lite.imifa.tuning import (
    MOST_COLUMNS_COUPLED_IF_HELD,
    RATIO_ROUNDS,
    RATIO_STEPS,
    SCORING_STEPS,
)
from bayesforge_lite.numerics.constants import LOG_2PI

NONE = Analyser(np.empty(0), np.empty(0), np.empty((0, 0)))


class SuperclusterProposal:
    """Depends on the clusters' rows and the base measure alone. `fit` is that of the pool."""

    def __init__(self, summaries: list[Summary], base: Base, shares_noise: bool) -> None:
        self._count, summaries = len(summaries), [pool(summaries)] if shares_noise else summaries
        self._summaries, self._base = summaries, base
        if len(summaries) == 1:
            start = first_guess(summaries[0], base)
            self.fit = approximate(summaries[0], base, *start, SCORING_STEPS)
            return
        counts, masses, _, roots, squares = zip(*summaries, strict=True)
        self._dofs, self._squares = np.array(counts)[:, None] - 1.0, np.array(squares)
        self._roundings = np.outer(masses, base.rounding) / 2
        self._rates = base.noise_shape * base.noise_level + self._roundings
        self._root, self._lengths = np.hstack(roots), [root.shape[1] for root in roots]
        self._fit_ratios()

    def weigh(
        self, given: list[Analyser], tries: int, rng: Generator
    ) -> tuple[list[Analyser], float]:
        """An analyser for each cluster, drawn unless `given`, and their log importance weight."""
        if len(self._summaries) == 1:
            first = given[0] if given else NONE
            chosen, log_weight = weigh(self._summaries[0], self._base, self.fit, first, tries, rng)
            return [
                chosen._replace(mean=chosen.mean.copy()) for _ in range(self._count)
            ], log_weight

        precisions = self._precisions
        if given:
            errors = self._turn(np.log([each.noise for each in given]) - self._log_ratios)
        else:
            errors = rng.standard_normal(precisions.shape) / np.sqrt(precisions)
        # What the clusters' errors have in common is left to the pooled proposal.
        totals = precisions.sum(axis=0)
        errors -= (precisions * errors).sum(axis=0) / totals
        log_proposal = (np.log(precisions) - precisions * errors**2 - LOG_2PI).sum() / 2
        log_proposal -= (np.log(totals) - LOG_2PI).sum() / 2

        ratios = np.exp(self._log_ratios + self._turn(errors, back=True))
        summary, base = self._pool(ratios)
        fit = approximate(summary, base, self.fit.noise, self.fit.spectrum.axes, SCORING_STEPS)
        first = given[0]._replace(noise=given[0].noise / ratios[0]) if given else NONE
        chosen, log_weight = weigh(summary, base, fit, first, tries, rng)
        noises = chosen.noise * ratios
        drawn = [Analyser(chosen.mean.copy(), noise, chosen.loadings) for noise in noises]
        log_weight += self._log_left_over(chosen.noise, ratios, base)
        return given or drawn, log_weight - log_proposal

    def _pool(self, ratios: np.ndarray) -> tuple[Summary, Base]:
        """The rows on one scale, and the base measure of the noise on that scale."""
        shape = len(ratios) * self._base.noise_shape
        base = self._base._replace(
            noise_shape=shape,
            noise_level=(self._rates / ratios).sum(axis=0) / shape,
            rounding=np.zeros(ratios.shape[1]),
            noise_scale_shape=len(ratios) * self._base.noise_scale_shape,
        )
        summary = self._summaries[0]._replace(
            n_rows=int(self._dofs.sum()) + 1,
            root=self._whitened(ratios),
            squares=(self._squares / ratios).sum(axis=0),
        )
        return summary, base

    def _log_left_over(self, noise: np.ndarray, ratios: np.ndarray, pooled: Base) -> float:
        """The clusters' log priors and likelihoods, less those of the pool with this noise."""
        noises = noise * ratios
        priors = sum(log_noise_prior(own, self._base) for own in noises)
        unpooled = (self._dofs / 2 * np.log(ratios) + self._roundings / noises).sum()
        return priors - log_noise_prior(noise, pooled) - unpooled

    def _fit_ratios(self) -> None:
        """Fisher scoring of the ratios, in turn with fits of the pool."""
        shape, dofs = self._base.noise_shape, self._dofs
        typical = (self._squares + 2 * self._rates).sum(axis=0) / (dofs + 2 * shape).sum()
        relative = self._squares / (2 * typical)
        overall = (1 + relative.mean(axis=1, keepdims=True)) / (1 + dofs / 2)
        ratios = (shape * overall + relative) / (shape + dofs / 2)
        self._rates = overall * shape * self._base.noise_level + self._roundings
        starts = np.cumsum(self._lengths) - self._lengths
        for round_ in range(RATIO_ROUNDS):
            pooled = self._pool(ratios)
            start = (self.fit.noise, self.fit.spectrum.axes) if round_ else first_guess(*pooled)
            self.fit = fit = approximate(*pooled, *start, 3)
            axes = fit.spectrum.axes[: fit.rank]
            values = np.maximum(fit.spectrum.values[: fit.rank], 1)
            information, self._basis = _information(axes, values)
            self._precisions = shape + dofs * information
            # The prior hardly resists a change in all columns at once, as the scale follows it.
            slack = self._turn(np.full(len(typical), shape / math.sqrt(stiffness(self._base))))
            reach = slack / self._precisions
            room = 1 - reach @ slack[:, None]
            explaining = axes.T * (1 - 1 / values)
            for _ in range(RATIO_STEPS):
                noises = ratios * fit.noise
                root = self._whitened(noises)
                fitted = np.add.reduceat(root * (root - explaining @ (axes @ root)), starts, axis=1)
                self._follow_noise_scales(noises)
                slopes = self._turn((fitted.T - dofs) / 2 + self._rates / noises - shape)
                along = (reach * slopes).sum(axis=1, keepdims=True)
                steps = self._turn(slopes / self._precisions + reach * along / room, back=True)
                ratios = ratios * np.clip(1 + steps, 0.3, 4.0)
        self._log_ratios = np.log(ratios) + 0.5 / (shape + dofs / 2)

    def _follow_noise_scales(self, noises: np.ndarray) -> None:
        """Set the prior's rates to those at each cluster's likeliest noise scale."""
        rates = self._base.noise_shape * self._base.noise_level
        noise_scales = [likeliest_noise_scale(self._base, noise) for noise in noises]
        self._rates = np.outer(noise_scales, rates) + self._roundings

    def _whitened(self, variances: np.ndarray) -> np.ndarray:
        return self._root * np.repeat(variances.T**-0.5, self._lengths, axis=1)

    def _turn(self, vectors: np.ndarray, back: bool = False) -> np.ndarray:
        """Into the coordinates in which a cluster's log noises are independent, or back."""
        if self._basis is None:
            return vectors
        return vectors @ (self._basis.T if back else self._basis)


def _information(axes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The eigenvalues and eigenvectors of one row's information on its log noises.

    With many columns, only the diagonal.
    """
    width = axes.shape[1]
    if width > MOST_COLUMNS_COUPLED_IF_HELD:
        return (1 + (1 + (values - 1) @ axes**2) * (1 + (1 / values - 1) @ axes**2)) / 4, None
    identity = np.eye(width)
    covariance = identity + axes.T * (values - 1) @ axes
    precision = identity + axes.T * (1 / values - 1) @ axes
    return np.linalg.eigh((identity + covariance * precision) / 4)
