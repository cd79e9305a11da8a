"""One step along a Hamiltonian trajectory.

Momenta are in whitened units: `scale`, a vector or a square root of the inverse mass matrix, maps
them to the position's.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayesforge_lite.handwritten.tuning import ENERGY_TOLERANCE, MOST_SUBSTEPS

Tree = TypeVar("Tree")


class PhasePoint(NamedTuple):
    """A point of phase space, with the log density there and its gradient."""

    position: Array
    momentum: Array
    gradient: Array
    log_density: Array

    @property
    def energy(self) -> Array:
        energy = (self.momentum**2).sum() / 2 - self.log_density
        return jnp.where(jnp.isfinite(energy), energy, jnp.inf)


class Move(NamedTuple):
    """Where a step ended, how many gradients it cost, and whether it can be retraced."""

    end: PhasePoint
    gradients: Array
    is_reversible: Array


Step = Callable[[PhasePoint, Array], Move]


def leapfrog(value_and_gradient: Callable[[Array], tuple[Array, Array]], scale: Array) -> Step:
    def step(state: PhasePoint, size: Array) -> Move:
        def kick(momentum: Array, gradient: Array) -> Array:
            return momentum + size / 2 * (gradient * scale if scale.ndim == 1 else gradient @ scale)

        halfway = kick(state.momentum, state.gradient)
        position = state.position + size * (scale * halfway if scale.ndim == 1 else scale @ halfway)
        log_density, gradient = value_and_gradient(position)
        end = PhasePoint(position, kick(halfway, gradient), gradient, log_density)
        return Move(end, jnp.int32(1), jnp.bool_(True))

    return step


class _Attempt(NamedTuple):
    so_far: Move
    substeps: Array
    is_retracing: Array


def refined(plain: Step) -> Step:
    """Halve a step until it keeps the energy, as in WALNUTS (Bou-Rabee et al. 2025).

    A mixture's spare component is as wide as its prior while empty and narrow once it takes rows,
    so no one step size suits it. The step is reversible, and the posterior kept, only if no
    coarser division would have passed on the way back; that is checked.
    """

    def step(start: PhasePoint, size: Array) -> Move:
        def attempt(now: _Attempt) -> _Attempt:
            origin = now.so_far.end
            part = jnp.where(now.is_retracing, -size, size) / now.substeps
            end = lax.fori_loop(0, now.substeps, lambda _, at: plain(at, part).end, origin)
            passes = (jnp.abs(end.energy - origin.energy) <= ENERGY_TOLERANCE) | (size == 0)
            arrives = ~now.is_retracing & (passes | (now.substeps == MOST_SUBSTEPS))
            is_reversible = ~(now.is_retracing & passes)
            move = Move(
                choose(arrives, end, origin), now.so_far.gradients + now.substeps, is_reversible
            )
            is_retracing = now.is_retracing | arrives
            substeps = jnp.where(is_retracing, now.substeps // 2, now.substeps * 2) * is_reversible
            return _Attempt(move, substeps, is_retracing)

        first = _Attempt(Move(start, jnp.int32(0), jnp.bool_(True)), jnp.int32(1), jnp.bool_(False))
        return lax.while_loop(lambda now: now.substeps > 0, attempt, first).so_far

    return step


def choose(condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    return jax.tree.map(lambda a, b: lax.select(condition, a, b), if_true, if_false)
