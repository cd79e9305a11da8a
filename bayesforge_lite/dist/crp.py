"""The Chinese restaurant process."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from numpyro.distributions import Distribution, constraints
from numpyro.distributions.util import promote_shapes, validate_sample

from bayesforge_lite.data.arguments import whole_number


class CRP(Distribution):
    """The two-parameter Chinese restaurant process: a distribution on partitions of `n` customers.

    A draw holds each customer's table, numbered from 0 in order of opening. `log_prob` is the
    probability of the partition, so any whole numbers may name the tables.

    Args:
        alpha: The concentration. Customer `i` opens a table with probability
            `(alpha + discount * tables) / (alpha + i)`.
        n: The number of customers.
        discount: From 0, the Dirichlet process, up to but not including 1.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "alpha": constraints.positive,
        "discount": constraints.unit_interval,
    }
    support = constraints.independent(constraints.nonnegative_integer, 1)

    def __init__(
        self, alpha: Any, n: int, discount: Any = 0.0, *, validate_args: bool | None = None
    ) -> None:
        self.alpha, self.discount = promote_shapes(alpha, discount)
        batch_shape = jnp.broadcast_shapes(jnp.shape(alpha), jnp.shape(discount))
        super().__init__(batch_shape, (whole_number("n", n, 1),), validate_args=validate_args)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        shape, (n,) = sample_shape + self.batch_shape, self.event_shape
        alphas, discounts = (
            jnp.broadcast_to(x, shape).ravel() for x in (self.alpha, self.discount)
        )
        uniforms = jax.random.uniform(key, (alphas.size, n))
        return _seat_customers(alphas, discounts, uniforms).reshape(*shape, n)

    @validate_sample
    def log_prob(self, value: Any) -> jax.Array:
        (n,) = self.event_shape
        if jnp.shape(value)[-1:] != (n,):
            raise ValueError(
                f"A CRP of n={n} customers needs {n} table numbers, not shape {jnp.shape(value)}."
            )
        # Seat the customers table by table: each one's factor is then known from the sorted names.
        tables, customer = jnp.sort(jnp.asarray(value), axis=-1), jnp.arange(n)
        opens = (tables != jnp.roll(tables, 1, axis=-1)) | (customer == 0)
        n_before = customer - jax.lax.cummax(opens * customer, axis=tables.ndim - 1)
        alpha, discount = jnp.asarray(self.alpha), jnp.expand_dims(self.discount, -1)
        opening = alpha[..., None] + discount * (jnp.cumsum(opens, axis=-1) - 1)
        weights = jnp.where(opens, opening, n_before - discount)[..., 1:]
        return jnp.log(weights).sum(axis=-1) + gammaln(alpha + 1.0) - gammaln(alpha + n)


@jax.jit
@jax.vmap
def _seat_customers(alpha: jax.Array, discount: jax.Array, uniforms: jax.Array) -> jax.Array:
    """In linear time: a table's weight is 1 - discount, plus 1 for each customer who joined it."""

    def seat(state: tuple, uniform: jax.Array) -> tuple[tuple, jax.Array]:
        joined, n_joined, n_tables = state
        position = uniform * (alpha + n_joined + n_tables)
        by_table = jnp.floor((position - n_joined) / (1 - discount))
        by_table = jnp.minimum(by_table, n_tables).astype(int)
        table = jnp.where(position < n_joined, joined[position.astype(int)], by_table)
        opens = table == n_tables
        return (joined.at[n_joined].set(table), n_joined + ~opens, n_tables + opens), table

    return jax.lax.scan(seat, (jnp.zeros(len(uniforms), int), 0, 0), uniforms)[1]
