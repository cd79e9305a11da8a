"""An observed `mixture_same_family`: its density, and what its result needs from each draw."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro.primitives import Messenger

from bayesforge_lite.dist import gaussian_mixture
from bayesforge_lite.dist.gaussian_mixture import FREE, MixtureRows
from bayesforge_lite.dist.wrappers import unwrap
from bayesforge_lite.handwritten.mixtures.components import FlatDistribution
from bayesforge_lite.handwritten.sites import Site, is_mixture


class MixtureOutputs(NamedTuple):
    """One draw of the mixture.

    Attributes:
        logits: `(K, N)` joint log densities of label and row.
        counted: `(N,)`, false for a masked row.
        log_weights: `(K,)`, averaged over the rows if they vary by row.
        fingerprints: `(K,)` numbers that change whenever a component does.
        components: `Gaussians`, another `FlatDistribution`, or `None` if they vary by row.
        means: `(K, N)`, in that case, if each row is one number and its family has a mean.
    """

    logits: Any
    counted: Any
    log_weights: Any
    fingerprints: Any
    components: Any
    means: Any


class MixtureSites(Messenger):
    """Puts a factor that holds the fast density in the place of each observed mixture.

    Attributes:
        sites: Those sites as they were.
        entries: Their log densities by row.
        main: The draw of the one that is named.
    """

    def __init__(self, name: str | None, pinned: Array) -> None:
        self._name, self._pinned = name, pinned
        self.sites: dict[str, Site] = {}
        self.entries: dict[str, Array] = {}
        self.main: MixtureOutputs | None = None
        super().__init__()

    def process_message(self, site: Site) -> None:
        if self._name is None or not is_mixture(site):
            return
        name, is_main = site["name"], site["name"] == self._name
        total, self.entries[name], draw = _evaluate(site, self._pinned if is_main else None)
        self.sites[name], self.main = dict(site), draw if is_main else self.main
        site.update(fn=dist.Unit(total, validate_args=False), value=np.zeros(0), scale=None)

    def postprocess_message(self, site: Site) -> None:
        """The density has seen the factor by now, and the model gets its data back."""
        if site["type"] == "sample" and site["name"] in self.sites:
            site["value"] = jnp.asarray(self.sites[site["name"]]["value"])


def _evaluate(site: Site, pinned: Array | None) -> tuple[Array, Array, MixtureOutputs]:
    """The site's total log density, its log density by row, and the draw's description."""
    mixture, mask = unwrap(site["fn"])
    family, size = mixture.component_distribution, mixture.mixture_size
    # What NumPy can work out from the data now need not be worked out again for each gradient.
    xp = gaussian_mixture.namespace(site["value"], mask, site["scale"])
    value = xp.asarray(site["value"])
    batch_shape = np.broadcast_shapes(
        value.shape[: value.ndim - mixture.event_dim], jnp.shape(mask)
    )
    batch_shape = np.broadcast_shapes(batch_shape, mixture.batch_shape)
    count = math.prod(batch_shape)
    value = xp.broadcast_to(value, batch_shape + mixture.event_shape)
    counted = xp.broadcast_to(mask, batch_shape)
    if mask is not True:
        is_kept = counted.reshape(batch_shape + (1,) * mixture.event_dim)
        # Any row that counts is in the support.
        stand_in = value.reshape(count, *mixture.event_shape)[counted.argmax()]
        value = xp.where(is_kept, value, stand_in)
    counts = (counted * (1.0 if site["scale"] is None else site["scale"])).reshape(count)
    if pinned is None or len(pinned) != count:
        pinned = jnp.full(count, FREE)
    counts = xp.asarray(counts, float)
    rows = MixtureRows(value.reshape(count, -1).T.astype(float), counts, pinned)

    def by_component(array: Array) -> Array:
        return jnp.broadcast_to(array, (*batch_shape, size)).reshape(count, size).T

    log_weights = gaussian_mixture.log_weights(mixture.mixing_distribution)
    # A row pinned to a component of no weight must not drown the rest of the density.
    is_hopeless = (pinned.max() >= 0) & (log_weights <= gaussian_mixture.IMPOSSIBLE)
    log_weights = jnp.where(is_hopeless, -100, log_weights)
    varies_by_row = math.prod(mixture.batch_shape) > 1
    gaussians = None if mixture.batch_shape else gaussian_mixture.as_gaussians(family)
    if gaussians is None:
        densities = by_component(family.log_prob(jnp.expand_dims(value, mixture.mixture_dim)))
        total = gaussian_mixture.sum_over_labels(densities + by_component(log_weights), rows)
    else:
        densities = gaussian_mixture.component_log_densities(gaussians, rows.values)
        total = gaussian_mixture.log_likelihood(log_weights, gaussians, rows)

    densities = jnp.where(counted.reshape(count), densities, 0)
    logits = densities + by_component(log_weights)
    pointwise = (jax.nn.logsumexp(logits, axis=0) * rows.weights).reshape(batch_shape)
    if log_weights.ndim > 1:
        log_weights = jnp.log(jnp.exp(log_weights).reshape(-1, size).mean(axis=0))
    components = None if varies_by_row else gaussians or FlatDistribution.of(family)
    fingerprints = jnp.maximum(densities[:, :32], gaussian_mixture.IMPOSSIBLE).sum(axis=1)
    means = None
    if varies_by_row and not mixture.event_dim:
        with suppress(NotImplementedError):
            means = by_component(family.mean)
    counted = counted.reshape(count)
    return (
        total,
        pointwise,
        MixtureOutputs(logits, counted, log_weights, fingerprints, components, means),
    )
