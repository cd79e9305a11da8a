"""See through what plates, `shape=`, `event=` and `mask=` wrap around a distribution."""

import copy
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist


def unwrap(distribution: Any) -> tuple[Any, Any]:
    """The innermost distribution, and the mask over its batch axes (`True` if there is none)."""
    masks = []
    wrappers = (dist.ExpandedDistribution, dist.Independent, dist.MaskedDistribution)
    while type(distribution) in wrappers:
        if isinstance(distribution, dist.MaskedDistribution):
            masks.append((_mask_of(distribution), distribution.event_dim))
        distribution = distribution.base_dist
    combined: Any = True
    for mask, event_dim in masks:
        extra_axes = (1,) * (event_dim - distribution.event_dim)
        combined = combined & mask.reshape(mask.shape + extra_axes)
    return distribution, combined


def _mask_of(masked: Any) -> Any:
    """NumPyro has no public name for it, but it is the one leaf that is not the base's."""
    bare = copy.copy(masked)
    bare.base_dist = None
    if leaves := jax.tree.leaves(bare):
        return leaves[0]
    structure: Any = jax.tree.structure(dist.MaskedDistribution(masked.base_dist, True))
    return np.array(structure == jax.tree.structure(masked))
