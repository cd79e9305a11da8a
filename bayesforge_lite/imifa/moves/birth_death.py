"""The birth or death of a small cluster, by sequential allocation (after Dahl & Newcomb 2022).

No row may leave a cluster of the least size, and its few rows fit too well for a merge to pass.
A birth draws noise and loadings from the base measure, and then its rows, each by how well those
before it predict it. A death seats them elsewhere by their Gibbs chances. A birth's ratio is

    prior(more) / prior(fewer) * marginal(rows) / likelihood(rows, where they were)
        * P(seats) / (clusters * rows!) / (P(size) * P(rows, in their order))
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import log_softmax

from bayesforge_lite.imifa.analyser import Analyser, measure
from bayesforge_lite.imifa.base import draw_noise_and_loadings
from bayesforge_lite.imifa.moves import means
from bayesforge_lite.imifa.moves.sweep import MOVES
from bayesforge_lite.imifa.priors import log_partition_prior
from bayesforge_lite.imifa.proposals.approximation import log_scatter_likelihood
from bayesforge_lite.imifa.proposals.groups import draw_by
from bayesforge_lite.imifa.proposals.spectrum import summarise
from bayesforge_lite.imifa.state import unpack
from bayesforge_lite.imifa.tuning import BIRTH_SIZES
from bayesforge_lite.numerics.variates import accepts
from bayesforge_lite.run.acceptance import tallied

if TYPE_CHECKING:
    from bayesforge_lite.imifa.chain import FactorChain


def birth_or_death(chain: "FactorChain") -> None:
    rng, priors, labels = chain.rng, chain.priors, chain.labels.copy()
    analysers, superclusters = unpack(chain.clusters), chain.clusters.superclusters.tolist()
    if is_birth := rng.random() < 0.5:
        size = priors.fewest_rows + rng.integers(BIRTH_SIZES)
        if size + len(analysers) * priors.fewest_rows > len(labels):
            return
        densities, rows = chain.normal_densities(), np.full(size, -1)
        small = Analyser(np.empty(0), *draw_noise_and_loadings(chain.base, rng))
    else:
        k = rng.integers(len(analysers))
        rows, small = rng.permutation(np.flatnonzero(labels == k)), analysers.pop(k)
        is_shared = superclusters.pop(k) in superclusters
        if len(rows) >= priors.fewest_rows + BIRTH_SIZES or is_shared or not analysers:
            return
        densities = np.delete(chain.normal_densities(), k, axis=0)
        labels -= labels > k
        odds = _log_seats(densities, labels, rows)
        labels[rows] = (odds + rng.gumbel(size=odds.shape)).argmax(axis=0)

    present = densities[labels, np.arange(len(labels))]
    log_ratio = math.log(BIRTH_SIZES) - _log_allocation(chain, small, present, rows)
    left = np.bincount(np.delete(labels, rows), minlength=len(analysers))
    summary = summarise(chain.data, rows)
    small = small._replace(mean=summary.average.copy())
    log_ratio += log_scatter_likelihood(small, summary)
    log_ratio += means.log_average(small, summary.mass, priors)
    log_ratio += _log_seats(densities, labels, rows)[labels[rows], np.arange(len(rows))].sum()
    log_ratio -= present[rows].sum() + math.lgamma(len(rows) + 1) + math.log(len(left) + 1)
    log_ratio += log_partition_prior(priors, chain.alpha, np.r_[left, len(rows)])
    log_ratio -= log_partition_prior(priors, chain.alpha, np.bincount(labels))
    log_ratio -= math.log1p(len(left) / priors.sharing_alpha)
    has_rows = int(left.min()) >= priors.fewest_rows
    is_accepted = has_rows and accepts(log_ratio if is_birth else -log_ratio, rng)
    if tallied(chain.tally, MOVES.index("birth" if is_birth else "death"), is_accepted):
        if is_birth:
            means.replace_average(small, summary.mass, priors, rng)
            labels[rows] = len(left)
            analysers = [*analysers, small]
            superclusters = [*superclusters, -1]
        chain.labels = labels
        chain.hold(analysers, superclusters)


def _log_seats(densities: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`(clusters, rows)` log chances."""
    sizes = np.bincount(np.delete(labels, rows), minlength=len(densities))
    return log_softmax(densities[:, rows] + np.log(sizes)[:, None], axis=0)


def _log_allocation(
    chain: "FactorChain", small: Analyser, present: np.ndarray, rows: np.ndarray
) -> float:
    """The chance of `rows` in their order. Any that are -1 are drawn."""
    cells, weights = chain.data.cells, chain.data.weights
    total, odds, moment, mass = 0.0, np.zeros(len(weights)), np.zeros(len(cells)), 0.0
    for place in range(len(rows)):
        if place:
            distances = measure(small._replace(mean=moment / mass), cells)[0]
            inflation = 1 + weights / mass
            odds = -(weights * distances / inflation + len(cells) * np.log(inflation)) / 2 - present
            odds[rows[:place]] = -np.inf
        chances = np.exp(odds - odds.max())
        row = rows[place] = draw_by(chances, chain.rng) if rows[place] < 0 else rows[place]
        total += odds[row] - odds.max() - math.log(chances.sum())
        moment, mass = moment + weights[row] * cells[:, row], mass + weights[row]
    return total
