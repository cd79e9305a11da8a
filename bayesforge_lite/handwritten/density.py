"""Trace a model into one program: NumPyro's log density, and all that is recorded or checked."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro import handlers
from numpyro.distributions import constraints
from numpyro.infer.util import log_density, potential_energy

from bayesforge_lite.dist.gaussian_mixture import FREE
from bayesforge_lite.dist.wrappers import unwrap
from bayesforge_lite.handwritten import checks, conflict, markov, sites, validity
from bayesforge_lite.handwritten.discrete import Enumeration
from bayesforge_lite.handwritten.mixtures.site import MixtureOutputs, MixtureSites
from bayesforge_lite.handwritten.program import Program
from bayesforge_lite.handwritten.sites import Layout, Model, Site
from bayesforge_lite.handwritten.sticks import Sticks


class Observation(NamedTuple):
    """An observed site's value, the entries that count, and those of them that it cannot give.

    A value that depends on discrete unknowns is NaN.
    """

    value: Any
    counted: Any
    refused: Any


class Outputs(NamedTuple):
    """The program's results.

    Attributes:
        log_likelihood: The part of `log_density` that observations and factors give, if any.
        log_jacobian: What `log_density` holds beyond the model's own joint density.
        values: The recorded sites, but for unknowns that are just their part of the position.
        invalid: Whether each argument of each distribution breaks its constraint.
        mismatches: For a site and its discrete unknowns, whether summing them out goes wrong.
        remoteness: How far out in its prior's tail each unknown lies.
    """

    log_density: Any
    log_likelihood: Any
    log_jacobian: Any
    values: dict[str, Any]
    pointwise: dict[str, Any]
    observations: dict[str, Observation]
    invalid: dict[validity.Argument, Any]
    mismatches: dict[tuple[str, ...], Any]
    remoteness: dict[str, Any]
    concentrations: dict[str, Any]
    mixture: MixtureOutputs | None


@dataclass(frozen=True)
class Target:
    """A model as a function of the pinned labels and of the unconstrained position.

    Attributes:
        distributions: Each site's innermost distribution, for its type and support alone.
        literal: The program with nothing worked out in advance, so that it holds the data as given.
    """

    model: Model
    layout: Layout
    program: Program
    distributions: dict[str, Any]
    literal: Program

    @property
    def shapes(self) -> Outputs:
        return self.program.shapes

    @property
    def dtype(self) -> np.dtype:
        return self.program.dtype

    @property
    def unpinned(self) -> np.ndarray:
        return np.full(self.layout.mixture_rows, FREE, np.int32)

    @property
    def is_real(self) -> np.ndarray:
        """Which coordinates of a position are unknowns as they stand, with no transform."""
        sizes = [place.stop - place.start for place in self.layout.places.values()]
        return np.repeat([name not in self.shapes.values for name in self.layout.shapes], sizes)

    def at_each(self, pick: Callable[[Outputs], Any], positions: np.ndarray) -> Any:
        """What `pick` takes from the outputs, at a stack of positions."""
        return self.program.at_each(positions.astype(self.dtype), first=(self.unpinned,), pick=pick)


def trace_target(model: Model, is_constrained: bool = False) -> Target:
    """Run the user's function on shapes alone: to find its unknowns, then to record it.

    With `is_constrained`, a position holds the unknowns' own values, untransformed.
    """
    layout = sites.find_layout(model)
    if is_constrained:
        shapes = {name: layout.recorded[name] for name in layout.shapes}
        layout = replace(layout, shapes=shapes, sticks=())
    distributions: dict[str, Any] = {}
    evaluate = partial(_evaluate, model, layout, is_constrained, distributions)

    def traced(setting: Callable[[], Any]) -> Program:
        def run(pinned: Array, position: Array) -> Outputs:
            with setting():
                return evaluate(position, pinned)

        with sites.tracing():
            return Program(
                run,
                jax.ShapeDtypeStruct((layout.mixture_rows,), np.int32),
                jax.ShapeDtypeStruct((layout.size,), jnp.result_type(float)),
            )

    program = literal = traced(nullcontext)
    if not is_constrained and any(np.isnan(each).any() for each in program.numbers("f").values()):
        # A mask that is worked out now stays as it is when the gaps behind it are filled.
        program = traced(jax.ensure_compile_time_eval)
    return Target(model, layout, program, distributions, literal)


def site_densities(target: Target, position: np.ndarray) -> dict[str, float]:
    """The log density of each of the model's own sites, to explain a failure."""

    def run(position: Array) -> dict[str, Array]:
        trace = _run(target.model, target.layout, position, False)[1]
        own = [name for name in target.distributions if name in trace]
        return {name: sites.log_probs(trace[name]).sum() for name in own}

    with sites.tracing():
        return jax.device_get(jax.jit(run)(position))


def _run(
    model: Callable[[], None], layout: Layout, position: Array, is_constrained: bool
) -> tuple[Array, dict[str, Site], Array]:
    """NumPyro's density, its trace, and the Jacobian's term. Discrete unknowns are lowest."""
    free = layout.split(position)
    sticks = Sticks({name: free.pop(name) for name in layout.sticks})
    prepared = sticks(sites.for_density(model, free=layout.shapes))
    with handlers.trace() as trace, handlers.seed(rng_seed=0):
        total = _joint(prepared, free, is_constrained)
    added = [site for name, site in trace.items() if name not in layout.names]
    log_jacobian = sum((sites.log_probs(site).sum() for site in added), sticks.log_jacobian)
    for name in [name for name in free if trace[name]["value"] is free[name]]:
        trace[name]["is_position"] = True
    return total + sticks.log_density, trace, log_jacobian


def _joint(model: Callable[[], None], values: dict[str, Array], is_constrained: bool) -> Array:
    if is_constrained:
        return log_density(model, (), {}, values)[0]
    return -potential_energy(model, (), {}, values)


def _evaluate(
    model: Model,
    layout: Layout,
    is_constrained: bool,
    distributions: dict[str, Any],
    position: Array,
    pinned: Array,
) -> Outputs:
    mixtures = MixtureSites(layout.mixture, pinned)
    total, trace, log_jacobian = _run(mixtures(model), layout, position, is_constrained)
    trace = {name: trace[name] for name in layout.names} | mixtures.sites
    samples = {name: site for name, site in trace.items() if site["type"] == "sample"}
    distributions |= {name: unwrap(site["fn"])[0] for name, site in samples.items()}

    observed = {name: site for name, site in samples.items() if site["is_observed"]}
    entries = mixtures.entries | {
        name: sites.log_probs(site)
        for name, site in observed.items()
        if name not in mixtures.entries
    }
    pointwise = {name: entries[name] for name in observed if sites.is_observation(observed[name])}
    recorded = [name for name in layout.recorded if "is_position" not in trace[name]]
    outputs = Outputs(
        log_density=total,
        log_likelihood=sum(each.sum() for each in entries.values()) if entries else None,
        log_jacobian=log_jacobian,
        values={name: sites.as_arrays(trace[name]["value"]) for name in recorded},
        pointwise=pointwise,
        observations={name: _observation(trace[name], pointwise[name].shape) for name in pointwise},
        invalid=validity.invalid_arguments(samples),
        mismatches={},
        remoteness=conflict.remoteness({name: trace[name] for name in layout.shapes}),
        concentrations={
            name: jnp.asarray(distributions[name].concentration)
            for name in layout.shapes
            if layout.mixture and isinstance(distributions[name], dist.Dirichlet)
        },
        mixture=mixtures.main,
    )
    return _summed_out(outputs, model, layout, trace) if layout.enumerated else outputs


def _summed_out(outputs: Outputs, model: Model, layout: Layout, trace: dict[str, Site]) -> Outputs:
    """The outputs of a run at one value of the discrete unknowns, freed of that value."""
    values = {name: trace[name]["value"] for name in layout.shapes}
    enumeration = Enumeration(model, layout, values)
    parents = enumeration.in_value
    if layout.is_markov:
        total, mismatches = markov.log_density(model, layout, values, enumeration.in_density), {}
    else:
        total, mismatches = enumeration.log_density(), enumeration.mismatches()
    for name in [name for name in values if name not in layout.scanned]:
        if in_range := enumeration.in_range[name]:
            raise checks.moving_range(name, in_range)
    return outputs._replace(
        log_density=total + outputs.log_jacobian,
        log_likelihood=None,
        values={n: each for n, each in outputs.values.items() if n in values or not parents[n]},
        pointwise={},
        observations={
            name: each._replace(value=jnp.full(each.value.shape, jnp.nan))
            if parents[name] and name not in layout.scanned
            else each
            for name, each in outputs.observations.items()
        },
        mismatches=mismatches,
        remoteness={n: v for n, v in outputs.remoteness.items() if not enumeration.in_density[n]},
    )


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
