"""The Indian buffet process (Griffiths & Ghahramani 2011)."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma, gammaln, xlogy
from jax.typing import ArrayLike
from numpyro.distributions import Distribution, constraints

from bayesforge_lite.data.arguments import whole_number

MAX_CELLS = 200_000_000


def stick_weights(nu: ArrayLike) -> jax.Array:
    """Each dish's probability, from stick fractions on the last axis (Teh et al. 2007).

    With `nu ~ Beta(alpha, 1)`, dish k is taken with probability `nu[0] * ... * nu[k]`. Unlike a
    mixture's weights these only fall, and their sum has expectation alpha, not 1.

    Args:
        nu: The share of the last length that each break keeps.

    Example:
        >>> m.models.ibp.stick_weights([0.5, 0.5]).tolist()
        [0.5, 0.25]
    """
    return jnp.cumprod(jnp.atleast_1d(jnp.asarray(nu)), axis=-1)


class IBP(Distribution):
    """Which of infinitely many dishes each of `n` customers takes.

    Customer i takes each dish with probability (its takers so far) / i, then Poisson(alpha / i)
    new ones. A draw is a 0/1 matrix `(n, dishes)` with no empty column, in order of first taking.
    Several draws at once are padded with empty columns to one width. The probability of a matrix
    is that of its equivalence class: the order of its columns, and empty ones, do not count.

    Args:
        alpha: The expected number of dishes that one customer takes.
        n: The number of customers.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {"alpha": constraints.positive}  # type: ignore[misc]
    support = constraints.independent(constraints.boolean, 2)
    pytree_aux_fields = ("n",)

    def __init__(self, alpha: ArrayLike, n: int, *, validate_args: bool | None = None) -> None:
        self.n = whole_number("n", np.asarray(n).item() if np.ndim(n) == 0 else n, 1)
        if not isinstance(alpha, jax.core.Tracer) and not np.all(np.asarray(alpha) > 0):
            raise ValueError(f"alpha must be above 0, not {alpha}.")
        self.alpha = alpha
        # The number of dishes varies; a width of 1 broadcasts against any.
        super().__init__(jnp.shape(alpha), (self.n, 1), validate_args=validate_args)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        if isinstance(key, jax.core.Tracer) or isinstance(self.alpha, jax.core.Tracer):
            raise TypeError(
                "The width of an IBP draw is random, so it cannot be a latent site of a compiled "
                "model. Give it obs=, draw it with sample=True, truncate it with "
                "m.models.ibp.stick_weights, or use m.models.ibp.fit."
            )
        rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        alphas = np.broadcast_to(np.asarray(self.alpha, float), sample_shape + self.batch_shape)
        cells = alphas.size * alphas.max(initial=0) * self.n * (1 + np.log(self.n))
        if cells > MAX_CELLS:
            raise ValueError(
                f"This IBP draw would hold about {cells:.1e} cells, and the limit is "
                f"{MAX_CELLS:.0e}. Lower alpha, n or shape."
            )
        draws = [_draw(alpha, self.n, rng) for alpha in alphas.ravel()]
        width = max((draw.shape[1] for draw in draws), default=0)
        padded = np.zeros((len(draws), self.n, width), np.int32)
        for room, draw in zip(padded, draws, strict=True):
            room[:, : draw.shape[1]] = draw
        return jnp.asarray(padded.reshape(*alphas.shape, self.n, width))

    def expand(self, batch_shape: Any) -> "IBP":
        alpha = jnp.broadcast_to(self.alpha, jnp.broadcast_shapes(self.batch_shape, batch_shape))
        return self if alpha.shape == self.batch_shape else IBP(alpha, self.n)

    def log_prob(self, value: ArrayLike, intermediates: Any = None) -> jax.Array:
        taken = jnp.asarray(value, float)
        if taken.ndim < 2 or taken.shape[-2] != self.n:
            raise ValueError(
                f"An IBP with n={self.n} needs a matrix of shape ({self.n}, dishes), one row a "
                f"customer, not one of shape {taken.shape}."
            )
        takers = taken.sum(axis=-2)
        shared = jnp.swapaxes(taken, -1, -2) @ taken
        is_same = (shared == takers[..., None]) & (shared == takers[..., None, :])
        # A column's rank among its copies: the product over the copies is their factorial.
        copy_number = jnp.tril(is_same).sum(axis=-1)
        per_dish = gammaln(jnp.maximum(takers, 1)) + gammaln(self.n - takers + 1)
        per_dish -= gammaln(self.n + 1.0) + jnp.log(copy_number)
        harmonic = digamma(self.n + 1.0) + np.euler_gamma
        log_prob = jnp.where(takers > 0, per_dish, 0).sum(axis=-1) - self.alpha * harmonic
        log_prob += xlogy((takers > 0).sum(axis=-1).astype(float), self.alpha)
        return jnp.where(jnp.all((taken == 0) | (taken == 1), axis=(-2, -1)), log_prob, -jnp.inf)


def _draw(alpha: float, customers: int, rng: np.random.Generator) -> np.ndarray:
    arrivals = np.arange(customers)
    first_taker = np.repeat(arrivals, rng.poisson(alpha / (arrivals + 1)))
    # Later customers form a Polya urn, which is a coin whose bias is drawn once.
    bias = rng.beta(1, first_taker + 1)
    follows = rng.random((customers, len(first_taker))) < bias
    return (arrivals[:, None] == first_taker) | (follows & (arrivals[:, None] > first_taker))
