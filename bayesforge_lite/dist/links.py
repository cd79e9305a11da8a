"""`m.link`: functions between probabilities and the real line."""

import jax.numpy as jnp
from jax import Array
from jax.scipy import special

from bayesforge_lite.data.arguments import as_model_value
from bayesforge_lite.data.lookup import no_such_name


def logit(p: object) -> Array:
    """The log odds."""
    return special.logit(_floats(p))


def inv_logit(x: object) -> Array:
    """The probability with these log odds."""
    return special.expit(_floats(x))


def probit(p: object) -> Array:
    """The standard normal quantile."""
    return special.ndtri(_floats(p))


def inv_probit(x: object) -> Array:
    """The standard normal distribution function."""
    return special.ndtr(_floats(x))


def cloglog(p: object) -> Array:
    """`log(-log(1 - p))`."""
    return jnp.log(-jnp.log1p(-_floats(p)))


def inv_cloglog(x: object) -> Array:
    """`1 - exp(-exp(x))`."""
    return -jnp.expm1(-jnp.exp(_floats(x)))


def __getattr__(name: str) -> object:
    raise no_such_name("m.link", name, [each for each in globals() if each.endswith(("it", "log"))])


def _floats(values: object) -> Array:
    return jnp.asarray(as_model_value(values), dtype=float)
