"""Sum discrete variables out of a product of factors, and draw them back from the same sums.

This is tensor variable elimination (Obermeyer et al. 2019), and its backward sampling.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bayesforge_lite.dist.gaussian_mixture import IMPOSSIBLE
from bayesforge_lite.handwritten import checks
from bayesforge_lite.handwritten.tuning import LARGEST_TABLE


class Plate(NamedTuple):
    """An axis along which entries are independent, named by its plate or else by its place."""

    name: str | int
    length: int


Plates = tuple[Plate, ...]


class Factor(NamedTuple):
    """Log densities, with an axis for the values of each variable and then one for each plate."""

    table: Array
    variables: tuple[str, ...]
    plates: Plates


def eliminate(
    factors: Sequence[Factor], plates_of: Mapping[str, Plates]
) -> tuple[Array, list[Factor]]:
    """The log of the sum; and in turn, the factor whose first variable each step summed over."""
    # A finite floor keeps the gradient of a sum whose terms are all impossible.
    left = [
        _reduced(each._replace(table=jnp.maximum(each.table, IMPOSSIBLE)), plates_of)
        for each in factors
    ]
    steps, waiting = [], list(plates_of)
    while waiting:
        name = _next_variable(waiting, left, plates_of)
        waiting.remove(name)
        joint = _product([each for each in left if name in each.variables], name, plates_of[name])
        summed = Factor(jax.nn.logsumexp(joint.table, axis=0), joint.variables[1:], joint.plates)
        left = [each for each in left if name not in each.variables]
        left.append(_reduced(summed, plates_of))
        steps.append(joint)
    total = jnp.asarray(sum(each.table for each in left))
    return jnp.where(total < IMPOSSIBLE / 2, -jnp.inf, total), steps


def draw(steps: Sequence[Factor], plates_of: Mapping[str, Plates], key: Array) -> dict[str, Array]:
    """The number of each variable's value, along its plates."""
    drawn: dict[str, Array] = {}
    for joint, own_key in zip(steps[::-1], jax.random.split(key, len(steps)), strict=True):
        logits = given(joint, drawn, plates_of)
        drawn[joint.variables[0]] = jax.random.categorical(own_key, logits, axis=0)
    return drawn


def given(factor: Factor, known: Mapping[str, Array], plates_of: Mapping[str, Plates]) -> Array:
    """A factor's table at the values of those variables that are known."""
    table = factor.table
    for axis, name in reversed(list(enumerate(factor.variables))):
        if name in known:
            index = _aligned(known[name], plates_of[name], factor.plates)
            index = index.reshape((1,) * (table.ndim - index.ndim) + index.shape)
            table = jnp.take_along_axis(table, index, axis).squeeze(axis)
    return table


def _next_variable(
    waiting: list[str], factors: list[Factor], plates_of: Mapping[str, Plates]
) -> str:
    """Of those whose factors lie in no further plate, the one with the fewest neighbours."""
    neighbours = {}
    for name in waiting:
        own = [each for each in factors if name in each.variables]
        if all({*each.plates} <= {*plates_of[name]} for each in own):
            neighbours[name] = len({other for each in own for other in each.variables})
    if not neighbours:
        raise checks.cannot_sum(waiting, "they lie along different axes of the same observations")
    return min(neighbours, key=neighbours.__getitem__)


def _reduced(factor: Factor, plates_of: Mapping[str, Plates]) -> Factor:
    """Multiplied out along the plates that none of its variables lies in."""
    needed = {plate for name in factor.variables for plate in plates_of[name]}
    first = len(factor.variables)
    axes = [axis for axis, plate in enumerate(factor.plates, first) if plate not in needed]
    kept = tuple(plate for plate in factor.plates if plate in needed)
    return Factor(factor.table.sum(axis=axes), factor.variables, kept)


def _product(factors: list[Factor], first: str, plates: Plates) -> Factor:
    variables = tuple(dict.fromkeys([first, *(n for each in factors for n in each.variables)]))
    axes = (*variables, *plates)
    tables = [_aligned(each.table, (*each.variables, *each.plates), axes) for each in factors]
    if math.prod(jnp.broadcast_shapes(*(each.shape for each in tables))) > LARGEST_TABLE:
        raise checks.cannot_sum(variables, "together they have too many values")
    return Factor(sum(tables[1:], tables[0]), variables, plates)


def _aligned(array: Array, own: tuple, wanted: tuple) -> Array:
    """An array whose axes have the labels `own`, made to broadcast along `wanted`."""
    ordered = array.transpose([own.index(label) for label in wanted if label in own])
    return jnp.expand_dims(ordered, [axis for axis, each in enumerate(wanted) if each not in own])
