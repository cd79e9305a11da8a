"""Cheaper forms of operations whose overhead dwarfs their work on tiny arrays."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesforge_lite.dist.small_matrices import MAX_SMALL, inverse_triangular, small_product

MAX_PRODUCT_TERMS = 4096


def cheaper_form(primitive: str, operands: list[Any], params: dict[str, Any]) -> Array | None:
    """The operation's result by plain arithmetic, or `None` to run it as it is."""
    if primitive == "triangular_solve":
        return _solve(*operands, **params)
    if primitive == "cumprod" and not params["reverse"]:
        series = jnp.moveaxis(operands[0], params["axis"], -1)
        if series.size * series.shape[-1] ** 2 <= MAX_PRODUCT_TERMS and series.dtype.kind == "f":
            return jnp.moveaxis(_running_product(series), -1, params["axis"])
    return None


def _solve(matrix: Array, right: Array, **options: bool) -> Array | None:
    is_plain = options["left_side"] and options["lower"] and not options["unit_diagonal"]
    if not is_plain or matrix.shape[-1] > MAX_SMALL or jnp.iscomplexobj(matrix):
        return None
    inverse = inverse_triangular(matrix)
    return small_product(inverse.mT if options["transpose_a"] else inverse, right)


@jax.custom_jvp
def _running_product(series: Array) -> Array:
    return jnp.where(np.tri(series.shape[-1], dtype=bool), series[..., None, :], 1).prod(axis=-1)


@_running_product.defjvp
def _running_product_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (series,), (change,) = primals, tangents
    up_to = np.tri(series.shape[-1], dtype=bool)
    all_but_one = up_to[:, None, :] & ~np.eye(len(up_to), dtype=bool)
    slopes = jnp.where(all_but_one, series[..., None, None, :], 1).prod(axis=-1) * up_to
    return _running_product(series), (slopes * change[..., None, :]).sum(axis=-1)
