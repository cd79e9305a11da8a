"""Find the priors that the data contradict."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy.special import chdtri

from bayesforge_lite.dist.wrappers import unwrap
from bayesforge_lite.handwritten.sites import Site
from bayesforge_lite.handwritten.tuning import CONFLICT_CHANCE, PRIOR_REACH
from bayesforge_lite.run.record import Finding

_REMEDY = "Scale the data to a mean of 0 and an sd of 1, as m.scale does, or widen that prior."
_TIES = " If a component's spread has shrunk onto tied values, give it a lower bound."


def remoteness(unknowns: Mapping[str, Site]) -> dict[str, Any]:
    """How far each site's remotest entry lies in its prior's tail. Past 1 is too far.

    It is the fall in log density from the prior's mean, over what a normal prior would seldom
    reach. A prior with no mean, such as a Cauchy, gives way to any data.
    """
    found = {}
    for name, site in unknowns.items():
        prior, mask = unwrap(site["fn"])
        # Many families have no mean, and one of the user's own need not get its shape right.
        with suppress(NotImplementedError, ArithmeticError, AttributeError, TypeError, ValueError):
            falls = prior.log_prob(prior.mean) - prior.log_prob(site["value"])
            falls = jnp.where(jnp.isfinite(falls) & mask, falls, 0)
            limit = chdtri(math.prod(prior.event_shape), CONFLICT_CHANCE / max(falls.size, 1)) / 2
            found[name] = falls.max(initial=0) / limit
    return found


def in_tails(
    at_draws: Sequence[Mapping[str, Any]], priors: Mapping[str, str], is_mixture: bool
) -> list[Finding]:
    """The sites whose `remoteness` is too great in most of some draws."""
    return [
        Finding(
            "prior_conflict",
            f"The posterior of {name!r} lies far out in the tail of its prior, {priors[name]}, so "
            f"the prior and the data disagree. {_REMEDY}{_TIES if is_mixture else ''}",
        )
        for name in priors
        if name in at_draws[0] and np.median([each[name] for each in at_draws]) > 1
    ]


class Shortfall(NamedTuple):
    """How far a mixture's median row lies from where a site's prior puts the components, in sds.

    The posterior does not show that: components stay where the prior wants them, and stretch.
    """

    site: str
    distance: float

    @classmethod
    def of(cls, site: str, means: np.ndarray, rows: np.ndarray) -> "Shortfall":
        """In the worst column, from `(..., D)` draws of the prior's means."""
        pooled = means.reshape(-1, rows.shape[1])
        gaps = np.nanmedian(np.abs(rows - pooled.mean(axis=0)), axis=0)
        spreads = np.where(np.ptp(pooled, axis=0) > 0, pooled.std(axis=0), np.inf)
        return cls(site, float(np.max(gaps / spreads)))

    @property
    def is_grave(self) -> bool:
        return bool(self.distance**2 > chdtri(1, CONFLICT_CHANCE))

    def findings(self, has_mixed: bool) -> list[Finding]:
        """A mild one is named only as the likely reason why the chains have not mixed."""
        message = (
            f"Half the rows lie over {self.distance:.1f} standard deviations from where the prior "
            f"of {self.site!r} puts the components, which must stretch to reach them. {_REMEDY}"
        )
        is_named = self.is_grave or (self.distance > PRIOR_REACH and not has_mixed)
        return [Finding("prior_conflict", message)] if is_named else []
