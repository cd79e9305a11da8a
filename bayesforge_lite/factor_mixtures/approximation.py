"""Fit an approximate posterior to a cluster's rows, and weigh draws against it.

The fit depends on the rows and the base measure alone, never on the cluster's present parameters,
so a move can find the same fit again to evaluate its own reversal.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factor_mixtures.algebra import (
    array_kernel,
    over_deviations,
    product,
    square,
)
from bayesforge_lite.factor_mixtures.analyser import (
    LOG_2PI,
    ROUNDING_MARGIN,
    Analyser,
    blur_distance,
    sum_of_logs,
)
from bayesforge_lite.factor_mixtures.base import Base, log_noise_prior, log_slab
from bayesforge_lite.factor_mixtures.factor_shape import shape_factor
from bayesforge_lite.factor_mixtures.loadings_proposal import (
    draw_loadings,
    log_loadings_proposal,
    rank_probabilities,
    setting_for,
)
from bayesforge_lite.factor_mixtures.spectrum import (
    Spectrum,
    Summary,
    extend_axes,
    refine_spectrum,
)
from bayesforge_lite.numerics.lean import lean_kernel
from bayesforge_lite.numerics.linalg import cholesky, solve_lower, solve_upper
from bayesforge_lite.numerics.variates import draw_gamma

# With more columns, the noise variances are nearly independent in the posterior.
_MOST_COLUMNS_COUPLED = 32
_SPARE_AXES = 3
_FIRST_AXES = 8
_SETTLED = 0.2  # nats that a step gains
_NEGLIGIBLE_RANK = 0.02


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


@array_kernel
def first_guess(summary: Summary, base: Base) -> tuple[np.ndarray, np.ndarray]:
    """A noise and axes to start from. The noise is too small, so that no factor hides in it."""
    width, count, shape = len(summary.average), summary.n_rows, base.noise_shape
    noise, fewest = np.empty(width), 0
    for j in range(width):
        scatter = summary.squares[j] / 2 + summary.mass * base.blur[j]
        noise[j] = (shape * base.noise_level[j] + scatter / 2) / (shape + (count - 1) / 2)
    while base.log_rank_prior[fewest] == -math.inf:
        fewest += 1
    size = max(fewest, min(_FIRST_AXES, len(base.log_rank_prior) - 1) - _SPARE_AXES) + _SPARE_AXES
    return noise, extend_axes(np.empty((0, width)), min(size, width))


@array_kernel
def approximate(
    summary: Summary, base: Base, noise: np.ndarray, axes: np.ndarray, most_steps: int
) -> Approximation:
    """Fisher scoring of the noise, with the loadings and their number integrated out."""
    width, dof, noise = len(noise), summary.n_rows - 1.0, noise.copy()
    most_axes = min(width, len(base.log_rank_prior) - 1 + _SPARE_AXES)
    size = width if width <= _MOST_COLUMNS_COUPLED else 1
    root, change = np.empty((width // size, size, size)), np.empty(width)
    powers, steps = 4, 0
    while True:
        spectrum = refine_spectrum(summary, noise, axes, powers)
        axes, powers = spectrum.axes, 2
        shares, explained, likeliest = _expected_fit(spectrum, dof, base)
        if likeliest + _SPARE_AXES > len(axes) < most_axes:
            axes, powers = extend_axes(axes, min(most_axes, len(axes) * 3 // 2 + 1)), 4
            continue
        for j in range(width):
            unexplained, noisy = summary.squares[j] / noise[j] - explained[-1], 1.0
            for h in range(len(axes)):
                unexplained -= explained[h] * axes[h, j] ** 2
                noisy -= shares[h] * axes[h, j] ** 2
            prior_rate = base.noise_shape * base.noise_level[j] + summary.mass * base.blur[j] / 2
            change[j] = (unexplained - dof) / 2 + prior_rate / noise[j] - base.noise_shape
            block, place = root[j // size], j % size
            block[place, place] = dof / 2 * noisy * noisy + base.noise_shape * noisy
            block[place, place] += (prior_rate / noise[j] + min(width, dof) * noisy / 2) * (
                1 - noisy
            )
            for k in range(place):
                coupling = 0.0
                for h in range(len(axes)):
                    coupling += shares[h] * axes[h, j] * axes[h, k]
                block[place, k] = dof / 2 * coupling * coupling
        gain = 0.0
        for b in range(len(root)):
            cholesky(root[b], size)
            gain += solve_lower(root[b], change[b * size : (b + 1) * size], size) / 2
            solve_upper(root[b], change[b * size : (b + 1) * size], size)
        if steps == most_steps or not gain > _SETTLED:
            return Approximation(noise, root, spectrum, likeliest)
        steps += 1
        for j in range(width):
            noise[j] *= min(max(1 + change[j], 0.3), 4.0)


@array_kernel
def _expected_fit(spectrum: Spectrum, dof: float, base: Base) -> tuple[np.ndarray, np.ndarray, int]:
    """What the factors explain, averaged over their number, and the likeliest number.

    `shares` is the part of the variance along each axis that is not noise. A column's explained
    scatter is its squared entries in the axes times `explained[:-1]`, plus `explained[-1]`.
    """
    probabilities, size = rank_probabilities(spectrum, dof, base), len(spectrum.values)
    shares, explained, likeliest, total = np.zeros(size), np.zeros(size + 1), 0, 1e-300
    for rank in range(len(probabilities)):
        total += probabilities[rank] if probabilities[rank] > _NEGLIGIBLE_RANK else 0.0
        likeliest = rank if probabilities[rank] > probabilities[likeliest] else likeliest
    for rank in range(len(probabilities)):
        if probabilities[rank] > _NEGLIGIBLE_RANK:
            setting, strayed = setting_for(spectrum, rank, dof, base.slab_scale), 0.0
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


@array_kernel
def weigh(
    summary: Summary, base: Base, fit: Approximation, given: Analyser, tries: int, rng: Generator
) -> tuple[Analyser, float]:
    """Choose among importance draws of the noise and loadings, and average their weights.

    The average estimates the marginal likelihood of the rows' scatter. A `given` analyser is the
    first of the `tries` and is the one returned; one of no columns stands for none.
    """
    chosen, log_total, dof = given, -math.inf, summary.n_rows - 1.0
    for attempt in range(tries):
        is_given = attempt == 0 and len(given.noise) > 0
        noise = given.noise if is_given else _draw_noise(fit, rng)
        spectrum = refine_spectrum(summary, noise, fit.spectrum.axes, 2)
        probabilities = rank_probabilities(spectrum, dof, base)
        rank = len(given.loadings) if is_given else _draw_rank(probabilities, rng)
        if rank >= len(probabilities):
            return given, math.inf
        setting = setting_for(spectrum, rank, dof, base.slab_scale)
        loadings = given.loadings if is_given else draw_loadings(spectrum, setting, rng)
        candidate = Analyser(summary.average.copy(), noise, loadings)

        log_weight = _log_scatter_likelihood(candidate, summary, base.blur)
        log_weight += log_noise_prior(noise, base.noise_shape, base.noise_level)
        log_weight += base.log_rank_prior[rank] + log_slab(loadings, base.slab_scale)
        log_weight -= _log_noise_proposal(fit, noise) + math.log(probabilities[rank])
        log_weight -= log_loadings_proposal(spectrum, setting, loadings)
        log_total = np.logaddexp(log_total, log_weight)
        if attempt == 0 or rng.random() < math.exp(log_weight - log_total):
            chosen = candidate
    return given if len(given.noise) else chosen, log_total - math.log(tries)


@lean_kernel
def _draw_rank(probabilities: np.ndarray, rng: Generator) -> int:
    rank, left = 0, rng.random() - probabilities[0]
    while left >= 0 and rank + 1 < len(probabilities):
        rank += 1
        left -= probabilities[rank]
    return rank


@array_kernel
def _log_scatter_likelihood(cluster: Analyser, summary: Summary, blur: np.ndarray) -> float:
    """The rows' log likelihood, but for the terms of their average."""
    width, count = len(blur), summary.n_rows
    volume, distance = width * LOG_2PI + sum_of_logs(cluster.noise), 0.0
    for j in range(width):
        distance += ROUNDING_MARGIN * summary.squares[j] / cluster.noise[j]
    projected = product(over_deviations(cluster.loadings, cluster.noise), summary.root)
    for h in range(len(projected)):
        strength = square(cluster.loadings[h])
        volume += math.log1p(strength)
        distance -= square(projected[h]) / (1 + strength)
    total = (count - 1) * volume + distance
    return -(total + summary.mass * blur_distance(cluster.noise, blur)) / 2


@array_kernel
def _draw_noise(fit: Approximation, rng: Generator) -> np.ndarray:
    """Log-gamma innovations, so that a variance coupled to no other is inverse gamma."""
    size, noise = fit.noise_root.shape[1], np.empty(len(fit.noise))
    for b in range(len(fit.noise_root)):
        root, shifts = fit.noise_root[b], noise[b * size : (b + 1) * size]
        for j in range(size):
            shape = root[j, j] ** 2
            shifts[j] = -root[j, j] * math.log(draw_gamma(shape, shape, rng))
        solve_upper(root, shifts, size)
    for j in range(len(noise)):
        noise[j] = fit.noise[j] * math.exp(noise[j])
    return noise


@array_kernel
def _log_noise_proposal(fit: Approximation, noise: np.ndarray) -> float:
    size, shifts, total = fit.noise_root.shape[1], np.empty(len(noise)), 0.0
    for j in range(len(noise)):
        shifts[j] = math.log(noise[j] / fit.noise[j])
    for b in range(len(fit.noise_root)):
        root = fit.noise_root[b]
        for j in range(size):
            shape, log_gamma = root[j, j] ** 2, 0.0
            for k in range(j, size):
                log_gamma -= root[k, j] * shifts[b * size + k] / root[j, j]
            total += shape * (math.log(shape) + log_gamma - math.exp(log_gamma)) - math.lgamma(
                shape
            )
    return total
