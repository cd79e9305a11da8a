"""Discrete unknowns: summed out of the density, and drawn afterwards given each draw."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.infer.util import potential_energy
from numpyro.primitives import Messenger

from bayesforge_lite.handwritten import sites
from bayesforge_lite.handwritten.sites import Layout, Model, Site


class _AsEvents(Messenger):
    """Enumeration wants a plate for each batch axis, so those of `shape=` become event axes."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names
        super().__init__()

    def process_message(self, site: Site) -> None:
        if site["type"] == "sample" and site["name"] in self._names:
            site["fn"] = site["fn"].to_event()


def summed_out(
    model: Model, layout: Layout, values: dict[str, Array], is_constrained: bool
) -> tuple[Array, set[str]]:
    """The log density of the continuous unknowns alone, and the sites that those determine."""
    from numpyro.contrib.funsor import enum, log_density

    enumerated = enum(_prepared(model, layout), -layout.plate_depth - 1)
    with handlers.trace() as trace, handlers.seed(rng_seed=0):
        if is_constrained:
            total = log_density(enumerated, (), {}, values)[0]
        else:
            total = -potential_energy(enumerated, (), {}, values, enum=True)
    # Whatever depends on a discrete unknown has grown an axis.
    tracked = {
        name
        for name, shape in layout.recorded.items()
        if name not in layout.enumerated
        if jax.tree.map(np.shape, sites.as_arrays(trace[name]["value"])) == shape
    }
    return total, tracked | set(layout.shapes)


def draw_given(
    model: Model, layout: Layout, known: dict[str, Any], rng: np.random.Generator
) -> dict[str, Any]:
    """The other recorded sites, given the data and each `(chains, draws, ...)` known draw."""
    from numpyro.contrib.funsor import infer_discrete

    def one(inputs: tuple[Array, dict[str, Array]]) -> dict[str, Any]:
        seed, values = inputs
        given = handlers.seed(handlers.substitute(_prepared(model, layout), values), 0)
        drawn = infer_discrete(given, -layout.plate_depth - 1, rng_key=jax.random.key(seed))
        trace = handlers.trace(drawn).get_trace()
        return {
            name: jax.tree.map(
                lambda value, shape: value.reshape(shape),
                sites.as_arrays(trace[name]["value"]),
                layout.recorded[name],
            )
            for name in layout.recorded
            if name not in known
        }

    shape = known[next(iter(layout.shapes))].shape[:2]
    pooled = {name: np.concatenate(list(known[name])) for name in layout.shapes}
    seeds = rng.integers(2**32, size=np.prod(shape), dtype=np.uint32)
    with sites.tracing():
        found = jax.jit(lambda stack: jax.lax.map(one, stack))((seeds, pooled))
    return jax.tree.map(lambda each: np.array(each).reshape(shape + each.shape[1:]), found)


def _prepared(model: Model, layout: Layout) -> Callable[[], None]:
    from numpyro.contrib.funsor import config_enumerate

    known = sites.for_density(model, free={*layout.shapes, *layout.enumerated})
    return config_enumerate(_AsEvents(layout.unplated)(known))
