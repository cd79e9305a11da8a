"""The No-U-Turn sampler (Hoffman & Gelman 2014), with multinomial draws (Betancourt 2017).

The tree is built iteratively (Phan, Pradhan & Jankowiak 2019). The gradient appears once and the
random numbers come from outside, which keeps compilation short.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bayesforge_lite.handwritten.nuts.integrator import PhasePoint, Step, choose
from bayesforge_lite.handwritten.tuning import DIVERGENT_ENERGY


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


class _Progress(NamedTuple):
    """What has been gathered along a stretch of the trajectory."""

    proposal: Point
    energy: Array
    log_weight: Array
    momentum_sum: Array
    accept_sum: Array
    steps: Array
    gradients: Array
    turning: Array
    diverging: Array


def uniform(seed: Array, counter: Array | int) -> Array:
    """The `counter`-th number in (0, 1) of the stream `seed`, by two rounds of Murmur's mixer."""
    bits = jnp.asarray(counter).astype(jnp.uint32)
    for key in (seed, ~seed):
        bits = bits + key
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
            bits = (bits ^ (bits >> shift)) * jnp.uint32(factor)
        bits = bits ^ (bits >> 16)
    return ((bits >> 9).astype(float) + 0.5) / 2**23


def transition(
    integrate: Step,
    start: Point,
    momentum: Array,
    seed: Array,
    *,
    step_size: Array,
    max_depth: Array,
    depth_limit: int,
) -> tuple[Point, Transition]:
    """One draw. `depth_limit` is the largest `max_depth` that the compiled code can take."""
    start_energy = (momentum**2).sum() / 2 - start.log_density

    def grow_branch(edge: PhasePoint, step: Array, tree: _Progress) -> tuple[PhasePoint, _Progress]:
        """A subtree as long as the whole tree so far, unless it turns or diverges first."""

        def is_growing(state: tuple) -> Array:
            branch = state[1]
            return (branch.steps <= tree.steps) & ~branch.turning & ~branch.diverging

        def add_leaf(state: tuple) -> tuple:
            edge, branch, checkpoints = state
            edge, gradients, is_reversible = integrate(edge, step)
            energy = edge.energy
            leaf_weight = jnp.where(jnp.isfinite(start_energy), start_energy - energy, 0)
            log_weight = jnp.logaddexp(branch.log_weight, leaf_weight)
            chance = jnp.exp(leaf_weight - log_weight)
            is_chosen = uniform(seed, 2 * (tree.steps + branch.steps)) < chance
            leaf = Point(edge.position, edge.log_density, edge.gradient)
            # Trapezoid sums: a difference of two is the distance between their leaves.
            travelled = branch.momentum_sum + edge.momentum / 2
            checkpoints, turning = _look_back(checkpoints, branch.steps, edge.momentum, travelled)
            branch = _Progress(
                *choose(is_chosen, (leaf, energy), (branch.proposal, branch.energy)),
                log_weight,
                branch.momentum_sum + edge.momentum,
                # For tuning, a step that had to be divided counts as rejected.
                branch.accept_sum + jnp.exp(jnp.minimum(leaf_weight, 0)) * (gradients == 1),
                branch.steps + 1,
                branch.gradients + gradients,
                turning | ~is_reversible,
                leaf_weight < -DIVERGENT_ENERGY,
            )
            return edge, branch, checkpoints

        empty = seedling._replace(log_weight=zero - jnp.inf, momentum_sum=jnp.zeros_like(momentum))
        checkpoints = jnp.zeros((depth_limit + 1, 2, len(momentum)), momentum.dtype)
        return lax.while_loop(is_growing, add_leaf, (edge, empty, checkpoints))[:2]

    def is_open(state: tuple) -> Array:
        tree = state[2]
        return (tree.steps < (1 << max_depth) - 1) & ~tree.turning & ~tree.diverging

    def double(state: tuple) -> tuple:
        back, front, tree = state
        forwards = uniform(seed, 4 * tree.steps + 1) < 0.5
        step = jnp.where(forwards, step_size, -step_size)
        edge, branch = grow_branch(choose(forwards, front, back), step, tree)
        back, front = choose(forwards, (back, edge), (edge, front))
        is_sound = ~branch.turning & ~branch.diverging
        chance = jnp.exp(branch.log_weight - tree.log_weight)
        is_chosen = is_sound & (uniform(seed, 4 * tree.steps + 3) < chance)
        momentum_sum = tree.momentum_sum + branch.momentum_sum
        span = momentum_sum - (back.momentum + front.momentum) / 2
        tree = _Progress(
            *choose(is_chosen, (branch.proposal, branch.energy), (tree.proposal, tree.energy)),
            jnp.logaddexp(tree.log_weight, branch.log_weight),
            momentum_sum,
            tree.accept_sum + branch.accept_sum,
            tree.steps + branch.steps,
            tree.gradients + branch.gradients,
            branch.turning | _turns_back(span, back.momentum, front.momentum),
            branch.diverging,
        )
        return back, front, tree

    zero, none, no = jnp.zeros_like(start_energy), jnp.int32(0), jnp.bool_(False)
    seedling = _Progress(start, start_energy, zero, momentum, zero, none, none, no, no)
    edge = PhasePoint(start.position, momentum, start.gradient, start.log_density)
    tree = lax.while_loop(is_open, double, (edge, edge, seedling))[2]
    outcome = Transition(tree.energy, tree.accept_sum / tree.steps, tree.gradients, tree.diverging)
    return tree.proposal, outcome


def _look_back(
    checkpoints: Array, leaf: Array, momentum: Array, travelled: Array
) -> tuple[Array, Array]:
    """Note an even leaf, which opens subtrees; test the subtrees that an odd leaf closes."""
    newest = lax.population_count(leaf >> 1)
    place = jnp.where(leaf & 1, len(checkpoints) - 1, newest)
    checkpoints = lax.dynamic_update_index_in_dim(
        checkpoints, jnp.stack([momentum, travelled]), place, 0
    )

    def test(back: Array, turning: Array) -> Array:
        first, before = lax.dynamic_index_in_dim(checkpoints, newest - back, keepdims=False)
        return turning | _turns_back(travelled - before, first, momentum)

    closed = lax.population_count(leaf & ~(leaf + 1))
    return checkpoints, lax.fori_loop(jnp.int32(0), closed, test, jnp.bool_(False))


def _turns_back(span: Array, first: Array, last: Array) -> Array:
    return jnp.minimum((span * first).sum(), (span * last).sum()) <= 0
