"""Stick-breaking weights, for truncated mixtures written by hand."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

MAX_PRODUCT_TERMS = 4096


def mix_weights(beta: ArrayLike) -> jax.Array:
    """Turn K - 1 stick fractions, on the last axis, into K weights that sum to 1.

    Weight i is `beta[i]` times what the earlier breaks left; the last weight is the remainder.

    Args:
        beta: The share of the remaining stick that each break takes.

    Example:
        >>> m.models.dpmm.mix_weights([0.5, 0.5]).tolist()
        [0.5, 0.25, 0.25]
    """
    fractions = jnp.atleast_1d(jnp.asarray(beta))
    whole = jnp.ones((*fractions.shape[:-1], 1), fractions.dtype)
    is_small = fractions.size * fractions.shape[-1] ** 2 <= MAX_PRODUCT_TERMS
    rest = 1.0 - fractions
    products = _running_product(rest) if is_small else jnp.cumprod(rest, axis=-1)
    left = jnp.concatenate([whole, products], axis=-1)
    return left * jnp.concatenate([fractions, whole], axis=-1)


@jax.custom_jvp
def _running_product(series: jax.Array) -> jax.Array:
    """`cumprod` in one operation, where JAX's own takes many, and its gradient more."""
    return jnp.where(np.tri(series.shape[-1], dtype=bool), series[..., None, :], 1).prod(axis=-1)


@_running_product.defjvp
def _running_product_jvp(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    (series,), (change,) = primals, tangents
    up_to = np.tri(series.shape[-1], dtype=bool)
    all_but_one = up_to[:, None, :] & ~np.eye(len(up_to), dtype=bool)
    slopes = jnp.where(all_but_one, series[..., None, None, :], 1).prod(axis=-1) * up_to
    return _running_product(series), (slopes * change[..., None, :]).sum(axis=-1)
