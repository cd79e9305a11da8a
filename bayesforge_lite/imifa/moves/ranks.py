"""Add or remove the weakest factor, by a reversible jump (Green 1995) without the scores.

The loadings are taken as strengths and orthogonal directions. A new direction is proposed near the
leading eigenvector of what the other factors leave. A birth's ratio is the product of those of the
ranks' priors, the strengths' priors and the likelihoods, over the new factor's proposal density.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa import algebra
from bayesforge_lite.imifa.algebra import add_multiple, inner, project_off, square
from bayesforge_lite.imifa.base import Base, log_multigamma, log_rotations, log_slab
from bayesforge_lite.imifa.proposals import factor_shape as shaping
from bayesforge_lite.imifa.tuning import POWER_STEPS, UNIFORM_SHARE, WIDENING
from bayesforge_lite.numerics.constants import LOG_PI
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.numerics.variates import accepts, draw_gamma


@allocating_kernel
def change_rank(
    loadings: np.ndarray, residuals: np.ndarray, base: Base, rng: Generator
) -> np.ndarray:
    """The loadings after one birth or death, given the weighted and whitened residuals."""
    width, count = residuals.shape
    is_birth = rng.random() < 0.5
    rank = len(loadings) + is_birth  # of the larger state
    if not 0 < rank < len(base.log_rank_prior):
        return loadings
    log_odds = base.log_rank_prior[rank] - base.log_rank_prior[rank - 1]
    if not math.isfinite(log_odds):
        return loadings

    kept, free = loadings[: rank - 1], width - rank
    leading, value, rest = _leading_residual(residuals, kept, rng)
    setting = shaping.Setting(1.0 * count, width, rank, rest, base.slab_scale)
    shape = shaping.shape_factor(value, rank - 1, setting)
    deviation = WIDENING / math.sqrt(shape.curvature)
    # The squared cosine to `leading` is Beta(focus, free / 2). A focus of 1/2 is uniform.
    focus = max(0.5, free / 2 * shape.alignment / max(1 - shape.alignment, 1e-12))

    larger = np.zeros((rank, width))
    for h in range(len(loadings)):
        add_multiple(larger[h], 1.0, loadings[h])
    weakest = larger[rank - 1]
    if is_birth:
        algebra.fill_normal(weakest, rng)
        project_off(weakest, kept)
        if rng.random() > UNIFORM_SHARE:
            add_multiple(weakest, -inner(weakest, leading), leading)
            add_multiple(weakest, math.sqrt(draw_gamma(focus, 0.5, rng)), leading)
        length = math.sqrt(shape.strength * math.exp(shaping.draw_logistic(deviation, rng)))
        algebra.rescale(weakest, length / math.sqrt(square(weakest)))
    strength = square(weakest)
    if rank > 1 and strength > square(kept[rank - 2]):
        return loadings

    log_odds += _log_spectrum(larger, base.slab_scale) - _log_spectrum(kept, base.slab_scale)
    along = square(_combine(residuals, weakest))
    log_odds += (along / (1 + strength) - count * math.log1p(strength)) / 2
    log_odds -= shaping.log_logistic(math.log(strength / shape.strength), deviation) - math.log(
        strength
    )
    log_odds -= _log_direction(inner(weakest, leading) ** 2 / strength, focus, free / 2)
    if not accepts(log_odds if is_birth else -log_odds, rng):
        return loadings
    return larger if is_birth else kept


@lean_kernel
def _log_spectrum(loadings: np.ndarray, slab_scale: float) -> float:
    """The log prior density of the ordered strengths."""
    rank, width = loadings.shape
    total = log_slab(loadings, slab_scale) + log_rotations(rank)
    total += width * rank / 2 * LOG_PI - log_multigamma(width / 2, rank)
    for h in range(rank):
        strength = square(loadings[h])
        total += (width - rank - 1) / 2 * math.log(strength)
        for k in range(h):
            total += math.log(square(loadings[k]) - strength)
    return total


@lean_kernel
def _log_direction(alignment: float, focus: float, half_free: float) -> float:
    """The log density of a proposed direction, relative to a uniform one."""
    focused = (focus - 0.5) * math.log(alignment) + math.lgamma(focus + half_free)
    focused += math.lgamma(0.5) - math.lgamma(focus) - math.lgamma(0.5 + half_free)
    return np.logaddexp(math.log(UNIFORM_SHARE), math.log1p(-UNIFORM_SHARE) + focused)


@allocating_kernel
def _combine(residuals: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Each row's product with `direction`."""
    products = np.zeros(residuals.shape[1])
    for j in range(len(direction)):
        add_multiple(products, direction[j], residuals[j])
    return products


@allocating_kernel
def _leading_residual(
    residuals: np.ndarray, kept: np.ndarray, rng: Generator
) -> tuple[np.ndarray, float, float]:
    """Outside the `kept` factors: the leading eigenvector, its value, and the others' mean."""
    width, count = residuals.shape
    leading = np.empty(width)
    algebra.fill_normal(leading, rng)
    project_off(leading, kept)
    for _ in range(POWER_STEPS):
        algebra.normalise(leading)
        products = _combine(residuals, leading)
        for j in range(width):
            leading[j] = inner(residuals[j], products) / count + leading[j] / 8
        project_off(leading, kept)
    value = algebra.normalise(leading) - 1 / 8
    left = 0.0
    for j in range(width):
        left += square(residuals[j])
    for h in range(len(kept)):
        left -= square(_combine(residuals, kept[h])) / square(kept[h])
    return leading, value, max(left / count - value, 0.0) / (width - len(kept) - 1)
