"""A mixture's Beta sites move on the complementary log-log scale, and not on NumPyro's logit."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.scipy.special import betaln
from numpyro.primitives import Messenger

from bayesforge_lite.dist.wrappers import unwrap
from bayesforge_lite.handwritten.sites import Site


class Sticks(Messenger):
    """Gives these sites their values, and takes over their prior density.

    Attributes:
        log_density: That of the free values.
        log_jacobian: What that holds beyond the density of the fractions.
    """

    def __init__(self, free: dict[str, Array]) -> None:
        self._free = free
        self.log_density = self.log_jacobian = jnp.zeros(())
        super().__init__()

    def process_message(self, site: Site) -> None:
        if site["type"] == "sample" and site["name"] in self._free:
            site["value"], terms = _stick(self._free[site["name"]], unwrap(site["fn"])[0])
            self.log_density += terms.sum()
            self.log_jacobian += terms.sum() - site["fn"].log_prob(site["value"]).sum()
            site["fn"] = site["fn"].mask(False)


def free_stick(fraction: Array) -> Array:
    return jnp.log(-jnp.log1p(-fraction))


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
