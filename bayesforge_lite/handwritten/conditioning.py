"""Tell what `numpyro.handlers.condition` holds fixed from what it observes.

A conditioned site that other sites depend on is a parameter held at a value. It is neither scored
nor simulated. Any other conditioned site is data, just as if it had `obs=`.
"""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
from numpyro import handlers
from numpyro.ops.provenance import eval_provenance
from numpyro.primitives import Messenger

Site = dict[str, Any]
HELD = "is_held"  # the key of a site's `infer` that marks it


class MarkConditioned(Messenger):
    """Marks each conditioned site whose name passes a test."""

    def __init__(self, is_chosen: Callable[[str], bool]) -> None:
        self._is_chosen = is_chosen
        super().__init__()

    def process_message(self, site: Site) -> None:
        is_observed = site["type"] == "sample" and site["is_observed"]
        if not is_observed or "_scan_current_index" in site["infer"]:
            return
        if _lacked_obs() and self._is_chosen(site["name"]):
            site["infer"] = site["infer"] | {HELD: True}


def _lacked_obs() -> bool:
    """Whether the running `numpyro.sample` was given no `obs=`. Its message does not tell."""
    frame = inspect.currentframe()
    while frame and frame.f_code is not numpyro.sample.__code__:
        frame = frame.f_back
    return frame is not None and frame.f_locals["obs"] is None


def held_sites(model: Callable[[], None], placeholder: Callable[[Site], Any]) -> frozenset[str]:
    """The conditioned sites on which the density of another site depends."""
    marked = MarkConditioned(lambda _: True)(model)
    filled = handlers.substitute(marked, substitute_fn=placeholder)
    shapes = {}

    def samples(values: dict[str, Any]) -> dict[str, Site]:
        with handlers.block():
            given = handlers.seed(handlers.substitute(filled, values), 0)
            trace = handlers.trace(given).get_trace()
        return {name: site for name, site in trace.items() if site["type"] == "sample"}

    def find_shapes() -> None:
        for name, site in samples({}).items():
            if site["infer"].get(HELD):
                value = jnp.asarray(site["value"])
                shapes[name] = jax.ShapeDtypeStruct(value.shape, value.dtype)

    def terms(**values: Any) -> dict[str, Any]:
        return {name: site["fn"].log_prob(site["value"]) for name, site in samples(values).items()}

    jax.eval_shape(find_shapes)
    parents = eval_provenance(terms, **shapes)
    return frozenset(each for name, found in parents.items() for each in found if each != name)
