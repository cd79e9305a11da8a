"""Give each latent site its value from the unconstrained position, with the Jacobian's term."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.scipy.special import betaln
from numpyro.distributions.transforms import biject_to
from numpyro.distributions.util import sum_rightmost

from bayesforge_lite.dist.wrappers import unwrap
from bayesforge_lite.handwritten import sites
from bayesforge_lite.handwritten.sites import Site


class Constrainer:
    """A `substitute_fn` for NumPyro.

    Attributes:
        already_counted: Sites whose prior density is part of the factor added here.
    """

    def __init__(
        self, unconstrained: dict[str, Array], exact_sticks: bool, is_constrained: bool
    ) -> None:
        self.unconstrained = unconstrained
        self.exact_sticks, self.is_constrained = exact_sticks, is_constrained
        self.already_counted: set[str] = set()

    def __call__(self, site: Site) -> Any:
        name = site.get("name", "")
        if not sites.is_latent(site) or name not in self.unconstrained:
            return sites.placeholder(site)
        free = self.unconstrained[name]
        step = site["infer"].get("_scan_current_index")
        if step is not None:  # inside NumPyro's scan, a site sees one step at a time
            free = free[step]
        if self.is_constrained:
            return free
        if self.exact_sticks and is_stick(site):
            value, log_term = _stick(free, unwrap(site["fn"])[0])
            self.already_counted.add(name)
            batch_axes = len(site["fn"].batch_shape)
        else:
            transform = biject_to(site["fn"].support)
            value = transform(free)
            log_term = transform.log_abs_det_jacobian(free, value)
            batch_axes = jnp.ndim(value) - site["fn"].event_dim
        numpyro.factor(f"_{name}_log_det", sum_rightmost(log_term, jnp.ndim(log_term) - batch_axes))
        return value


def is_stick(site: Site) -> bool:
    """Whether the site is a plain Beta, as the fractions of a stick-breaking prior are."""
    base, mask = unwrap(site["fn"])
    is_plain = mask is True and site["scale"] is None and not site["kwargs"].get("sample_shape")
    return type(base) is dist.Beta and is_plain


def free_value(site: Site, exact_sticks: bool) -> Array:
    """The unconstrained form of a latent site's value."""
    if exact_sticks and is_stick(site):
        return jnp.log(-jnp.log1p(-site["value"]))
    return biject_to(site["fn"].support).inv(site["value"])


def _stick(free: Array, beta: dist.Beta) -> tuple[Array, Array]:
    """A fraction `1 - exp(-exp(free))`, and the log density of `free`.

    Under Beta(1, alpha), alpha only shifts `free`, where it would stretch a logit into a funnel;
    and the density stays exact when a small alpha puts the fraction within rounding of 1.
    """
    first, second = beta.concentration1, beta.concentration0
    hazard = jnp.exp(free)
    limits = jnp.finfo(free.dtype)
    fraction = jnp.clip(-jnp.expm1(-hazard), limits.tiny, 1 - limits.eps)
    log_density = free - second * hazard
    if not isinstance(first, Array) and np.all(first == 1):
        return fraction, log_density + jnp.log(second)
    log_fraction = jnp.where(free < -30, free, jnp.log(fraction))
    return fraction, log_density + (first - 1) * log_fraction - betaln(first, second)
