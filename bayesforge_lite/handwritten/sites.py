"""Find a model's sites without evaluating anything, and lay its unknowns out in one vector."""

import math
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from bayesforge_lite.data.arguments import model_arguments
from bayesforge_lite.dist.naming import ModelArguments
from bayesforge_lite.dist.wrappers import unwrap
from bayesforge_lite.handwritten import checks

Site = dict[str, Any]

_TRACING = threading.RLock()


@dataclass(frozen=True)
class Model:
    """A user's function with its data. Call it only on the thread that called `fit`."""

    function: Callable[..., Any]
    arguments: Mapping[str, Any]

    def __call__(self) -> None:
        arguments = model_arguments(self.arguments)  # a model may edit its arguments in place
        with ModelArguments(arguments):
            self.function(**arguments)

    def key_of(self, value: np.ndarray) -> str | None:
        """The argument that holds these numbers, if any."""
        for key, argument in self.arguments.items():
            is_alike = isinstance(argument, np.ndarray | jax.Array) and argument.size == value.size
            if is_alike and np.can_cast(argument.dtype, value.dtype, "same_kind"):
                rounded = np.asarray(argument).astype(value.dtype).reshape(value.shape)
                if np.array_equal(rounded, value, equal_nan=True):
                    return key
        return None


@contextmanager
def staged_only() -> Iterator[None]:
    """Stop NumPyro from validating parameters, which it does eagerly, one compilation an operation.

    `checks` does that work instead. Densities still vanish outside their support. One thread at a
    time may be in here, since NumPyro keeps one stack of handlers for the whole process.
    """
    family: Any = dist.Distribution
    with _TRACING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Out-of-support values")
        validate, family.validate_args = family.validate_args, lambda self, strict=True: None
        try:
            yield
        finally:
            family.validate_args = validate


@dataclass(frozen=True)
class Layout:
    """What one abstract run of the model showed.

    Attributes:
        shapes: Each continuous unknown's unconstrained shape, in the order of the vector.
        recorded: The shapes of the unknowns and tracked values, in the model's order.
        mixture: The observed mixture with the most rows, if any.
        mixture_rows: Its number of rows.
        enumerated: The discrete unknowns, which are summed out.
        plate_depth: How many batch axes the model uses.
    """

    shapes: dict[str, tuple[int, ...]]
    recorded: dict[str, tuple[int, ...]]
    mixture: str | None
    mixture_rows: int
    enumerated: tuple[str, ...]
    plate_depth: int

    @property
    def places(self) -> dict[str, slice]:
        """Where each unknown lies in the vector."""
        ends = np.cumsum([0, *map(math.prod, self.shapes.values())]).tolist()
        return dict(zip(self.shapes, map(slice, ends[:-1], ends[1:]), strict=True))

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def split(self, position: jax.Array) -> dict[str, jax.Array]:
        parts = jnp.split(position, [place.start for place in self.places.values()][1:])
        return {
            name: part.reshape(self.shapes[name])
            for name, part in zip(self.shapes, parts, strict=True)
        }


def is_latent(site: Site) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def is_observation(site: Site) -> bool:
    """Whether the site observes data; a `numpyro.factor` does not."""
    is_observed = site["type"] == "sample" and site["is_observed"]
    return is_observed and not isinstance(unwrap(site["fn"])[0], dist.Unit)


def is_mixture(site: Site) -> bool:
    return is_observation(site) and type(unwrap(site["fn"])[0]) is dist.MixtureSameFamily


def fixed_value(site: Site) -> jax.Array | None:
    """The value of a latent site that has only one."""
    base = unwrap(site["fn"])[0]
    if not isinstance(base, dist.Delta):
        return None
    return jnp.broadcast_to(base.v, site["fn"].shape(site["kwargs"].get("sample_shape", ())))


def run_with(model: Callable[[], None], values: Callable[[Site], Any]) -> dict[str, Site]:
    """The model's sites, with `values(site)` at each latent one."""
    substituted = handlers.substitute(model, substitute_fn=values)
    return handlers.trace(handlers.seed(substituted, jax.random.key(0))).get_trace()


def find_layout(model: Model) -> Layout:
    """Run the model on shapes alone, and refuse what NUTS could only get wrong."""
    found = []
    with staged_only(), checks.explaining():
        jax.eval_shape(lambda: found.append(_layout_of(run_with(model, placeholder))))
    return found[0]


def placeholder(site: Site) -> jax.Array | None:
    """A value of the right shape for a latent site."""
    if not is_latent(site) or site["value"] is not None:
        return None
    checks.check_latent(site)
    shape = site["fn"].shape(site["kwargs"].get("sample_shape", ()))
    if (value := fixed_value(site)) is not None:
        return value
    return jnp.zeros(shape, int if site["fn"].support.is_discrete else float)


def _layout_of(sites: dict[str, Site]) -> Layout:
    shapes, recorded, enumerated, mixtures, depth = {}, {}, [], {}, 0
    for name, site in sites.items():
        checks.check_site(site, is_observation(site))
        if site["type"] == "sample":
            batch_shape = jnp.shape(site["value"])[: jnp.ndim(site["value"]) - site["fn"].event_dim]
            depth = max(depth, len(batch_shape))
        if is_latent(site) and fixed_value(site) is None:
            if site["fn"].support.is_discrete:
                enumerated.append(name)
                continue
            shapes[name] = biject_to(site["fn"].support).inverse_shape(jnp.shape(site["value"]))
        if is_latent(site) or site["type"] == "deterministic":
            recorded[name] = jnp.shape(site["value"])
        if is_mixture(site):
            mixtures[name] = jnp.size(site["value"]) // math.prod(unwrap(site["fn"])[0].event_shape)
    if not sum(map(math.prod, shapes.values())):
        raise ValueError(
            "The model has no continuous unknown to fit. Give it a prior such as "
            "a = m.dist.normal(0, 1), without obs=, sample=True or create_obj=True."
        )
    mixture = None if enumerated else max(mixtures, key=mixtures.__getitem__, default=None)
    rows = mixtures[mixture] if mixture else 0
    return Layout(dict(sorted(shapes.items())), recorded, mixture, rows, tuple(enumerated), depth)
