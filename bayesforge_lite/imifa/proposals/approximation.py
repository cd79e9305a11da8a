"""Fit an approximate posterior to a cluster's rows, and weigh draws against it.

The fit depends on the rows and the base measure alone, never on the cluster's present parameters,
so a move can find the same fit again to evaluate its own reversal.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa import tuning
from bayesforge_lite.imifa.algebra import over_deviations, product, square
from bayesforge_lite.imifa.analyser import ROUNDING_MARGIN, Analyser
from bayesforge_lite.imifa.base import Base, log_noise_prior, log_slab, noise_scale_posterior
from bayesforge_lite.imifa.proposals import loadings as of_loadings
from bayesforge_lite.imifa.proposals.factor_shape import shape_factor
from bayesforge_lite.imifa.proposals.noise import draw_noise, log_noise_proposal, newton_step
from bayesforge_lite.imifa.proposals.spectrum import Spectrum, Summary, extend_axes, refine_spectrum
from bayesforge_lite.imifa.tuning import NEGLIGIBLE_RANK, SPARE_AXES
from bayesforge_lite.numerics.constants import LOG_2PI
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.linalg import log_product
from bayesforge_lite.numerics.variates import draw_categorical


class Approximation(NamedTuple):
    """An approximate posterior.

    Attributes:
        noise: The mode of the noise.
        noise_root: `(blocks, size, size)` Cholesky factors of the log noise's precision.
        spectrum: Of the rows, whitened by `noise`.
        rank: The likeliest number of factors.
    """

    noise: np.ndarray
    noise_root: np.ndarray
    spectrum: Spectrum
    rank: int


def fit_afresh(summary: Summary, base: Base, most_steps: int) -> Approximation:
    """It starts from a noise that is too small, so that no factor hides in it."""
    rates = base.noise_shape * base.noise_level + summary.squares / 4
    noise = rates / (base.noise_shape + (summary.n_rows - 1) / 2)
    fewest, most = np.isinf(base.log_rank_prior).sum(), len(base.log_rank_prior) - 1
    size = min(max(fewest + SPARE_AXES, min(tuning.FIRST_AXES, most)), len(noise))
    return approximate(
        summary, base, noise, extend_axes(np.empty((0, len(noise))), size), most_steps
    )


@allocating_kernel
def approximate(
    summary: Summary, base: Base, noise: np.ndarray, axes: np.ndarray, most_steps: int
) -> Approximation:
    """Fisher scoring of the noise, with the loadings and their number integrated out."""
    width, dof, noise = len(noise), summary.n_rows - 1.0, noise.copy()
    most_axes = min(width, len(base.log_rank_prior) - 1 + SPARE_AXES)
    size = width if width <= tuning.MOST_COLUMNS_COUPLED else 1
    root, change = np.empty((width // size, size, size)), np.empty(width)
    powers, steps, slack = 4, 0, np.empty(width)
    while True:
        spectrum = refine_spectrum(summary, noise, axes, powers)
        axes, powers = spectrum.axes, 2
        shares, explained, likeliest = _expected_fit(spectrum, dof, base)
        if likeliest + SPARE_AXES > len(axes) < most_axes:
            axes, powers = extend_axes(axes, min(most_axes, len(axes) * 3 // 2 + 1)), 4
            continue
        stiffness, scale_rate = noise_scale_posterior(noise, base)
        for j in range(width):
            unexplained, noisy = summary.squares[j] / noise[j] - explained[-1], 1.0
            for h in range(len(axes)):
                unexplained -= explained[h] * axes[h, j] ** 2
                noisy -= shares[h] * axes[h, j] ** 2
            pull = base.noise_shape * base.noise_level[j] * stiffness / (scale_rate * noise[j])
            change[j] = (unexplained - dof) / 2 + pull - base.noise_shape
            slack[j] = min(pull, base.noise_shape) / math.sqrt(stiffness)
            block, place = root[j // size], j % size
            block[place, place] = dof / 2 * noisy * noisy + base.noise_shape * noisy
            block[place, place] += (pull + min(width, dof) * noisy / 2) * (1 - noisy)
            for k in range(place):
                coupling = 0.0
                for h in range(len(axes)):
                    coupling += shares[h] * axes[h, j] * axes[h, k]
                block[place, k] = dof / 2 * coupling * coupling
        gain = newton_step(root, slack, change)
        if steps == most_steps or not gain > tuning.SETTLED:
            return Approximation(noise, root, spectrum, likeliest)
        steps += 1
        for j in range(width):
            noise[j] *= min(max(1 + change[j], 0.3), 4.0)


@allocating_kernel
def _expected_fit(spectrum: Spectrum, dof: float, base: Base) -> tuple[np.ndarray, np.ndarray, int]:
    """What the factors explain, averaged over their number, and the likeliest number.

    `shares` is the part of the variance along each axis that is not noise. A column's explained
    scatter is its squared entries in the axes times `explained[:-1]`, plus `explained[-1]`.
    """
    probabilities, size = of_loadings.rank_probabilities(spectrum, dof, base), len(spectrum.values)
    shares, explained, likeliest, total = np.zeros(size), np.zeros(size + 1), 0, 1e-300
    for rank in range(len(probabilities)):
        total += probabilities[rank] if probabilities[rank] > NEGLIGIBLE_RANK else 0.0
        likeliest = rank if probabilities[rank] > probabilities[likeliest] else likeliest
    for rank in range(len(probabilities)):
        if probabilities[rank] > NEGLIGIBLE_RANK:
            setting, strayed = of_loadings.setting_for(spectrum, rank, dof, base.slab_scale), 0.0
            for h in range(rank):
                strength, _, alignment = shape_factor(spectrum.values[h], h, setting)
                share = probabilities[rank] / total * strength / (1 + strength)
                shares[h] += share * alignment
                explained[h] += dof * share * alignment * spectrum.values[h]
                strayed += dof * share * (1 - alignment) * setting.rest / (setting.width - rank)
            for h in range(rank):
                explained[h] -= strayed
            explained[size] += strayed
    return shares, explained, likeliest


@allocating_kernel
def weigh(
    summary: Summary, base: Base, fit: Approximation, given: Analyser, rng: Generator
) -> tuple[Analyser, float]:
    """Choose among importance draws of the noise and loadings, and average their weights.

    The average estimates the marginal likelihood of the rows' scatter. A `given` analyser is the
    first of the draws and is the one returned; one of no columns stands for none.
    """
    chosen, log_total, dof = given, -math.inf, summary.n_rows - 1.0
    for attempt in range(tuning.IMPORTANCE_DRAWS):
        is_given = attempt == 0 and len(given.noise) > 0
        noise = given.noise if is_given else draw_noise(fit.noise, fit.noise_root, rng)
        spectrum = refine_spectrum(summary, noise, fit.spectrum.axes, 2)
        probabilities = of_loadings.rank_probabilities(spectrum, dof, base)
        rank = len(given.loadings)
        if not is_given:
            rank = draw_categorical(np.log(probabilities), len(probabilities), rng)
        if rank >= len(probabilities):
            return given, math.inf
        setting = of_loadings.setting_for(spectrum, rank, dof, base.slab_scale)
        loadings = given.loadings if is_given else of_loadings.draw_loadings(spectrum, setting, rng)
        candidate = Analyser(summary.average, noise, loadings)

        log_weight = log_scatter_likelihood(candidate, summary) + log_noise_prior(noise, base)
        log_weight += base.log_rank_prior[rank] + log_slab(loadings, base.slab_scale)
        log_weight -= log_noise_proposal(fit.noise, fit.noise_root, noise)
        log_weight -= math.log(probabilities[rank])
        log_weight -= of_loadings.log_loadings_proposal(spectrum, setting, loadings)
        log_total = np.logaddexp(log_total, log_weight)
        if attempt == 0 or rng.random() < math.exp(log_weight - log_total):
            chosen = candidate
    return given if len(given.noise) else chosen, log_total - math.log(tuning.IMPORTANCE_DRAWS)


@allocating_kernel
def log_scatter_likelihood(cluster: Analyser, summary: Summary) -> float:
    """The rows' log likelihood, but for the terms of their average."""
    width, count = len(cluster.noise), summary.n_rows
    volume, distance = width * LOG_2PI + log_product(cluster.noise), 0.0
    for j in range(width):
        distance += ROUNDING_MARGIN * summary.squares[j] / cluster.noise[j]
    projected = product(over_deviations(cluster.loadings, cluster.noise), summary.root)
    for h in range(len(projected)):
        strength = square(cluster.loadings[h])
        volume += math.log1p(strength)
        distance -= square(projected[h]) / (1 + strength)
    return -((count - 1) * volume + distance) / 2
