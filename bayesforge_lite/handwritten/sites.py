"""Find a model's sites without evaluating anything, and lay its unknowns out in one vector."""

import math
import threading
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions import constraints
from numpyro.distributions.transforms import biject_to
from numpyro.primitives import Messenger

from bayesforge_lite.data.arguments import model_arguments
from bayesforge_lite.dist.naming import ModelArguments
from bayesforge_lite.dist.wrappers import unwrap
from bayesforge_lite.handwritten import checks
from bayesforge_lite.handwritten.conditioning import HELD, MarkConditioned, held_sites

Site = dict[str, Any]

_TRACING = threading.RLock()


@dataclass(frozen=True)
class Model:
    """A user's function with its data. Call it only on the thread that called `fit`."""

    function: Callable[..., Any]
    arguments: Mapping[str, Any]

    def __call__(self) -> None:
        with MarkConditioned(lambda name: name in self._held):
            self._run()

    def _run(self) -> None:
        arguments = model_arguments(self.arguments)  # a model may edit its arguments in place
        with ModelArguments(arguments):
            self.function(**arguments)

    @cached_property
    def _held(self) -> frozenset[str]:
        return held_sites(self._run, continuous_placeholder)

    def key_of(self, value: np.ndarray) -> str | None:
        """The argument that holds these numbers, if any."""
        for key, argument in self.arguments.items():
            is_alike = isinstance(argument, np.ndarray | jax.Array) and argument.size == value.size
            is_alike = is_alike and isinstance(argument.dtype, np.dtype)  # not a random key
            if is_alike and np.can_cast(argument.dtype, value.dtype, "same_kind"):
                rounded = np.asarray(argument).astype(value.dtype).reshape(value.shape)
                if np.array_equal(rounded, value, equal_nan=True):
                    return key
        return None


@contextmanager
def tracing() -> Iterator[None]:
    """One thread at a time may run a model: NumPyro keeps one stack of handlers for the process."""
    with _TRACING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Out-of-support values")  # `checks` names the site
        yield


@dataclass(frozen=True)
class Layout:
    """What one abstract run of the model showed.

    Attributes:
        shapes: Each continuous unknown's unconstrained shape, in the order of the vector.
        names: All the sites, in the model's order.
        recorded: The shapes of the unknowns and tracked values, in the model's order.
        mixture: The observed mixture with the most rows, if any.
        mixture_rows: Its number of rows.
        sticks: The Beta sites of a model that has one.
        enumerated: The discrete unknowns, which are summed out, and how many values each has.
        is_markov: Whether one of those may pass from step to step of NumPyro's `scan`.
        unplated: In that case, the sites that have batch axes and no plate.
        scanned: The sites inside NumPyro's `scan`.
        plate_depth: How many batch axes the model uses.
    """

    shapes: dict[str, tuple[int, ...]]
    names: tuple[str, ...]
    recorded: dict[str, Any]
    mixture: str | None
    mixture_rows: int
    sticks: tuple[str, ...]
    enumerated: dict[str, int]
    is_markov: bool
    unplated: tuple[str, ...]
    scanned: tuple[str, ...]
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
    """Whether the site observes data; a `numpyro.factor` or a held parameter does not."""
    is_observed = site["type"] == "sample" and site["is_observed"] and HELD not in site["infer"]
    return is_observed and not isinstance(unwrap(site["fn"])[0], dist.Unit)


def is_mixture(site: Site) -> bool:
    return is_observation(site) and type(unwrap(site["fn"])[0]) is dist.MixtureSameFamily


def fixed_value(site: Site) -> jax.Array | None:
    """The value of a latent site that has only one."""
    base = unwrap(site["fn"])[0]
    if not isinstance(base, dist.Delta):
        return None
    return jnp.broadcast_to(base.v, site["fn"].shape(site["kwargs"].get("sample_shape", ())))


def possible_values(site: Site) -> jax.Array:
    """Those of each entry of a discrete unknown."""
    checks.check_latent(site)
    try:
        return jnp.ravel(unwrap(site["fn"])[0].enumerate_support(expand=False))
    except NotImplementedError:
        raise checks.cannot_sum([site["name"]], "their range is not one and fixed") from None


def batch_shape(site: Site) -> tuple[int, ...]:
    own = jnp.shape(site["value"])[: jnp.ndim(site["value"]) - site["fn"].event_dim]
    return np.broadcast_shapes(own, site["fn"].batch_shape)


def log_probs(site: Site) -> jax.Array:
    """The site's term of the density, entry by entry."""
    found = jnp.asarray(site["fn"].log_prob(site["value"]))
    return found if site["scale"] is None else site["scale"] * found


def as_arrays(value: Any) -> Any:
    """A site's value as an array, or a tracked mapping as a dict of them."""
    if isinstance(value, Mapping):
        return {str(key): as_arrays(each) for key, each in value.items()}
    return jnp.asarray(value)


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Recorded values, with a tracked mapping's entries under `name.key`."""
    found: dict[str, Any] = {}
    for name, value in values.items():
        is_nested = isinstance(value, Mapping)
        found |= flattened(value, f"{prefix}{name}.") if is_nested else {prefix + name: value}
    return found


class _ObserveJaxArrays(Messenger):
    """NumPyro cannot test a NumPy array against a support that moves with the unknowns."""

    def process_message(self, site: Site) -> None:
        if is_observation(site):
            site["value"] = jnp.asarray(site["value"])


def for_density(model: Callable[[], None], free: Collection[str]) -> Callable[[], None]:
    """The model as NumPyro's density takes it, with a placeholder at any other latent site."""
    return handlers.substitute(
        _ObserveJaxArrays(model),
        substitute_fn=lambda site: None if site.get("name") in free else placeholder(site),
    )


class _ScanWatcher(Messenger):
    """Gives placeholders, and notes the sites that asked for theirs from inside NumPyro's scan.

    Attributes:
        remembered: Those of them whose scan lets a step depend on earlier ones.
        sizes: How many values each discrete unknown has.
    """

    def __init__(self) -> None:
        self.scanned: set[str] = set()
        self.remembered: set[str] = set()
        self.sizes: dict[str, int] = {}
        self._histories: list[int] = []
        super().__init__()

    def process_message(self, site: Site) -> None:
        if site["type"] == "control_flow":
            self._histories.append(site["kwargs"].get("history", 1))

    def postprocess_message(self, site: Site) -> None:
        if site["type"] == "control_flow":
            self._histories.pop()

    def value(self, site: Site) -> jax.Array | None:
        if self._histories and site["type"] == "sample":
            self.scanned.add(site["name"])
            if any(self._histories):
                self.remembered.add(site["name"])
        if is_latent(site) and fixed_value(site) is None and site["fn"].support.is_discrete:
            self.sizes[site["name"]] = len(possible_values(site))
        return placeholder(site)


def find_layout(model: Model) -> Layout:
    """Run the model on shapes alone, and refuse what NUTS could only get wrong."""
    found, watcher = [], _ScanWatcher()

    def run() -> None:
        substituted = handlers.substitute(watcher(model), substitute_fn=watcher.value)
        trace = handlers.trace(handlers.seed(substituted, 0)).get_trace()
        found.append(_layout_of(trace, watcher))

    with tracing(), checks.explaining():
        jax.eval_shape(run)
    return found[0]


def placeholder(site: Site) -> jax.Array | None:
    """A value of the right shape for a latent site."""
    if not is_latent(site) or site["value"] is not None:
        return None
    shape = site["fn"].shape(site["kwargs"].get("sample_shape", ()))
    if (value := fixed_value(site)) is not None:
        return value
    if site["fn"].support.is_discrete:
        return jnp.full(shape, possible_values(site)[0])
    return jnp.zeros(shape)


def continuous_placeholder(site: Site) -> jax.Array | None:
    """For a run on shapes that draws the discrete sites. An improper prior has no draws."""
    if not is_latent(site) or constraints.is_dependent(site["fn"].support):
        return None
    return None if site["fn"].support.is_discrete else placeholder(site)


def _is_stick(site: Site) -> bool:
    """Whether the site is a plain Beta, as the fractions of a stick-breaking prior are."""
    base, mask = unwrap(site["fn"])
    is_plain = mask is True and site["scale"] is None and not site["kwargs"].get("sample_shape")
    return type(base) is dist.Beta and is_plain


def _layout_of(sites: dict[str, Site], watcher: _ScanWatcher) -> Layout:
    shapes, recorded, enumerated, mixtures, depth = {}, {}, {}, {}, 0
    for name, site in sites.items():
        checks.check_site(site, is_observation(site))
        if site["type"] == "sample":
            depth = max(depth, jnp.ndim(site["value"]) - site["fn"].event_dim)
        if is_latent(site) and fixed_value(site) is None:
            if site["fn"].support.is_discrete:
                enumerated[name] = watcher.sizes[name]
            else:
                transform = biject_to(site["fn"].support)
                shapes[name] = transform.inverse_shape(jnp.shape(site["value"]))
        if is_latent(site) or site["type"] == "deterministic":
            recorded[name] = jax.tree.map(jnp.shape, as_arrays(site["value"]))
        if is_mixture(site):
            mixtures[name] = jnp.size(site["value"]) // math.prod(unwrap(site["fn"])[0].event_shape)
    if not sum(map(math.prod, shapes.values())):
        raise ValueError(
            "The model has no continuous unknown to fit. Give it a prior such as "
            "a = m.dist.normal(0, 1), without obs=, sample=True or create_obj=True."
        )
    mixture = None if enumerated else max(mixtures, key=mixtures.__getitem__, default=None)
    scanned, is_markov = watcher.scanned, not watcher.remembered.isdisjoint(enumerated)
    plain = {n: site for n, site in sites.items() if site["type"] == "sample" and n not in scanned}
    return Layout(
        shapes=dict(sorted(shapes.items())),
        names=tuple(sites),
        recorded=recorded,
        mixture=mixture,
        mixture_rows=mixtures[mixture] if mixture else 0,
        sticks=tuple(n for n in plain if mixture and n in shapes and _is_stick(plain[n])),
        enumerated=enumerated,
        is_markov=is_markov,
        unplated=tuple(n for n, site in plain.items() if is_markov and checks.lacks_plate(site)),
        scanned=tuple(sorted(scanned)),
        plate_depth=depth,
    )
