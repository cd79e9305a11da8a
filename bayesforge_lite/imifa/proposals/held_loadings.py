"""Propose a cluster's noise for loadings that stay as they are.

Most of the error in a proposal lies in its loadings, so a move that holds them is far likelier
to pass wherever they need not change.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import (
    inner,
    over_deviations,
    product,
    row_products,
    square,
)
from bayesforge_lite.imifa.analyser import ROUNDING_MARGIN, Analyser
from bayesforge_lite.imifa.base import (
    Base,
    noise_rate,
)
from bayesforge_lite.imifa.moves.noise_scale import (
    likeliest_noise_scale,
    log_noise_prior,
    stiffness,
)
from bayesforge_lite.imifa.proposals.approximation import log_scatter_likelihood
from bayesforge_lite.imifa.proposals.noise import (
    NoiseFit,
    draw_noise,
    log_noise_proposal,
    newton_step,
)
from bayesforge_lite.imifa.proposals.spectrum import Summary
from bayesforge_lite.imifa.tuning import HELD_NOISE_STEPS, MOST_COLUMNS_COUPLED_IF_HELD, SETTLED
from bayesforge_lite.numerics.lean import allocating_kernel


@allocating_kernel
def weigh_noise(
    summary: Summary, base: Base, loadings: np.ndarray, given: np.ndarray, rng: Generator
) -> tuple[Analyser, float]:
    """The analyser with the `given` noise, or a drawn one if that is empty, and its log weight."""
    fit = _fit_noise(summary, base, loadings)
    noise = given if len(given) else draw_noise(fit, rng)
    cluster = Analyser(summary.average.copy(), noise, loadings)
    log_weight = log_scatter_likelihood(cluster, summary, base.rounding) + log_noise_prior(
        noise, base
    )
    return cluster, log_weight - log_noise_proposal(fit, noise)


@allocating_kernel
def _fit_noise(summary: Summary, base: Base, loadings: np.ndarray) -> NoiseFit:
    """Newton's method in the inverse deviations, in which the log likelihood is concave."""
    (rank, width), shape = loadings.shape, base.noise_shape
    power, explaining = shape + (summary.n_rows - 1) / 2, loadings.copy()
    for h in range(rank):
        share = 1 / math.sqrt(1 + square(loadings[h]))
        for j in range(width):
            explaining[h, j] *= share
    noise, size = np.empty(width), width if width <= MOST_COLUMNS_COUPLED_IF_HELD else 1
    scatter = np.zeros((width // size, size, size))  # times the whitened precision, cell by cell
    for j in range(width):
        variance = 1.0
        for h in range(rank):
            variance += loadings[h, j] ** 2
        noise[j] = noise_rate(base, 1.0, j, summary.mass) + summary.squares[j] / (2 * variance)
        noise[j] /= power
        for k in range(j - j % size, j + 1):
            precision = ROUNDING_MARGIN * (j == k)
            for h in range(rank):
                precision -= explaining[h, j] * explaining[h, k]
            products = inner(summary.root[j], summary.root[k])
            scatter[j // size, j % size, k % size] = precision * products

    root, change, slack = np.empty(scatter.shape), np.empty(width), np.empty(width)
    for _ in range(HELD_NOISE_STEPS):
        noise_scale = likeliest_noise_scale(base, noise)
        scaled = over_deviations(explaining, noise)
        pulls = row_products(product(scaled, summary.root), summary.root)
        for j in range(width):
            unexplained = ROUNDING_MARGIN * summary.squares[j] / noise[j]
            for h in range(rank):
                unexplained -= scaled[h, j] * pulls[h, j]
            prior = noise_rate(base, noise_scale, j, summary.mass) / noise[j]
            change[j] = unexplained / 2 + prior - power
            slack[j] = min(prior, shape) / math.sqrt(stiffness(base))
            block, place = j // size, j % size
            for k in range(place + 1):
                deviations = math.sqrt(noise[j] * noise[j - place + k])
                root[block, place, k] = scatter[block, place, k] / (4 * deviations)
            root[block, place, place] += (power + prior) / 2
        gain = newton_step(root, slack, change)
        for j in range(width):
            noise[j] /= min(max(1 - change[j] / 2, 0.4), 2.5) ** 2
        if not gain > SETTLED:
            break
    return NoiseFit(noise, root)
