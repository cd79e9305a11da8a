"""A mass matrix that follows how many rows each component holds.

An empty component is as wide as its prior and a full one narrow, and the moves between draws change
which is which. A mass matrix may not depend on the position, so it depends on a noisy copy of the
counts. The density of that copy joins the model's for one draw, which keeps the posterior.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesforge_lite.handwritten.mixtures.slots import ComponentSlots
from bayesforge_lite.handwritten.nuts.kernel import Point
from bayesforge_lite.handwritten.tuning import (
    COUNT_NOISE,
    LEAST_INFORMATION,
    POOLED_ROWS,
    SPARE_ROWS,
)


class Occupancy(NamedTuple):
    """What the prior, and each row, say about a component. All are on the unconstrained scale.

    Attributes:
        rows: How many the mixture has.
        centre: `(P,)`, the mean of a component's parameters under the prior.
        spread: `(P,)`, their standard deviation.
        precision: `(P,)`, their precision given the rest, under the prior.
        break_precision: `(K - 1,)`, that of the breaks.
        information: `(K, P)`, the precision that one row adds. A swap takes it along.
    """

    rows: Any
    centre: Any
    spread: Any
    precision: Any
    break_precision: Any
    information: Any


def from_prior(slots: ComponentSlots, points: Point, rows: float) -> Occupancy:
    """From draws of the prior. Until `learned`, a row says as much as the prior does."""
    parameters = slots.parameters(points.position.astype(float))
    spread = np.maximum(parameters.std(axis=(0, 1)), np.finfo(points.position.dtype).eps)
    squares = np.square(points.gradient, dtype=float)
    precision = np.maximum(slots.parameters(squares).mean(axis=(0, 1)), spread**-2)
    return Occupancy(
        rows=rows,
        centre=parameters.mean(axis=(0, 1)),
        spread=spread,
        precision=precision,
        break_precision=slots.fractions(squares).mean(axis=0),
        information=np.broadcast_to(precision, slots.shape),
    )


def learned(
    slots: ComponentSlots, prior: Occupancy, points: Point, orders: np.ndarray
) -> Occupancy:
    """With the information that these draws' gradients show.

    `orders` names, for each draw, the row of `information` that each component then had.
    """
    draws, by_row = np.arange(len(orders))[:, None], np.argsort(orders, axis=1)
    with np.errstate(all="ignore"):
        weights = np.exp(slots.log_weights(points.position.astype(float), np))
    counts = np.maximum(prior.rows * weights[draws, by_row].mean(axis=0), 1e-9)[:, None]
    squares = np.square(slots.parameters(points.gradient)[draws, by_row], dtype=float).mean(axis=0)
    own = np.log(
        np.maximum(squares - prior.precision, LEAST_INFORMATION * prior.precision) / counts
    )
    pooled = (own * counts).sum(axis=0) / counts.sum()
    trust = counts**2 / (counts**2 + POOLED_ROWS**2)
    return prior._replace(information=np.exp(trust * own + (1 - trust) * pooled))


def noisy_copy(
    slots: ComponentSlots, rows: Array, position: Array, noise: Array
) -> tuple[Array, Callable[[Array], tuple[Array, Array]]]:
    """Counts near the position's; and their log density at any position, with its gradient."""

    def roots(at: Array) -> Array:
        """On this scale a count's own standard deviation is about 1."""
        return 2 * jnp.sqrt(1 + rows * jnp.exp(slots.log_weights(at)))

    copy = roots(position) + COUNT_NOISE * noise
    tether = jax.value_and_grad(lambda at: -jnp.square((copy - roots(at)) / COUNT_NOISE).sum() / 2)
    return jnp.square(jnp.maximum(copy, 2) / 2) - 1 + SPARE_ROWS, tether


def inverse_mass(slots: ComponentSlots, known: Occupancy, counts: Array, shared: Array) -> Array:
    """The diagonal for these counts. Unknowns that the components share keep theirs."""
    own, rest = counts[:-1], (counts * slots.is_later).sum(axis=1)
    stretches = jnp.exp(2 * slots.log_stretches(slots.fractions_for(jnp.log1p(counts))))
    of_breaks = known.break_precision + stretches * own * rest / (1 + own + rest)
    of_parameters = known.precision + known.information * counts[:, None]
    return slots.with_values(shared, 1 / of_parameters, 1 / of_breaks).astype(shared.dtype)
