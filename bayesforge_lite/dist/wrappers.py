"""See through what plates, `shape=`, `event=` and `mask=` wrap around a distribution."""

from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist


def unwrap(distribution: Any) -> tuple[Any, Any]:
    """The innermost distribution, and the mask over its batch axes (`True` if there is none)."""
    masks = []
    wrappers = (dist.ExpandedDistribution, dist.Independent, dist.MaskedDistribution)
    while type(distribution) in wrappers:
        if isinstance(distribution, dist.MaskedDistribution) and distribution._mask is not True:
            masks.append((distribution._mask, distribution.event_dim))
        distribution = distribution.base_dist
    combined: Any = True
    for mask, event_dim in masks:
        extra_axes = (1,) * (event_dim - distribution.event_dim)
        combined = combined & jnp.reshape(mask, jnp.shape(mask) + extra_axes)
    return distribution, combined
