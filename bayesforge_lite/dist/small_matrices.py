"""Triangular inverses that avoid a LAPACK call, whose overhead dwarfs the work on a tiny matrix."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

MAX_SMALL = 4


def inverse_triangular(lower: Array) -> Array:
    """The inverses of a stack of lower triangular matrices."""
    size = lower.shape[-1]
    identity = np.eye(size, dtype=lower.dtype)
    if size > MAX_SMALL:
        return solve_triangular(lower, jnp.broadcast_to(identity, lower.shape), lower=True)
    # With a unit diagonal, the matrix is I - S for a nilpotent S, and its inverse I + S + S² + ...
    reciprocals = 1 / (lower * identity).sum(axis=-1)
    strict = -lower * np.tri(size, k=-1, dtype=lower.dtype) * reciprocals[..., :, None]
    series = identity + strict
    for _ in range(size - 2):
        series = identity + small_product(strict, series)
    return series * reciprocals[..., None, :]


def small_product(left: Array, right: Array) -> Array:
    """A matrix product that fuses with the arithmetic around it."""
    return (left[..., :, :, None] * right[..., None, :, :]).sum(axis=-2)
