"""Which observations each entry of an unknown reaches, found by moving it and seeing what changes.

This tells a group's effect from a row's own, and which axis an index runs along, for any model.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesforge_lite.data.recipe import Recipe
from bayesforge_lite.handwritten import sites
from bayesforge_lite.handwritten.density import Target

NONE, SEVERAL = -1, -2


class Reach(NamedTuple):
    """One axis of an unknown.

    Attributes:
        observed: For each entry of each observed site that it moves, the one place along the axis
            that does so, or `NONE`, or `SEVERAL`.
        tracked: The same for each other recorded site.
    """

    site: str
    axis: int
    length: int
    observed: dict[str, np.ndarray]
    tracked: dict[str, np.ndarray]

    def offset(self, index: Any) -> int | None:
        """If the rows look this axis up by `index`, the value of it that takes the first place."""
        index, found = np.asarray(index), []
        for places in self.observed.values():
            if index.ndim and places.shape[: index.ndim] == index.shape:
                gaps = index.reshape(index.shape + (1,) * (places.ndim - index.ndim)) - places
                found += np.unique(
                    np.where(places == SEVERAL, np.nan, gaps)[places != NONE]
                ).tolist()
        is_index = self.length > 1 and len(set(found)) == 1 and float(found[0]).is_integer()
        return int(found[0]) if is_index else None

    def is_one_a_row(self, site: str) -> bool:
        """Whether each place reaches one row of an observed site at most."""
        places = self.observed.get(site, np.array(SEVERAL))
        if not places.ndim or np.any(places == SEVERAL):
            return False
        pairs = np.unique(np.c_[places[places >= 0], np.nonzero(places >= 0)[0]], axis=0)
        return len(places) > 1 and len(pairs) == len(np.unique(pairs[:, 0]))


def reaches(
    target: Target, positions: np.ndarray, lengths: Collection[int] | None = None
) -> list[Reach]:
    """Of each axis of each unknown; with `lengths`, of the axes that are so long.

    Half the places move at a time, once for each binary digit of their numbers. They move from the
    first of the `(chains, draws, size)` positions to the last, and so stay valid.
    """
    layout, start, end = target.layout, positions[0, 0], positions[-1, -1]
    axes, probes = [], [start]
    for site, shape in layout.shapes.items():
        for axis, length in enumerate(shape):
            is_kept = shape[: axis + 1] == layout.recorded[site][: axis + 1]  # by its transform
            if not is_kept or (lengths is not None and length not in lengths):
                continue
            places, first = np.indices(shape)[axis].ravel(), len(probes)
            for digit in range(max(1, (length - 1).bit_length())):
                for side in (0, 1):
                    moves = np.zeros(layout.size, bool)
                    moves[layout.places[site]] = (places >> digit) % 2 == side
                    probes.append(np.where(moves, end, start))
            axes.append((site, axis, length, slice(first, len(probes))))
    if not axes:
        return []
    pointwise, values = target.at_each(lambda out: (out.pointwise, out.values), np.array(probes))
    values = sites.flattened(values)
    return [
        Reach(site, axis, length, _movers(pointwise, own), _movers(values, own))
        for site, axis, length, own in axes
    ]


def _movers(outputs: Mapping[str, np.ndarray], probes: slice) -> dict[str, np.ndarray]:
    found = {}
    for name, values in outputs.items():
        before, after = values[0], values[probes]
        moved = (after != before) & ((after == after) | (before == before))
        if moved.any():
            zeros, ones = moved[0::2], moved[1::2]
            places = np.tensordot(2 ** np.arange(len(ones)), ones, 1)
            places = np.where((zeros & ones).any(axis=0), SEVERAL, places)
            found[name] = np.where(moved.any(axis=0), places, NONE)
    return found


def indexed_axes(
    target: Target, positions: np.ndarray, recipe: Recipe
) -> dict[str, dict[int, Any]]:
    """By site and axis, the column of `m.index` whose levels lie along it."""
    found: dict[str, dict[int, Any]] = {}
    lengths = {key: len(recipe.levels[name]) for key, name in recipe.indexes.items()}
    for reach in reaches(target, positions, set(lengths.values())):
        for key, name in recipe.indexes.items():
            if reach.length != lengths[key] or reach.offset(target.model.arguments[key]) != 0:
                continue
            found.setdefault(reach.site, {})[reach.axis] = name
            for site, places in reach.tracked.items():
                grids: Any = np.indices(places.shape, sparse=True)
                for axis, own in enumerate(grids):
                    if own.size == reach.length and np.all((places == own) | (places == NONE)):
                        found.setdefault(site, {})[axis] = name
    return found
