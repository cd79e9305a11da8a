"""Halve a leapfrog step until it keeps the energy, as in WALNUTS (Bou-Rabee et al. 2025).

A mixture's spare component is as wide as its prior while empty and narrow once it takes rows, so no
one step size suits it. The step is reversible, and the posterior kept, only if no coarser division
would have passed on the way back; that is checked.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpyro.infer.hmc_util import IntegratorState, euclidean_kinetic_energy

from bayesforge_lite.handwritten.tuning import MOST_SUBSTEPS

Step = Callable[[Array, Array, Any], IntegratorState]


class Trail(NamedTuple):
    """What NumPyro's tree carries along each of its two ends, in the place of a gradient.

    `ledger` holds the energy, the sum of acceptance probabilities, the gradients spent, and 1
    after a step that cannot be retraced.
    """

    gradient: Array
    ledger: Array


class _Attempt(NamedTuple):
    end: IntegratorState
    energy: Array
    gradients: Array
    substeps: Array
    is_retracing: Array
    is_reversible: Array


def refined(
    plain: Step, start: IntegratorState, inverse_mass: Array, tolerance: float
) -> tuple[Step, IntegratorState]:
    """The step, and the state to begin with, for NumPyro's `build_tree`."""

    def energy_of(state: IntegratorState) -> Array:
        energy = state.potential_energy + euclidean_kinetic_energy(inverse_mass, state.r)
        return jnp.where(jnp.isfinite(energy), energy, jnp.inf)

    def step(size: Array, _: Array, state: tuple) -> IntegratorState:
        position, momentum, _, (gradient, (energy, accepted, spent, _)) = state

        def attempt(now: _Attempt) -> _Attempt:
            part = jnp.where(now.is_retracing, -size, size) / now.substeps
            end = lax.fori_loop(
                0, now.substeps, lambda _, at: plain(part, inverse_mass, at), now.end
            )
            reached = energy_of(end)
            passes = (jnp.abs(reached - now.energy) <= tolerance) | (size == 0)
            arrives = ~now.is_retracing & (passes | (now.substeps == MOST_SUBSTEPS))
            is_reversible = ~(now.is_retracing & passes)
            is_retracing = now.is_retracing | arrives
            substeps = jnp.where(is_retracing, now.substeps // 2, now.substeps * 2) * is_reversible
            kept = jax.tree.map(lambda a, b: jnp.where(arrives, a, b), (end, reached), now[:2])
            gradients = now.gradients + now.substeps
            return _Attempt(kept[0], kept[1], gradients, substeps, is_retracing, is_reversible)

        origin = IntegratorState(position, momentum, energy, gradient)
        first = _Attempt(origin, energy, jnp.int32(0), jnp.int32(1), jnp.bool_(0), jnp.bool_(1))
        done = lax.while_loop(lambda now: now.substeps > 0, attempt, first)
        # For tuning, a step that had to be divided counts as rejected.
        chance = jnp.exp(jnp.minimum(first_energy - done.energy, 0)) * (done.gradients == 1)
        ledger = [done.energy, accepted + chance, spent + done.gradients, ~done.is_reversible]
        return done.end._replace(
            # An infinite energy makes the tree stop, and drop the branch.
            potential_energy=jnp.where(done.is_reversible, done.end.potential_energy, jnp.inf),
            z_grad=Trail(done.end.z_grad, jnp.stack(ledger)),
        )

    first_energy = energy_of(start)
    ledger = jnp.where(jnp.arange(4) == 0, first_energy, 0)
    return step, start._replace(z_grad=Trail(start.z_grad, ledger))


def totals(tree: Any) -> tuple[Array, Array, Array]:
    """A tree's sum of acceptance probabilities, its gradients, and whether it truly diverged."""
    _, accepted, spent, was_cut = tree.z_left_grad.ledger + tree.z_right_grad.ledger
    return accepted, spent.astype(jnp.int32), tree.diverging & (was_cut == 0)
