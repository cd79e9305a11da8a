"""A proposal for a cluster's loadings and their number, given its noise.

With the scores integrated out, whitened rows follow probabilistic principal components, and the
posterior is nearly Gaussian in three sets of coordinates that no rotation changes:

- tilts: the loadings span the rows of `leading eigenvectors + tilts`, the tilts being orthogonal
  to those eigenvectors;
- strengths and shears: in the orthonormal basis of that span, the loadings' product with
  themselves has a Cholesky factor, with the roots of the strengths on its diagonal and the shears
  below it.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa import algebra
from bayesforge_lite.imifa.algebra import add_multiple, normalise, project_off, row_products
from bayesforge_lite.imifa.base import Base, log_rotations, log_slab_constant, slab_dof
from bayesforge_lite.imifa.proposals import factor_shape as shaping
from bayesforge_lite.imifa.proposals.factor_shape import FactorShape, Setting, shape_factor
from bayesforge_lite.imifa.proposals.spectrum import Spectrum, mean_beyond
from bayesforge_lite.imifa.tuning import HOPELESS, LEAST_RANK_WEIGHT
from bayesforge_lite.numerics.constants import LOG_2PI, LOG_PI
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.numerics.linalg import cholesky, solve_lower, solve_upper
from bayesforge_lite.numerics.variates import draw_gamma


@lean_kernel
def setting_for(spectrum: Spectrum, rank: int, dof: float, slab_scale: float) -> Setting:
    return Setting(dof, spectrum.axes.shape[1], rank, mean_beyond(spectrum, rank), slab_scale)


@allocating_kernel
def rank_probabilities(spectrum: Spectrum, dof: float, base: Base) -> np.ndarray:
    """The approximate posterior of the number of factors, up to the number of axes."""
    size = min(len(spectrum.values) + 1, len(base.log_rank_prior))
    weights, best, last = np.empty(size), -math.inf, -math.inf
    for rank in range(size):
        if base.log_rank_prior[rank] > -math.inf and last >= best - HOPELESS:
            setting = setting_for(spectrum, rank, dof, base.slab_scale)
            last = base.log_rank_prior[rank] + _log_evidence(spectrum, setting)
        weights[rank], best = last, max(best, last)
    total = 0.0
    for rank in range(size):
        allowed = base.log_rank_prior[rank] > -math.inf
        weights[rank] = math.exp(weights[rank] - best) + LEAST_RANK_WEIGHT if allowed else 0.0
        total += weights[rank]
    algebra.rescale(weights, 1 / total)
    return weights


@allocating_kernel
def _log_evidence(spectrum: Spectrum, setting: Setting) -> float:
    """Laplace's approximation of the Bayes factor of `setting.rank` factors against none."""
    dof, width, rank, _, scale = setting
    total = log_slab_constant(rank, width, scale) + log_rotations(rank)
    strengths, variances = np.empty(rank), np.empty(len(spectrum.values) + 1)
    looseness = 0.0
    for h in range(rank):
        shape = shape_factor(spectrum.values[h], h, setting)
        # Factors with no clear direction get in each other's way, which the rest leaves out.
        total -= looseness * (1 - shape.alignment)
        looseness += 1 - shape.alignment
        strength = strengths[h] = shape.strength
        total += dof / 2 * (spectrum.values[h] * strength / (1 + strength) - math.log1p(strength))
        total -= (slab_dof(rank) + width) / 2 * math.log(scale + strength)
        total += ((width - h) * math.log(strength) + LOG_2PI - math.log(shape.curvature)) / 2
        squares, log_volume = _tilt_variances(spectrum, h, shape, setting, variances)
        total += ((width - rank) * LOG_2PI + log_volume + 1 / shape.alignment - 1) / 2
        total += math.log(shape.alignment / (shape.alignment**2 + squares)) / 2
        for k in range(h):
            total += LOG_2PI / 2 + math.log(_shear_deviation(strengths[k], strength, setting))
    return total


@lean_kernel
def _tilt_variances(
    spectrum: Spectrum, h: int, shape: FactorShape, setting: Setting, variances: np.ndarray
) -> tuple[float, float]:
    """Fill in the variance of factor `h`'s direction along each later axis, and last off the axes.

    Returns the sums, over all these directions, of the variances' squares and of their logs.
    """
    size, squares, log_volume = len(spectrum.values), 0.0, 0.0
    pull = setting.dof * shape.strength / (1 + shape.strength)
    for axis in range(setting.rank, size + 1):
        value = spectrum.values[axis] if axis < size else mean_beyond(spectrum, size)
        variance = 1 / (1 / shape.alignment + pull * max(spectrum.values[h] - value, 0.0))
        copies = 1 if axis < size else setting.width - size
        variances[axis] = variance
        squares += copies * variance * variance
        log_volume += copies * math.log(variance)
    return squares, log_volume


@lean_kernel
def _tilt_dof(shape: FactorShape, squares: float, setting: Setting) -> float:
    """Tilts are multivariate t. With one degree of freedom the direction can be uniform."""
    return min(max(shape.alignment**2 / squares, 1.0), 4.0 * (setting.width - setting.rank) + 10)


@lean_kernel
def _shear_deviation(stronger: float, weaker: float, setting: Setting) -> float:
    dof, width, rank, _, scale = setting
    precision = dof * stronger / ((1 + stronger) * (1 + weaker))
    precision += (slab_dof(rank) + width) * scale / ((scale + stronger) * (scale + weaker))
    return 1 / math.sqrt(precision)


@allocating_kernel
def draw_loadings(spectrum: Spectrum, setting: Setting, rng: Generator) -> np.ndarray:
    """A draw of `setting.rank` orthogonal loadings."""
    rank, axes, size = setting.rank, spectrum.axes, len(spectrum.values)
    basis, triangle = np.zeros((rank, setting.width)), np.zeros((rank, rank))
    variances = np.empty(size + 1)
    for h in range(rank):
        shape, direction = shape_factor(spectrum.values[h], h, setting), basis[h]
        dof = _tilt_dof(shape, _tilt_variances(spectrum, h, shape, setting, variances)[0], setting)
        if size < setting.width:
            algebra.fill_normal(direction, rng)
            project_off(direction, axes)
            algebra.rescale(direction, math.sqrt(variances[size]))
        for axis in range(rank, size):
            add_multiple(direction, math.sqrt(variances[axis]) * rng.standard_normal(), axes[axis])
        lead = math.sqrt(shape.alignment * draw_gamma(dof / 2, dof / 2, rng))
        add_multiple(direction, lead, axes[h])
        project_off(direction, basis[:h])
        normalise(direction)

        strength = shape.strength * math.exp(shaping.draw_logistic(shape.curvature**-0.5, rng))
        triangle[h, h] = math.sqrt(strength)
        for k in range(h):
            deviation = _shear_deviation(triangle[k, k] ** 2, strength, setting)
            triangle[k, h] = shaping.draw_logistic(deviation, rng)
    loadings = algebra.product(triangle, basis)
    algebra.to_principal_axes(loadings)
    return loadings


@allocating_kernel
def log_loadings_proposal(spectrum: Spectrum, setting: Setting, loadings: np.ndarray) -> float:
    """The log density of `draw_loadings`, were its result then turned by a uniform rotation."""
    rank, axes, size = setting.rank, spectrum.axes, len(spectrum.values)
    basis, variances = _tilted_axes(axes[:rank], loadings), np.empty(size + 1)
    total = -log_rotations(rank)
    for h in range(rank):
        shape = shape_factor(spectrum.values[h], h, setting)
        squares, log_volume = _tilt_variances(spectrum, h, shape, setting, variances)
        tilt, distance = basis[h].copy(), 0.0
        for axis in range(size):
            along = algebra.inner(tilt, axes[axis])
            add_multiple(tilt, -along, axes[axis])
            distance += along * along / variances[axis] if axis >= rank else 0.0
        distance += algebra.square(tilt) / variances[size]
        dof, free = _tilt_dof(shape, squares, setting), setting.width - rank
        total += math.lgamma((dof + free) / 2) - math.lgamma(dof / 2) - log_volume / 2
        total += free / 2 * (math.log(shape.alignment / dof) - LOG_PI)
        total -= (dof + free) / 2 * math.log1p(shape.alignment * distance / dof)

    for h in range(rank):
        project_off(basis[h], basis[:h])
        total += setting.width * math.log(normalise(basis[h]))
    within = row_products(basis, loadings)
    triangle = row_products(within, within)
    cholesky(triangle, rank)
    for h in range(rank):
        shape, strength = shape_factor(spectrum.values[h], h, setting), triangle[h, h] ** 2
        total += shaping.log_logistic(math.log(strength / shape.strength), shape.curvature**-0.5)
        total -= (setting.width - h) / 2 * math.log(strength)
        for k in range(h):
            deviation = _shear_deviation(triangle[k, k] ** 2, strength, setting)
            total += shaping.log_logistic(triangle[h, k], deviation)
    return total


@allocating_kernel
def _tilted_axes(axes: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """The rows in the span of `loadings` whose projections on the span of `axes` are the axes."""
    rank, directions = len(axes), loadings.copy()
    for h in range(rank):
        normalise(directions[h])
    cosines, transposed = row_products(axes, directions), row_products(directions, axes)
    factor = row_products(transposed, transposed)
    cholesky(factor, rank)
    for h in range(rank):
        solve_lower(factor, cosines[h], rank)
        solve_upper(factor, cosines[h], rank)
    return algebra.product(cosines, directions)
