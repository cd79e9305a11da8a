"""Turn the draws of a hand-written mixture into a `MixtureFit`, whatever its sites are called."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd

from bayesforge_lite.data.table import Table, read_table
from bayesforge_lite.dist.gaussian_mixture import IGNORED, Gaussians
from bayesforge_lite.handwritten.density import Observation, Outputs, Target
from bayesforge_lite.handwritten.inspection import Inspector
from bayesforge_lite.handwritten.mixtures.components import NumPyroComponents
from bayesforge_lite.handwritten.mixtures.site import MixtureOutputs
from bayesforge_lite.handwritten.mixtures.slots import ComponentSlots
from bayesforge_lite.partitions.point_estimate import evenly_spaced
from bayesforge_lite.results.components import Components
from bayesforge_lite.results.gaussian_components import (
    DiagonalGaussianComponents,
    GaussianComponents,
)
from bayesforge_lite.results.mixture_draws import PLOTTED_ROWS, MixtureDraws
from bayesforge_lite.results.mixture_fit import MixtureFit

_NUDGE = 0.1
_PLOTTED_DRAWS = 60


@dataclass(frozen=True)
class MixtureModel:
    """What is known of a hand-written mixture before any draw.

    Attributes:
        table: Its rows, under the user's names if they came from pandas. Masked ones are NaN.
        size: The number of components, K.
        weight_sites: The unknowns behind the weights.
        component_sites: The unknowns that belong to single components.
        is_truncated: Whether K stands in for infinity.
        is_exchangeable: Whether the prior treats the components' parameters alike.
        slots: Where the components lie, if both hold and they can swap, split and merge.
        location_site: An unknown that moves the means of Gaussian components, if any.
        has_moving_rows: Whether it observes something computed from the unknowns.
    """

    target: Target
    table: Table
    size: int
    weight_sites: set[str]
    component_sites: set[str]
    is_truncated: bool
    is_exchangeable: bool
    slots: ComponentSlots | None
    location_site: str | None
    has_moving_rows: bool

    def at_draws(self, seen: list[Outputs]) -> "MixtureModel":
        """With its rows at their mean over these draws, if they move with the unknowns."""
        if not self.has_moving_rows:
            return self
        values = [each.observations[str(self.target.layout.mixture)].value for each in seen]
        rows = np.mean(values, axis=0).reshape(self.table.values.shape)
        rows[np.isnan(self.table.values)] = np.nan
        return replace(self, table=replace(self.table, values=rows.astype(float)))

    def fit(
        self,
        fields: dict[str, Any],
        recorded: MixtureOutputs,
        labels: np.ndarray,
        positions: np.ndarray,
    ) -> MixtureFit:
        """`fields` are those of a plain `Fit`; `labels` were kept for evenly spaced draws."""
        stride = recorded.log_weights.shape[1] // labels.shape[1]

        def stored(values: np.ndarray) -> np.ndarray:
            return np.concatenate(list(values[:, stride - 1 :: stride]))

        components = _components(jax.tree.map(stored, recorded.components), self.size, self.target)
        site_values = {}
        for name, values in fields["draws"].items():
            if (
                components is None
                and name in self.component_sites
                and self.size in values.shape[2:]
            ):
                by_component = np.moveaxis(stored(values), 1 + values.shape[2:].index(self.size), 1)
                site_values[name] = np.concatenate(list(by_component))
        log_weights = stored(recorded.log_weights).astype(float)
        lengths = np.full(len(log_weights), self.size)
        mixture = MixtureDraws(labels, lengths, log_weights.ravel(), components, site_values)
        bound = self.weight_sites | self.component_sites
        judged = ("n_clusters", *(name for name in fields["judged"] if name not in bound))
        fields = fields | {"judged": judged}
        return MixtureFit(
            **fields,
            data=self.table,
            mixture=replace(mixture, row_means=self._row_means(stored(positions))),
            cap=self.size if self.is_truncated else None,
            site=str(self.target.layout.mixture),
        )

    def _row_means(self, positions: np.ndarray) -> np.ndarray | None:
        if self.target.shapes.mixture is None or self.target.shapes.mixture.means is None:
            return None
        rows = evenly_spaced(len(self.table.values), PLOTTED_ROWS)
        # One draw at a time, since each holds every row.
        means = [
            self.target.at_each(lambda out: out.mixture and out.mixture.means, each[None])[0][
                :, rows
            ]
            for each in positions[evenly_spaced(len(positions), _PLOTTED_DRAWS)]
        ]
        return np.asarray(means, float) if np.isfinite(means).all() else None


def describe(inspector: Inspector, data: Mapping[str, Any]) -> MixtureModel:
    """Learn the mixture's structure by probing its density, and from its outputs at some points."""
    target, seen = inspector.target, inspector.seen
    size = target.distributions[str(target.layout.mixture)].mixture_size
    weight_sites, component_sites = _label_bound_sites(inspector, size)
    is_truncated = any(_is_truncation(target, seen, name, size) for name in weight_sites)
    is_exchangeable = _is_exchangeable(inspector, component_sites, size)
    first, last = (seen[i].observations[str(target.layout.mixture)] for i in (0, -1))
    table = _table(target, first, data)
    has_moving_rows = not np.array_equal(first.value, last.value, equal_nan=True)
    can_move = is_truncated and is_exchangeable and component_sites and size > 1
    slots = _slots(inspector, weight_sites, component_sites, size) if can_move else None
    return MixtureModel(
        target,
        table,
        size,
        weight_sites,
        component_sites,
        is_truncated,
        is_exchangeable,
        slots,
        _location_site(inspector, component_sites),
        has_moving_rows,
    )


def _slots(
    inspector: Inspector, weight_sites: set[str], component_sites: set[str], count: int
) -> ComponentSlots | None:
    """`None` unless one site gives the weights, by plain stick breaking or as a simplex."""
    layout = inspector.target.layout
    numbers = {name: np.arange(layout.size)[place] for name, place in layout.places.items()}
    by_component = [
        np.moveaxis(numbers[name].reshape(shape), shape.index(count), 0).reshape(count, -1)
        for name, shape in layout.shapes.items()
        if name in component_sites
    ]
    components = tuple(map(tuple, np.hstack(by_component).tolist()))
    position = _probe(inspector)
    log_weights = _mixture_at(inspector, position).log_weights
    for name in sorted(weight_sites):
        slots = ComponentSlots(
            components, tuple(numbers[name][: count - 1].tolist()), name in layout.sticks
        )
        is_whole = len(slots.breaks) == count - 1
        if is_whole and np.allclose(slots.log_weights(position, np), log_weights, atol=1e-3):
            return slots
    return None


def _location_site(inspector: Inspector, component_sites: set[str]) -> str | None:
    origin = _probe(inspector)
    before = _mixture_at(inspector, origin).components
    for name in sorted(component_sites) if isinstance(before, Gaussians) else ():
        nudged = origin.copy()
        nudged[inspector.target.layout.places[name]] += _NUDGE
        if np.any(_mixture_at(inspector, nudged).components.means != before.means):
            return name
    return None


def _probe(inspector: Inspector) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, inspector.target.layout.size)


def _mixture_at(inspector: Inspector, position: np.ndarray) -> MixtureOutputs:
    mixture = inspector.outputs_at(position).mixture
    assert mixture
    return mixture


def _table(target: Target, observed: Observation, data: Mapping[str, Any]) -> Table:
    count = target.layout.mixture_rows
    values = np.where(observed.counted.reshape(count, 1), observed.value.reshape(count, -1), np.nan)
    key = target.model.key_of(observed.value)
    given = data[key] if key else None
    if isinstance(given, pd.DataFrame | pd.Series) and len(given) == count:
        blank = given.notna()  # the same names and index, without the cells that cannot be read
        return replace(read_table(blank), values=values.astype(float))
    if observed.value.ndim > 1:
        return read_table(values)
    return replace(read_table(values[:, 0]), columns=(key or str(target.layout.mixture),))


def _components(recorded: Any, count: int, target: Target) -> Components | None:
    if recorded is None:
        return None
    if not isinstance(recorded, Gaussians):
        return NumPyroComponents.like(target.program, recorded, count)
    means, scales = (part.reshape(-1, *part.shape[2:]).astype(float) for part in recorded)
    family = GaussianComponents if scales.ndim == 3 else DiagonalGaussianComponents
    return family(means, scales)


def _label_bound_sites(inspector: Inspector, count: int) -> tuple[set[str], set[str]]:
    """The unknowns that label switching would scramble: the weights', and the components'.

    Each is nudged in turn. One that moves every component alike, or none, is shared.
    """
    layout, origin = inspector.target.layout, _probe(inspector)
    before = _mixture_at(inspector, origin)
    of_weights, of_components = set(), set()
    for name, place in layout.places.items():
        nudged = origin.copy()
        nudged[place.stop - 1] += _NUDGE
        after = _mixture_at(inspector, nudged)
        moved = np.sum(after.fingerprints != before.fingerprints)
        if np.any(after.log_weights != before.log_weights):
            of_weights.add(name)
        elif 0 < moved < count or (moved == 0 and count in layout.recorded[name]):
            of_components.add(name)
    return of_weights, of_components


def _is_exchangeable(inspector: Inspector, component_sites: set[str], count: int) -> bool:
    """Whether shifting the components' sites along shifts the components, at no cost in prior."""
    layout, position = inspector.target.layout, _probe(inspector)
    shifted = position.copy()
    for name in component_sites:
        shape, place = layout.shapes[name], layout.places[name]
        if count not in shape:
            return False
        shifted[place] = np.roll(position[place].reshape(shape), 1, shape.index(count)).ravel()
    before, after = (inspector.outputs_at(each, IGNORED) for each in (position, shifted))
    assert before.mixture
    assert after.mixture
    return np.allclose(before.log_density, after.log_density) and np.allclose(
        np.roll(before.mixture.fingerprints, 1), after.mixture.fingerprints
    )


def _is_truncation(target: Target, seen: list[Outputs], name: str, count: int) -> bool:
    """Whether a prior on the weights stands in for an infinite one, so that K is only a cap.

    Sticks do, and so does a Dirichlet whose concentration is learned or below 1.
    """
    prior, shape = target.distributions[name], target.layout.recorded[name]
    if isinstance(prior, dist.Dirichlet):
        first, last = seen[0].concentrations[name], seen[-1].concentrations[name]
        return bool(np.any(first != last) or first.min() < 1)
    return isinstance(prior, dist.Beta) and shape[-1:] in ((count,), (count - 1,))
