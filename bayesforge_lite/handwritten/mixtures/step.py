"""One draw of a truncated mixture: moves between its components, and then NUTS."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesforge_lite.handwritten.mixtures import moves, occupancy
from bayesforge_lite.handwritten.mixtures.occupancy import Occupancy
from bayesforge_lite.handwritten.mixtures.slots import ComponentSlots
from bayesforge_lite.handwritten.nuts.kernel import Point, Transition
from bayesforge_lite.handwritten.tuning import LONGEST_TRAJECTORY, MOVES_A_DRAW


class Moving(NamedTuple):
    """A chain's tuning for these steps. While it is off, as in a start, a step is plain NUTS.

    Attributes:
        order: The row of `known.information` that each component has.
    """

    is_on: Any
    known: Occupancy
    order: Any

    @classmethod
    def off(cls, slots: ComponentSlots, dtype: np.dtype) -> "Moving":
        size, width = slots.shape
        shapes = [(), (width,), (width,), (width,), (size - 1,), (size, width)]
        known = Occupancy(*(np.ones(shape, dtype) for shape in shapes))
        return cls(np.bool_(False), known, np.arange(size, dtype=np.int32))


def noise_size(slots: ComponentSlots) -> int:
    return slots.shape[0] + MOVES_A_DRAW * (5 + slots.shape[1])


def noise(slots: ComponentSlots, rngs: list[np.random.Generator], count: int) -> np.ndarray:
    """For each draw, the noise of its counts and then the numbers of its moves."""
    chances = moves.chances(slots, rngs[1], count).reshape(count, -1)
    return np.c_[rngs[0].standard_normal((count, slots.shape[0])), chances]


def deepest_tree(moving: Moving, step_size: Array, allowed: Array) -> Array:
    enough = jnp.clip(jnp.ceil(jnp.log2(LONGEST_TRAJECTORY / step_size)), 1, allowed)
    return jnp.where(moving.is_on, enough.astype(allowed.dtype), allowed)


def step(
    transition: Callable[..., tuple[Point, Transition]],
    slope: Callable[[Array], tuple[Array, Array]],
    point: Point,
    momentum: Array,
    inverse_mass: Array,
    *,
    slots: ComponentSlots,
    moving: Moving,
    numbers: Array,
) -> tuple[Point, Transition, dict[str, Array]]:
    """The next point, how NUTS went, and the moves' new `order` and their `tally`.

    Args:
        transition: NUTS, from a slope, a point, a momentum and an inverse mass matrix.
        numbers: One draw's part of `noise`.
    """
    size, known = slots.shape[0], moving.known
    chances, count = numbers[size:].reshape(MOVES_A_DRAW, -1), MOVES_A_DRAW * moving.is_on
    point, order, tally = moves.sweep(slope, slots, known, point, moving.order, chances, count)

    known = known._replace(information=known.information[order])
    counts, tether = occupancy.noisy_copy(slots, known.rows, point.position, numbers[:size])
    own_mass = occupancy.inverse_mass(slots, known, counts, inverse_mass)
    own_mass = jnp.where(moving.is_on, own_mass, inverse_mass)

    def tethered(at: Point, sign: int = 1) -> Point:
        level, pull = (jnp.where(moving.is_on, sign * each, 0) for each in tether(at.position))
        return Point(at.position, at.log_density + level, at.gradient + pull)

    point, outcome = transition(
        lambda position: tethered(Point(position, *slope(position)))[1:],
        tethered(point),
        momentum * jnp.sqrt(inverse_mass / own_mass),
        own_mass,
    )
    return tethered(point, -1), outcome, {"order": order, "tally": tally}
