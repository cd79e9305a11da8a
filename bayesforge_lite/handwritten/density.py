"""Trace a model into one program: its log density, and all that is recorded or checked."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro import handlers
from numpyro.distributions import constraints

from bayesforge_lite.dist.wrappers import unwrap
from bayesforge_lite.handwritten import sites
from bayesforge_lite.handwritten.mixtures import site as mixture_site
from bayesforge_lite.handwritten.program import Program
from bayesforge_lite.handwritten.sites import Layout, Model, Site
from bayesforge_lite.handwritten.unconstrained import Constrainer


class Observation(NamedTuple):
    """An observed site's value, the entries that count, and those of them that it cannot give."""

    value: Any
    counted: Any
    refused: Any


class Outputs(NamedTuple):
    """The program's results; each leaf is a slot.

    Attributes:
        log_prior: The part of `log_density` that is not the likelihood, if there is one.
        log_jacobian: What `log_density` holds beyond the model's own joint density.
    """

    log_density: Any
    log_prior: Any
    log_jacobian: Any
    values: dict[str, Any]
    site_densities: dict[str, Any]
    pointwise: dict[str, Any]
    observations: dict[str, Observation]
    concentrations: dict[str, Any]
    mixture: mixture_site.MixtureOutputs | None


@dataclass(frozen=True)
class Target:
    """A model as a function of the unconstrained position and of the pinned labels.

    Attributes:
        distributions: Each site's innermost distribution, for its type and support alone.
    """

    model: Model
    layout: Layout
    program: Program
    distributions: dict[str, Any]

    @property
    def outputs(self) -> Outputs:
        return self.program.outputs

    @property
    def dtype(self) -> np.dtype:
        return self.program.types[self.program.inputs[0]].dtype

    def compiled(self, wanted: Any) -> Callable[[np.ndarray], Any]:
        """A function that evaluates `wanted` at a stack of positions, with no row pinned."""
        evaluate = self.program.compiled(wanted)
        unpinned = np.full(self.layout.mixture_rows, mixture_site.FREE, np.int32)
        return lambda positions: evaluate(positions, unpinned)


def trace_target(model: Model, is_constrained: bool = False) -> Target:
    """Run the user's function twice, on shapes alone: to find its unknowns, then to record it.

    With `is_constrained`, a position holds the unknowns' own values, untransformed.
    """
    layout = sites.find_layout(model)
    if is_constrained:
        layout = replace(layout, shapes={name: layout.recorded[name] for name in layout.shapes})
    distributions = {}

    def evaluate(position: Array, pinned: Array) -> Outputs:
        constrain = Constrainer(layout.split(position), layout.mixture is not None, is_constrained)
        trace = sites.run_with(model, constrain)
        samples = {name: site for name, site in trace.items() if site["type"] == "sample"}
        distributions.update({name: unwrap(site["fn"])[0] for name, site in samples.items()})
        outputs = _outputs(trace, layout, constrain.already_counted, pinned)
        if not layout.enumerated:
            return outputs
        return _summed_out(outputs, model, constrain, layout)

    with sites.staged_only():
        program = Program(
            evaluate,
            jax.ShapeDtypeStruct((layout.size,), jnp.result_type(float)),
            jax.ShapeDtypeStruct((layout.mixture_rows,), np.int32),
        )
    return Target(model, layout, program, distributions)


def _outputs(trace: dict[str, Site], layout: Layout, skipped: set[str], pinned: Array) -> Outputs:
    densities, pointwise, observations, mixture = {}, {}, {}, None
    for name, site in trace.items():
        if site["type"] != "sample" or name in skipped:
            continue
        if sites.is_mixture(site):
            is_main = name == layout.mixture
            total, entries, found = mixture_site.evaluate(site, pinned if is_main else None)
            mixture = found if is_main else mixture
        else:
            entries = _log_probs(site)
            total = entries.sum()
        densities[name] = total
        if sites.is_observation(site):
            pointwise[name], observations[name] = entries, _observation(site, entries.shape)
    values = {name: jnp.asarray(trace[name]["value"]) for name in layout.recorded}
    priors = {name: unwrap(trace[name]["fn"])[0] for name in layout.shapes}
    concentrations = {
        name: jnp.asarray(prior.concentration)
        for name, prior in priors.items()
        if mixture and isinstance(prior, dist.Dirichlet)
    }
    added = [f"_{name}_log_det" for name in layout.shapes if f"_{name}_log_det" in densities]
    of_prior = [name for name in densities if name in added or sites.is_latent(trace[name])]
    log_prior = (
        sum(densities[name] for name in of_prior) if len(of_prior) < len(densities) else None
    )
    log_jacobian = sum((densities[name] for name in added), jnp.zeros(()))
    log_jacobian -= sum(_log_probs(trace[name]).sum() for name in sorted(skipped))
    joint = sum(densities.values())
    return Outputs(
        joint,
        log_prior,
        log_jacobian,
        values,
        densities,
        pointwise,
        observations,
        concentrations,
        mixture,
    )


def _log_probs(site: Site) -> Array:
    # A transformed unknown lies in its support, unless that is only a bound on the true one.
    is_loose = type(unwrap(site["fn"])[0]) in (dist.TransformedDistribution, dist.MixtureGeneral)
    needs_check = site["is_observed"] or is_loose
    with nullcontext() if needs_check else numpyro.validation_enabled(False):
        log_probs = jnp.asarray(site["fn"].log_prob(jnp.asarray(site["value"])))
    return log_probs if site["scale"] is None else site["scale"] * log_probs


def _observation(site: Site, batch_shape: tuple[int, ...]) -> Observation:
    base, mask = unwrap(site["fn"])
    value = jnp.asarray(site["value"])
    is_valid = True if constraints.is_dependent(base.support) else base.support(value)
    entries = value.shape[: value.ndim - base.event_dim]
    refused = jnp.logical_and(mask, jnp.logical_not(is_valid))
    refused = jnp.broadcast_to(refused, np.broadcast_shapes(refused.shape, entries))
    counted = jnp.broadcast_to(mask, batch_shape + refused.shape[len(batch_shape) :])
    counted = counted.any(axis=tuple(range(len(batch_shape), counted.ndim)))
    return Observation(value, counted, refused)


def _summed_out(
    outputs: Outputs, model: Model, constrain: Callable[[Site], Any], layout: Layout
) -> Outputs:
    """Replace the density by the one with the discrete unknowns enumerated."""
    from numpyro.contrib.funsor import config_enumerate, enum, log_density

    def continuous(site: Site) -> Any:
        return None if site.get("name") in layout.enumerated else constrain(site)

    substituted = handlers.substitute(model, substitute_fn=continuous)
    enumerated = enum(config_enumerate(substituted), -layout.plate_depth - 1)
    total, trace = log_density(enumerated, (), {}, {})
    # Whatever depends on a discrete unknown has grown an axis, and has no single value.
    values = {
        name: value
        for name, value in outputs.values.items()
        if name in layout.shapes or jnp.shape(trace[name]["value"]) == value.shape
    }
    return outputs._replace(
        log_density=total, log_prior=None, values=values, pointwise={}, site_densities={}
    )
