"""Propose the loadings of one supercluster, and the noise of each of its clusters.

Given the ratios of their noises to the pooled noise, the clusters can be brought to one scale. They
are then as one cluster, for which `approximation` has a proposal. The logs of the ratios are drawn
first, from Laplace's approximation.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.analyser import Analyser
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.proposals.approximation import approximate, fit_afresh, weigh
from bayesforge_lite.imifa.proposals.groups import Group
from bayesforge_lite.imifa.proposals.spectrum import pool
from bayesforge_lite.imifa.tuning import RATIO_STEPS, SCORING_STEPS
from bayesforge_lite.numerics.constants import LOG_2PI

NONE = Analyser(np.empty(0), np.empty(0), np.empty((0, 0)))


class SuperclusterProposal:
    """Depends on the clusters' rows and the priors alone. `fit` is that of their pool."""

    def __init__(self, base: Base, tie: float, *groups: Group) -> None:
        self._base, self._tie, self._parts = base, tie, [group.summary for group in groups]
        if len(groups) == 1:
            self.fit = fit_afresh(self._parts[0], base, SCORING_STEPS)
            return
        self._dofs = dofs = np.array([[part.n_rows - 1.0] for part in self._parts])
        squares = np.array([part.squares for part in self._parts])
        relative = squares * dofs.sum() / np.maximum(squares.sum(axis=0), 1e-300)
        ratios = _normalised((2 * tie + relative) / (2 * tie + dofs))
        self.fit = fit = fit_afresh(pool(self._parts, ratios), base, SCORING_STEPS)
        axes, values = fit.spectrum.axes[: fit.rank], np.maximum(fit.spectrum.values[: fit.rank], 1)
        inflation = (1 + (values - 1) @ axes**2) * (1 + (1 / values - 1) @ axes**2)
        self._precisions, explaining = tie + dofs * (1 + inflation) / 4, axes.T * (1 - 1 / values)
        starts = np.cumsum([0, *(part.root.shape[1] for part in self._parts[:-1])])
        for _ in range(RATIO_STEPS):  # of Fisher scoring
            root = pool(self._parts, ratios * fit.noise).root
            explained = np.add.reduceat(root * (explaining @ (axes @ root)), starts, axis=1).T
            slopes = (squares / (ratios * fit.noise) - explained - dofs) / 2 + tie / ratios - tie
            ratios = _normalised(ratios * np.clip(1 + slopes / self._precisions, 0.5, 2.0))
        self._ratios = ratios

    def weigh(self, given: list[Analyser], rng: Generator) -> tuple[list[Analyser], float]:
        """An analyser for each cluster, drawn unless `given`, and their log importance weight."""
        if len(self._parts) == 1:
            cluster, log_weight = weigh(
                self._parts[0], self._base, self.fit, [*given, NONE][0], rng
            )
            return [cluster], log_weight
        precisions, tie, (count, width) = self._precisions, self._tie, self._ratios.shape
        if given:
            errors = np.log([each.noise for each in given] / self._ratios)
        else:
            errors = rng.standard_normal(precisions.shape) / np.sqrt(precisions)
        # What the clusters' errors have in common is left to the pooled proposal.
        errors -= np.average(errors, axis=0, weights=precisions)
        log_proposal = (np.log(precisions) - precisions * errors**2 - LOG_2PI).sum() / 2
        log_proposal -= (np.log(precisions.sum(axis=0)) - LOG_2PI).sum() / 2
        ratios = _normalised(self._ratios * np.exp(errors))
        log_prior = width * (math.lgamma(count * tie) - count * math.lgamma(tie))
        log_prior -= tie * np.log(count * ratios).sum()
        log_jacobian = -(self._dofs * np.log(ratios)).sum() / 2

        pooled = pool(self._parts, ratios)
        fit = approximate(pooled, self._base, self.fit.noise, self.fit.spectrum.axes, SCORING_STEPS)
        first = given[0]._replace(noise=given[0].noise / ratios[0]) if given else NONE
        chosen, log_weight = weigh(pooled, self._base, fit, first, rng)
        drawn = [chosen._replace(noise=chosen.noise * own) for own in ratios]
        return drawn, log_weight + log_prior + log_jacobian - log_proposal


def _normalised(ratios: np.ndarray) -> np.ndarray:
    """To a harmonic mean of 1 in each column."""
    return ratios * (1 / ratios).mean(axis=0)
