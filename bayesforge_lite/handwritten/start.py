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
from bayesforge_lite.handwritten.nuts.chain import NutsChain
from bayesforge_lite.handwritten.tuning import RADIUS, TRIES
from bayesforge_lite.handwritten.unconstrained import free_value


def check_data(chain: NutsChain) -> dict[str, Observation]:
    """Refuse impossible observations and indexes out of range; return the observations."""
    target = chain.executable.target
    chunk = chain.look(np.zeros(target.layout.size))
    for name, found in chunk.observations.items():
        slots = target.outputs.observations[name]
        if slots.refused not in target.program.varying:
            distribution = target.distributions[name]
            event_shape = found.value.shape[found.value.ndim - distribution.event_dim :]
            values = np.broadcast_to(found.value, found.refused.shape + event_shape)
            checks.check_observations(
                target.model.key_of(found.value) or name, name, values, found.refused, distribution
            )
    for lookup, (lowest, highest) in zip(chain.executable.lookups, chunk.index_ranges, strict=True):
        checks.check_index(int(lowest), int(highest), lookup.length, target.model.arguments)
    return chunk.observations


def place(chains: list[NutsChain]) -> None:
    """Move each chain to a start of its own."""
    target, strategy = chains[0].executable.target, chains[0].options.init_strategy
    draw = None if strategy is None else _compile_strategy(target, strategy)
    for chain in chains:
        if not any(_stands(chain, position) for position in _candidates(chain, draw)):
            raise checks.no_finite_start(_failing_sites(chain), target.model.arguments)


def _candidates(chain: NutsChain, draw: Callable[[Any], Any] | None) -> Iterator[np.ndarray]:
    for _ in range(TRIES):
        if draw is None:
            yield chain.rng.uniform(-RADIUS, RADIUS, chain.layout.size)
        else:
            yield np.asarray(draw(np.uint32(chain.rng.integers(2**32))))


def _stands(chain: NutsChain, position: np.ndarray) -> bool:
    if chain.move_to(position):
        return True
    # NaNs that a mask keeps out of the density may be filled in, if the density stays the same.
    log_density = chain.point.log_density
    if chain.executable.has_gaps and np.isfinite(log_density):
        chain.fills_gaps = True
        chain.fills_gaps = chain.move_to(position) and chain.point.log_density == log_density
    return chain.fills_gaps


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


def _failing_sites(chain: NutsChain) -> list[str]:
    target = chain.executable.target
    evaluate = target.compiled(target.outputs.site_densities)
    densities = evaluate(chain.point.position[None])
    return [
        name
        for name, density in densities.items()
        if not np.isfinite(density).all() and not name.endswith("_log_det")
    ]
