"""Check the data against the compiled model, and find each chain a point of finite density."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from bayesforge_lite.handwritten import checks, sites
from bayesforge_lite.handwritten.density import Observation, Target
from bayesforge_lite.handwritten.nuts.chain import Walker
from bayesforge_lite.handwritten.unconstrained import free_value

TRIES = 100
RADIUS = 2.0


def check_data(walker: Walker) -> dict[str, Observation]:
    """Refuse impossible observations and indexes out of range; return the observations."""
    target = walker.executable.target
    chunk = walker.look(np.zeros(target.layout.size))
    for name, found in chunk.observations.items():
        slots = target.outputs.observations[name]
        if slots.refused not in target.program.varying:
            distribution = target.distributions[name]
            event_shape = found.value.shape[found.value.ndim - distribution.event_dim :]
            values = np.broadcast_to(found.value, found.refused.shape + event_shape)
            checks.check_observations(
                target.model.key_of(found.value) or name, name, values, found.refused, distribution
            )
    for lookup, (lowest, highest) in zip(
        walker.executable.lookups, chunk.index_ranges, strict=True
    ):
        checks.check_index(int(lowest), int(highest), lookup.length, target.model.arguments)
    return chunk.observations


def place(walkers: list[Walker]) -> None:
    """Move each walker to a start of its own."""
    target, strategy = walkers[0].executable.target, walkers[0].options.init_strategy
    draw = None if strategy is None else _compile_strategy(target, strategy)
    for walker in walkers:
        if not any(_stands(walker, position) for position in _candidates(walker, draw)):
            raise checks.no_finite_start(_failing_sites(walker), target.model.arguments)


def _candidates(walker: Walker, draw: Callable[[Any], Any] | None) -> Iterator[np.ndarray]:
    for _ in range(TRIES):
        if draw is None:
            yield walker.rng.uniform(-RADIUS, RADIUS, walker.layout.size)
        else:
            yield np.asarray(draw(np.uint32(walker.rng.integers(2**32))))


def _stands(walker: Walker, position: np.ndarray) -> bool:
    if walker.move_to(position):
        return True
    # NaNs that a mask keeps out of the density may be filled in, if the density stays the same.
    log_density = walker.point.log_density
    if walker.executable.has_gaps and np.isfinite(log_density):
        walker.fills_gaps = True
        walker.fills_gaps = walker.move_to(position) and walker.point.log_density == log_density
    return walker.fills_gaps


def _compile_strategy(target: Target, strategy: Callable[..., Any]) -> Callable[[Any], Any]:
    """One of NumPyro's `init_to_*` strategies, as a function from a seed to a position."""
    layout = target.layout
    strategy = strategy if isinstance(strategy, partial) else strategy()

    def value(site: sites.Site) -> Any:
        if sites.is_latent(site) and site["name"] in layout.shapes:
            return strategy(site)
        return sites.placeholder(site)

    def draw(seed: jax.Array) -> jax.Array:
        seeded = handlers.seed(target.model, jax.random.key(seed))
        trace = handlers.trace(handlers.substitute(seeded, substitute_fn=value)).get_trace()
        parts = [
            jnp.broadcast_to(free_value(trace[name], layout.mixture is not None), shape).ravel()
            for name, shape in layout.shapes.items()
        ]
        return jnp.concatenate(parts)

    with sites.staged_only():
        return jax.jit(draw).lower(np.uint32(0)).compile()


def _failing_sites(walker: Walker) -> list[str]:
    target = walker.executable.target
    evaluate = target.compiled(target.outputs.site_densities)
    densities = evaluate(walker.point.position[None])
    return [
        name
        for name, density in densities.items()
        if not np.isfinite(density).all() and not name.endswith("_log_det")
    ]
