"""The log density of a Gaussian mixture, as matrix products.

A component's log density is linear in fixed features of the data (1, x and the products of x), so
all components cost one matrix product, and the gradient one more. That form cancels badly for very
tight, distant clusters and grows with the square of the width; there the rows are whitened instead.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from bayesforge_lite.dist.small_matrices import inverse_triangular
from bayesforge_lite.dist.wrappers import unwrap

MAX_FEATURE_COLUMNS = 24
MAX_FEATURE_CELLS = 50_000_000
# The rounding error that the feature form may make in one row's log density.
TOLERANCE = {"float64": 1e-10, "float32": 1e-4}
IMPOSSIBLE = -1e30  # a log probability of zero that keeps gradients finite
# Pinned labels that name no component: the row follows the mixture, or is left out.
FREE, IGNORED = -1, -2

# A GPU would otherwise round float32 products to 10 bits, which the feature form cannot bear.
_product = partial(jnp.matmul, precision="highest")


class Gaussians(NamedTuple):
    """`(K, D)` means, with `(K, D, D)` Cholesky factors or `(K, D)` standard deviations."""

    means: Any
    scales: Any


class MixtureRows(NamedTuple):
    """The observations.

    Attributes:
        values: `(D, N)`.
        counts: `(N,)`, how much each row counts; 0 for a masked one.
        pinned: `(N,)`, the component that each row is held in, `FREE` or `IGNORED`.
    """

    values: Any
    counts: Any
    pinned: Any

    @property
    def weights(self) -> Array:
        return jnp.where(self.pinned == IGNORED, 0, self.counts)


def namespace(*arrays: Any) -> Any:
    """NumPy, unless one of these is known only when the compiled code runs."""
    return jnp if any(isinstance(each, jax.core.Tracer) for each in arrays) else np


def as_gaussians(components: dist.Distribution) -> Gaussians | None:
    """The parameters of `(K,)` components, if they are Gaussian."""
    base, mask = unwrap(components)
    if mask is not True or len(components.batch_shape) != 1 or components.event_dim > 1:
        return None
    shape = (*components.batch_shape, *(components.event_shape or (1,)))
    if type(base) is dist.MultivariateNormal:
        trils = jnp.broadcast_to(base.scale_tril, (*shape, shape[1]))
        return Gaussians(_floats(jnp.broadcast_to(base.loc, shape)), jnp.tril(_floats(trils)))
    if type(base) is dist.Normal:
        pair = (jnp.broadcast_to(part, components.shape()) for part in (base.loc, base.scale))
        return Gaussians(*(_floats(part).reshape(shape) for part in pair))
    return None


def log_weights(mixing: dist.Distribution) -> Array:
    """Normalised log weights whose gradient stays finite at a weight of zero."""
    if isinstance(mixing, dist.CategoricalLogits):
        return jax.nn.log_softmax(jnp.maximum(mixing.logits, IMPOSSIBLE))
    weights = _floats(mixing.probs)  # type: ignore[attr-defined]
    is_zero = weights == 0
    logs = jnp.log(jnp.where(is_zero, 1, weights) / weights.sum(axis=-1, keepdims=True))
    return jnp.where(is_zero, IMPOSSIBLE, logs)


def component_log_densities(gaussians: Gaussians, values: Array) -> Array:
    """`(K, N)` log densities of `(D, N)` values."""
    standard, centred, log_normalisers = _standardise(gaussians, values, np.ones(values.shape[1]))
    return _whitened_logits(log_normalisers, *centred, standard)


def log_likelihood(log_weight: Array, gaussians: Gaussians, rows: MixtureRows) -> Array:
    """The mixture's log density, summed over the rows."""
    standard, centred, log_normalisers = _standardise(gaussians, rows.values, rows.counts)
    parameters = (log_weight + log_normalisers, *centred)
    rows = rows._replace(values=standard)
    width, size = standard.shape
    first, second = _pairs(gaussians.scales)
    too_wide = gaussians.scales.ndim == 3 and width > MAX_FEATURE_COLUMNS
    if too_wide or len(first) * size > MAX_FEATURE_CELLS:
        return _whitened_total(parameters, rows)
    products = standard[first] * standard[second]
    xp = namespace(standard)
    features = xp.concatenate([xp.ones_like(standard[:1]), standard, products])
    counted = xp.array(features.T * rows.counts[:, None], order="K" if xp is jnp else "C")
    return _fastest_total(parameters, rows, *lax.stop_gradient((features, counted)))


def sum_over_labels(logits: Array, rows: MixtureRows) -> Array:
    """The total log likelihood from `(K, N)` joint log densities of label and row."""
    return (_log_sum_exp(_pin(logits, rows.pinned)) * rows.weights).sum()


def _floats(values: Any) -> Array:
    return jnp.asarray(values, dtype=float)


def _standardise(
    gaussians: Gaussians, values: Any, counts: Any
) -> tuple[Array, tuple[Array, Array], Array]:
    """Rows, `(means, whiteners)` and log normalisers, in units where the data are near 1."""
    xp = namespace(values, counts)
    share = counts / xp.maximum(counts.sum(), 1e-30)
    centre = (values * share).sum(axis=1)
    spread = xp.sqrt(((values - centre[:, None]) ** 2 * share).sum(axis=1))
    spread = xp.where(spread > 0, spread, 1)
    if xp is jnp:
        centre, spread = lax.stop_gradient((centre, spread))
    if gaussians.scales.ndim == 3:
        sds = jnp.sum(gaussians.scales * np.eye(len(centre)), axis=-1)
        whiteners = inverse_triangular(gaussians.scales / spread[:, None])
    else:
        sds, whiteners = gaussians.scales, spread / gaussians.scales
    log_normalisers = -jnp.log(sds).sum(axis=1) - len(centre) * float(np.log(2 * np.pi)) / 2
    standard = xp.where(counts > 0, (values - centre[:, None]) / spread[:, None], 0)
    return standard, ((gaussians.means - centre) / spread, whiteners), log_normalisers


def _pairs(scales: Array) -> tuple[np.ndarray, ...]:
    """The pairs of columns whose products are features."""
    width = scales.shape[1]
    return np.triu_indices(width) if scales.ndim == 3 else np.diag_indices(width)


def _whitened_logits(offsets: Array, means: Array, whiteners: Array, standard: Array) -> Array:
    if whiteners.ndim == 2:
        residuals = (standard - means[:, :, None]) * whiteners[:, :, None]
    else:
        shifts = (whiteners * means[:, None, :]).sum(axis=2, keepdims=True)
        residuals = _product(whiteners, standard) - shifts
    return offsets[:, None] - (residuals**2).sum(axis=1) / 2


def _whitened_total(parameters: tuple, rows: MixtureRows) -> Array:
    offsets, means, whiteners = parameters
    return sum_over_labels(_whitened_logits(offsets, means, whiteners, rows.values), rows)


def _coefficients(offsets: Array, means: Array, whiteners: Array) -> Array:
    """`(K, features)`: each component's log density as a quadratic."""
    if whiteners.ndim == 2:
        quadratic, linear = -(whiteners**2) / 2, whiteners**2 * means
    else:
        precisions = (whiteners[:, :, :, None] * whiteners[:, :, None, :]).sum(axis=1)
        linear = (precisions * means[:, None, :]).sum(axis=2)
        rows = [precisions[:, i, i:] for i in range(means.shape[1])]
        first, second = _pairs(whiteners)
        quadratic = jnp.concatenate(rows, axis=1) * np.where(first == second, -0.5, -1.0)
    constant = offsets - (linear * means).sum(axis=1) / 2
    return jnp.concatenate([constant[:, None], linear, quadratic], axis=1)


def _feature_total_and_gradient(
    parameters: tuple, rows: MixtureRows, features: Array, counted_features: Array
) -> tuple[Array, tuple]:
    coefficients, pull_back = jax.vjp(_coefficients, *parameters)
    totals, responsibilities = _normalise(_pin(_product(coefficients, features), rows.pinned))
    pulls = _product(responsibilities * (rows.pinned != IGNORED), counted_features)
    return (totals * rows.weights).sum(), pull_back(pulls)


@jax.custom_jvp
def _fastest_total(parameters: tuple, rows: MixtureRows, features: Array, counted: Array) -> Array:
    return _whitened_total(parameters, rows)


@partial(_fastest_total.defjvp, symbolic_zeros=True)
def _fastest_total_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    parameters, rows, features, counted = primals
    if not all(isinstance(tangent, SymbolicZero) for tangent in tangents[1]):
        # The rows themselves are unknowns, so their features are not fixed.
        def total(parameters: tuple, values: Array, counts: Array) -> Array:
            return _whitened_total(parameters, MixtureRows(values, counts, rows.pinned))

        value, gradient = jax.value_and_grad(total, (0, 1, 2))(parameters, *rows[:2])
        return value, _inner_product(gradient, (tangents[0], *tangents[1][:2]))

    _, means, whiteners = parameters
    reach = whiteners * (means if whiteners.ndim == 2 else means[:, None, :])
    largest_term = (reach**2).reshape(len(means), -1).sum(axis=1).max()
    value, gradient = lax.cond(
        largest_term * jnp.finfo(means.dtype).eps < TOLERANCE[means.dtype.name],
        lambda: _feature_total_and_gradient(parameters, rows, features, counted),
        lambda: jax.value_and_grad(_whitened_total)(parameters, rows),
    )
    return value, _inner_product(gradient, tangents[0])


def _inner_product(gradient: tuple, tangents: tuple) -> Array:
    pairs = zip(jax.tree.leaves(gradient), jax.tree.leaves(tangents), strict=True)
    terms = [(slope * step).sum() for slope, step in pairs if not isinstance(step, SymbolicZero)]
    return sum(terms[1:], terms[0])


def _pin(logits: Array, pinned: Array) -> Array:
    allowed = (pinned < 0) | (pinned == jnp.arange(len(logits))[:, None])
    return jnp.where(allowed, logits, -jnp.inf)


def _normalise(logits: Array) -> tuple[Array, Array]:
    peak = logits.max(axis=0)
    scaled = jnp.exp(logits - peak)
    total = scaled.sum(axis=0)
    return peak + jnp.log(total), scaled * (1 / total)


@jax.custom_jvp
def _log_sum_exp(logits: Array) -> Array:
    return _normalise(logits)[0]


@_log_sum_exp.defjvp
def _log_sum_exp_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    totals, responsibilities = _normalise(primals[0])
    return totals, (responsibilities * tangents[0]).sum(axis=0)
