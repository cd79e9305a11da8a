"""Stick-breaking weights, for truncated mixtures written by hand."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def mix_weights(beta: ArrayLike) -> jax.Array:
    """Turn K - 1 stick fractions, on the last axis, into K weights that sum to 1.

    Weight i is `beta[i]` times what the earlier breaks left; the last weight is the remainder.
    """
    fractions = jnp.atleast_1d(jnp.asarray(beta))
    whole = jnp.ones((*fractions.shape[:-1], 1), fractions.dtype)
    left = jnp.concatenate([whole, jnp.cumprod(1 - fractions, axis=-1)], axis=-1)
    return left * jnp.concatenate([fractions, whole], axis=-1)
