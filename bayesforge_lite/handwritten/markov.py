"""Discrete unknowns inside NumPyro's `scan`, which only its own enumeration can sum out.

That runs the model on arrays with an axis for each unknown, and asks more of how it is written.
"""

from collections.abc import Mapping

from jax import Array
from numpyro import handlers
from numpyro.primitives import Messenger

from bayesforge_lite.handwritten import checks, sites
from bayesforge_lite.handwritten.sites import Layout, Model, Site


class _Plated(Messenger):
    """Enumeration wants a plate for each batch axis, so those of `shape=` become event axes."""

    def __init__(self, layout: Layout, in_density: Mapping[str, tuple[str, ...]]) -> None:
        self._layout, self._in_density = layout, in_density
        super().__init__()

    def process_message(self, site: Site) -> None:
        if site["type"] == "sample" and site["name"] in self._layout.unplated:
            if self._in_density[site["name"]]:
                raise checks.needs_plate(site["name"], site["fn"].batch_shape[-1])
            site["fn"] = site["fn"].to_event()


def log_density(
    model: Model,
    layout: Layout,
    values: dict[str, Array],
    in_density: Mapping[str, tuple[str, ...]],
) -> Array:
    """That of the continuous unknowns alone. `in_density` gives each site's discrete parents."""
    from numpyro.contrib import funsor

    checked = handlers.substitute(model, substitute_fn=_check_support)  # it reaches into a scan
    known = sites.for_density(checked, free={*layout.shapes, *layout.enumerated})
    prepared = funsor.config_enumerate(_Plated(layout, in_density)(known))
    with handlers.seed(rng_seed=0):
        return funsor.log_density(funsor.enum(prepared, -layout.plate_depth - 1), (), {}, values)[0]


def _check_support(site: Site) -> None:
    if sites.is_latent(site) and site["fn"].has_enumerate_support:
        checks.check_counts_from_zero(site)
