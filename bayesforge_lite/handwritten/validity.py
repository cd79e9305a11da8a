"""NumPyro's constraints on each distribution's arguments, which it cannot check under `jit`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.distributions import constraints

from bayesforge_lite.dist.wrappers import unwrap


class Argument(NamedTuple):
    """One argument of a distribution behind a site, and what it must be."""

    site: str
    family: str
    name: str
    constraint: str


def invalid_arguments(samples: dict[str, dict[str, Any]]) -> dict[Argument, jax.Array]:
    """Whether each argument breaks its constraint in an entry that counts."""
    found = {}
    for name, site in samples.items():
        base, mask = unwrap(site["fn"])
        for family in _families(base):
            for argument, value in family.get_args().items():
                constraint = family.arg_constraints[argument]
                if value is None or constraints.is_dependent(constraint):
                    continue
                # As a float, a typed whole number is passed to compiled code, and not built in.
                value = jnp.asarray(value, float if type(value) is int else None)
                is_invalid = ~jnp.asarray(constraint(jax.lax.stop_gradient(value)))
                # The axes of a nested distribution need not line up with the mask's.
                is_aligned = mask is True or family is base
                verdict = (is_invalid & mask).any() if is_aligned else is_invalid.all()
                title = type(constraint).__name__.lstrip("_")
                if isinstance(constraint, constraints.independent):
                    title = type(constraint.base_constraint).__name__.lstrip("_")
                found[Argument(name, type(family).__name__, argument, title)] = verdict
    return found


def _families(distribution: Any) -> Iterator[Any]:
    """A distribution, and all that it is built from."""
    if not isinstance(distribution, dist.Unit):  # a factor may be minus infinity
        yield distribution
    for part in vars(distribution).values():
        for each in part if isinstance(part, list) else [part]:
            if isinstance(each, dist.Distribution):
                yield from _families(each)
