"""Cheaper forms of operations whose overhead dwarfs their work on tiny arrays."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from bayesforge_lite.dist.small_matrices import MAX_SMALL, inverse_triangular, small_product


def cheaper_form(primitive: str, operands: list[Any], params: dict[str, Any]) -> Array | None:
    """The operation's result by plain arithmetic, or `None` to run it as it is."""
    if primitive == "triangular_solve":
        return _solve(*operands, **params)
    return None


def _solve(matrix: Array, right: Array, **options: bool) -> Array | None:
    is_plain = options["left_side"] and options["lower"] and not options["unit_diagonal"]
    if not is_plain or matrix.shape[-1] > MAX_SMALL or jnp.iscomplexobj(matrix):
        return None
    inverse = inverse_triangular(matrix)
    return small_product(inverse.mT if options["transpose_a"] else inverse, right)
