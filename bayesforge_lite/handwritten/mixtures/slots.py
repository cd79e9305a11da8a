"""Where a truncated mixture's components and weights lie in a position."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


@dataclass(frozen=True)
class ComponentSlots:
    """The K weights break a stick, so the k-th break has the odds of weight k against the rest.

    Attributes:
        components: For each component, the places of its P parameters.
        breaks: The places of the K - 1 coordinates behind the weights.
        has_sticks: Whether those are Beta sites, on the scale of `sticks.py`, or else a Dirichlet
            one, on NumPyro's.
    """

    components: tuple[tuple[int, ...], ...]
    breaks: tuple[int, ...]
    has_sticks: bool

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.components), len(self.components[0])

    def parameters(self, position: Any) -> Any:
        """`(..., K, P)`."""
        return position[..., np.array(self.components)]

    def fractions(self, position: Any) -> Any:
        """`(..., K - 1)`: the breaks, on their unconstrained scale."""
        return position[..., np.array(self.breaks)]

    def log_weights(self, position: Any, xp: Any = jnp) -> Any:
        """`(..., K)`, computed by `xp`."""
        free = self.fractions(position)
        if self.has_sticks:
            left = -xp.exp(free)
            taken = xp.log(-xp.expm1(left))
        else:
            odds = free - self._offsets.astype(free.dtype)
            taken, left = -xp.logaddexp(0, -odds), -xp.logaddexp(0, odds)
        is_earlier = np.tri(self.shape[0], len(self.breaks), -1, bool)
        is_own = np.eye(*is_earlier.shape, dtype=bool)
        terms = xp.where(is_own, taken[..., None, :], xp.where(is_earlier, left[..., None, :], 0))
        return terms.sum(axis=-1)

    def with_values(self, position: Array, parameters: Array, fractions: Array) -> Array:
        """A vector like `position`, with these in their places."""
        places = np.arange(len(position))
        own = np.r_[np.ravel(self.components), self.breaks]
        places[own] = len(position) + np.arange(len(own))
        return jnp.concatenate([position, parameters.ravel(), fractions])[places]

    def fractions_for(self, log_weights: Array) -> Array:
        odds = log_weights[:-1] - jax.nn.logsumexp(
            jnp.where(self.is_later, log_weights, -jnp.inf), 1
        )
        return (
            jnp.log(jax.nn.softplus(odds))
            if self.has_sticks
            else odds + self._offsets.astype(odds.dtype)
        )

    def log_stretches(self, fractions: Array) -> Array:
        """The log of how fast each break's log odds change with its coordinate."""
        if self.has_sticks:
            return fractions - jnp.log(-jnp.expm1(-jnp.exp(fractions)))
        return jnp.zeros_like(fractions)

    @property
    def is_later(self) -> np.ndarray:
        """`(K - 1, K)`: the components that come after each break."""
        return ~np.tri(len(self.breaks), self.shape[0], dtype=bool)

    @property
    def _offsets(self) -> np.ndarray:
        return np.log(np.arange(len(self.breaks), 0, -1, dtype=float))
