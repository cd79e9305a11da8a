"""One draw of NumPyro's No-U-Turn sampler, with the step size and mass matrix given to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.infer.hmc_util import (
    IntegratorState,
    build_tree,
    euclidean_kinetic_energy,
    velocity_verlet,
)

from bayesforge_lite.handwritten.nuts import walnuts


class Point(NamedTuple):
    """A position, its log density, and the gradient of that."""

    position: Any
    log_density: Any
    gradient: Any


class Transition(NamedTuple):
    energy: Array
    accept_prob: Array
    num_steps: Array
    diverging: Array


def transition(
    slope: Callable[[Array], tuple[Array, Array]],
    start: Point,
    momentum: Array,
    inverse_mass: Array,
    *,
    key: Array,
    step_size: Array,
    depths: tuple[Any, int],
    tolerance: float | None,
) -> tuple[Point, Transition]:
    """The next point.

    Args:
        slope: The log density at a position, and its gradient.
        depths: The deepest tree now, and the deepest that the compiled code can take.
        tolerance: The error in energy past which a step is divided, if any.
    """
    # NumPyro differentiates a potential, so it is given one whose gradient is known.
    potential = jax.custom_vjp(lambda position: -slope(position)[0])
    potential.defvjp(
        lambda position: jax.tree.map(jnp.negative, slope(position)),
        lambda gradient, weight: (weight * gradient,),
    )
    step = velocity_verlet(potential, euclidean_kinetic_energy)[1]
    state = IntegratorState(start.position, momentum, -start.log_density, -start.gradient)
    if tolerance:
        step, state = walnuts.refined(step, state, inverse_mass, tolerance)
    tree = build_tree(
        step, euclidean_kinetic_energy, state, inverse_mass, step_size, key, max_tree_depth=depths
    )
    if tolerance:
        gradient = tree.z_proposal_grad.gradient
        accepted, steps, diverging = walnuts.totals(tree)
    else:
        gradient = tree.z_proposal_grad
        accepted, steps, diverging = tree.sum_accept_probs, tree.num_proposals, tree.diverging
    outcome = Transition(tree.z_proposal_energy, accepted / tree.num_proposals, steps, diverging)
    return Point(tree.z_proposal, -tree.z_proposal_pe, -gradient), outcome
