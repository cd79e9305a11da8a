"""Discrete unknowns: summed out of the density, and drawn afterwards given each draw.

The model only ever runs on values of its sites' own shapes, so it need not broadcast. With all of
a site's entries set to each value in turn, each term of the density gives a table. That holds if a
term's entry depends on the matching entry of the site alone, which `mismatches` checks.
"""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.ops.provenance import eval_provenance

from bayesforge_lite.handwritten import checks, elimination, sites
from bayesforge_lite.handwritten.elimination import Factor, Plate, Plates
from bayesforge_lite.handwritten.program import Program
from bayesforge_lite.handwritten.sites import Layout, Model, Site
from bayesforge_lite.handwritten.tuning import CHECKED_POINTS, LARGEST_TABLE

Choices = Mapping[str, Any]  # by discrete site, the number of each entry's value


class Enumeration:
    """A model's discrete unknowns, given the values of its continuous ones.

    Attributes:
        in_density: By site, the discrete unknowns that its density depends on.
        in_value: By site, those that its value depends on.
        in_range: By continuous unknown, those that its support depends on.
    """

    def __init__(self, model: Model, layout: Layout, values: Mapping[str, Array]) -> None:
        self._model, self._layout, self._values = model, layout, values
        self._axes: dict[str, dict[int, Plate]] = {}

        def run(**choices: Array) -> tuple[dict, dict, dict]:
            trace = self.trace_at(choices)
            self._axes = {n: _labelled_axes(s) for n, s in trace.items() if s["type"] == "sample"}
            held = [name for name in trace if name in self._axes or name in layout.recorded]
            return (
                _terms(trace),
                {name: sites.as_arrays(trace[name]["value"]) for name in held},
                {name: jax.tree.leaves(trace[name]["fn"].support) for name in values},
            )

        zeros = {name: np.zeros(layout.recorded[name], int) for name in layout.enumerated}
        self.in_density, self.in_value, self.in_range = (
            {name: self._in_order(jax.tree.leaves(found)) for name, found in part.items()}
            for part in eval_provenance(run, **zeros)
        )

    def trace_at(self, choices: Choices) -> dict[str, Site]:
        def value(site: Site) -> Array | None:
            if not sites.is_latent(site):
                return None
            if site["name"] in choices:
                return sites.possible_values(site)[choices[site["name"]]]
            return self._values.get(site["name"])

        known = sites.for_density(self._model, free={*self._values, *choices})
        return handlers.trace(handlers.seed(handlers.substitute(known, None, value), 0)).get_trace()

    def log_density(self) -> Array:
        """That of the continuous unknowns alone."""
        return elimination.eliminate(list(self._factors.values()), self._plates)[0]

    def draw(self, key: Array) -> Choices:
        steps = elimination.eliminate(list(self._factors.values()), self._plates)[1]
        drawn = elimination.draw(steps, self._plates, key)
        return {name: each.reshape(self._layout.recorded[name]) for name, each in drawn.items()}

    def mismatches(self) -> dict[tuple[str, ...], Array]:
        """For a site followed by its discrete unknowns, whether its table misses its density."""

        def compare(choices: Choices) -> dict[tuple[str, ...], Array]:
            terms, found = _terms(self.trace_at(choices)), {}
            squeezed = {name: each.squeeze() for name, each in choices.items()}
            for name, factor in self._factors.items():
                if factor.variables:
                    ours = elimination.given(factor, squeezed, self._plates)
                    rounding = jnp.finfo(ours.dtype).eps ** 0.5
                    is_close = jnp.isclose(ours, terms[name].squeeze(), rounding, rounding, True)
                    found[name, *factor.variables] = ~is_close.all()
            return found

        rng = np.random.default_rng(0)
        trials = {
            name: rng.integers(size, size=(CHECKED_POINTS, *self._layout.recorded[name]))
            for name, size in self._layout.enumerated.items()
        }
        return jax.tree.map(jnp.any, jax.vmap(compare)(trials))

    def _in_order(self, groups: list[frozenset[str]]) -> tuple[str, ...]:
        return tuple(n for n in self._layout.enumerated if any(n in each for each in groups))

    @cached_property
    def _plates(self) -> dict[str, Plates]:
        """The labels of each discrete unknown's axes."""
        found: dict[str, Plates] = {}
        for name in self._layout.enumerated:
            if len(self._axes[name]) != sum(length > 1 for length in self._layout.recorded[name]):
                raise checks.cannot_sum([name], "event= joins its entries")
            found[name] = self._matched_axes(name, found)
        return found

    def _matched_axes(self, name: str, plates_of: Mapping[str, Plates]) -> Plates:
        """A site's axes, under the labels of those along which its discrete unknowns lie."""
        axes = dict(self._axes[name])
        parents = [each for each in self.in_density[name] if each != name]
        wanted = {label: parent for parent in parents for label in plates_of[parent]}
        for label, parent in wanted.items():
            if label not in axes.values():
                alike = [
                    dim
                    for dim, own in axes.items()
                    if own not in wanted and own.length == label.length
                ]
                if not alike:
                    raise checks.entangled(name, [parent])
                axes[alike[0]] = label
        return tuple(axes.values())

    @cached_property
    def _factors(self) -> dict[str, Factor]:
        layout, colours = self._layout, self._colours()
        sizes = [
            max(size for name, size in layout.enumerated.items() if colours[name] == colour)
            for colour in range(max(colours.values()) + 1)
        ]
        if math.prod(sizes) > LARGEST_TABLE:
            raise checks.cannot_sum(list(colours), "together they have too many values")

        def terms_at(*numbers: Array) -> dict[str, Array]:
            choices = {
                name: jnp.full(layout.recorded[name], jnp.minimum(numbers[colours[name]], size - 1))
                for name, size in layout.enumerated.items()
            }
            return _terms(self.trace_at(choices))

        on_grid: Callable[..., dict[str, Array]] = terms_at
        for colour in reversed(range(len(sizes))):
            on_grid = jax.vmap(on_grid, [0 if c == colour else None for c in range(len(sizes))])
        factors = {}
        for name, table in on_grid(*map(jnp.arange, sizes)).items():
            variables = tuple(sorted(self.in_density[name], key=colours.__getitem__))
            own = {colours[each]: slice(layout.enumerated[each]) for each in variables}
            table = table[tuple(own.get(colour, 0) for colour in range(len(sizes)))]
            plates = (
                self._plates[name] if name in colours else self._matched_axes(name, self._plates)
            )
            shape = (*table.shape[: len(variables)], *(plate.length for plate in plates))
            factors[name] = Factor(table.reshape(shape), variables, plates)
        return factors

    def _colours(self) -> dict[str, int]:
        """Unknowns that meet in no term share an axis of the grid, so a long chain needs two."""
        colours: dict[str, int] = {}
        for name in self._layout.enumerated:
            scopes = [scope for scope in self.in_density.values() if name in scope]
            taken = {colours.get(other) for scope in scopes for other in scope}
            colours[name] = min({*range(len(colours) + 1)} - taken)
        return colours


def draw_given(
    model: Model, layout: Layout, known: dict[str, Any], rng: np.random.Generator
) -> dict[str, Any]:
    """The other recorded sites, given the data and each `(chains, draws, ...)` known draw."""

    def one(seed: Array, values: dict[str, Array]) -> dict[str, Any]:
        enumeration = Enumeration(model, layout, values)
        trace = enumeration.trace_at(enumeration.draw(jax.random.key(seed)))
        return {n: sites.as_arrays(trace[n]["value"]) for n in layout.recorded if n not in known}

    shape = known[next(iter(layout.shapes))].shape[:2]
    pooled = {name: np.concatenate(list(known[name])) for name in layout.shapes}
    seeds = rng.integers(2**32, size=np.prod(shape), dtype=np.uint32)
    with sites.tracing():
        program = Program(one, seeds[0], {name: each[0] for name, each in pooled.items()})
    found = program.at_each(seeds, pooled)
    return jax.tree.map(lambda each: np.array(each).reshape(shape + each.shape[1:]), found)


def _terms(trace: dict[str, Site]) -> dict[str, Array]:
    return {name: sites.log_probs(site) for name, site in trace.items() if site["type"] == "sample"}


def _labelled_axes(site: Site) -> dict[int, Plate]:
    """Each batch axis that is longer than 1."""
    shape = sites.batch_shape(site)
    names = {frame.dim: frame.name for frame in site["cond_indep_stack"]}
    return {
        dim: Plate(names.get(dim, dim), shape[dim])
        for dim in range(-len(shape), 0)
        if shape[dim] > 1
    }
