"""Which unknowns a prediction draws afresh, and at what size.

A fitted row's own unknowns say nothing of a new row. A group's are kept, unless `new=` names them.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from bayesforge_lite.data.arguments import suggestion
from bayesforge_lite.data.recipe import Recipe
from bayesforge_lite.handwritten import new_data, predictive
from bayesforge_lite.handwritten.code import TracedModel
from bayesforge_lite.handwritten.density import Target, trace_target
from bayesforge_lite.handwritten.new_data import NewData, length
from bayesforge_lite.handwritten.predictive import Sizes
from bayesforge_lite.handwritten.reach import Reach, reaches
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.results.source import Source


def afresh(
    source: Source, recipe: Recipe, data: NewData, new: list[str], fixed: Collection[str]
) -> Sizes:
    """The sites to draw afresh, each with the length of any axis that the new data decide."""
    if not data.rows and not new:
        return {}
    code = source.required_code()
    assert isinstance(code, TracedModel)
    target, positions = code.traced
    found = reaches(target, positions)
    groups = _group_axes(target, positions, found, new_data.outcome_keys(source))
    sizes: Sizes = {name: {} for each in new for name in _sites_named(each, target, recipe, groups)}
    for reach, key, offset in groups:
        if reach.site in sizes:
            needed = int(np.max(data.model.arguments[key])) - offset + 1
            sizes[reach.site][reach.axis] = max(needed, reach.length)
    if not new:
        _check_levels(recipe, data.model, {key for _, key, _ in groups})

    settled = {*fixed, *target.layout.scanned, *(reach.site for reach, _, _ in groups)}
    replaced = [name for name, each in source.observations.items() if length(each) in data.rows]
    longer = _shapes_with_a_row_more(target.model, data) if found else {}
    for reach in found:
        if reach.site in settled or not data.rows:
            continue
        is_own = any(map(reach.is_one_a_row, replaced))
        grows = longer is None or longer[reach.site][reach.axis] != reach.length
        if not (is_own or (grows and reach.length in data.rows)):
            continue
        batch_axes = (
            len(target.layout.recorded[reach.site]) - target.distributions[reach.site].event_dim
        )
        is_independent = reach.axis < batch_axes and (is_own or not reach.observed)
        if not is_independent and reach.site not in sizes:
            raise ValueError(
                f"{reach.site!r} has a value for each fitted row, and those depend on each other, "
                f"so it cannot be carried to other rows. Draw it afresh with new=[{reach.site!r}]; "
                f"or if these are the fitted rows, keep it with posterior={{{reach.site!r}: "
                f"m.posteriors[{reach.site!r}]}}."
            )
        own = {reach.axis: data.rows[reach.length]} if reach.length in data.rows else {}
        sizes[reach.site] = sizes.get(reach.site, {}) | own
    return sizes


def _group_axes(
    target: Target, positions: np.ndarray, found: list[Reach], outcomes: Collection[Any]
) -> list[tuple[Reach, str, int]]:
    """Each axis that an argument indexes, with that argument and the value of its first place."""
    groups = []
    for key, index in target.model.arguments.items():
        if not length(index) or key in outcomes or not isinstance(index.dtype, np.dtype):
            continue
        for reach in found if index.dtype.kind in "biuf" else ():
            if (offset := reach.offset(index)) is None:
                continue
            # With one row in each group, a mere count of the rows would line up just as well.
            is_doubtful = any(map(reach.is_one_a_row, reach.observed))
            if not is_doubtful or _follows(target, positions, reach, key, offset):
                groups.append((reach, key, offset))
    return groups


def _follows(target: Target, positions: np.ndarray, reach: Reach, key: str, offset: int) -> bool:
    """Whether the rows still take their places from an argument once it has been shifted."""
    model = target.model
    shifted = np.roll(np.asarray(model.arguments[key]), 1, axis=0)
    other = trace_target(Model(model.function, {**model.arguments, key: shifted}))
    if other.layout.shapes != target.layout.shapes:
        return False
    moved = reaches(other, positions, {reach.length})
    return any(each[:2] == reach[:2] and each.offset(shifted) == offset for each in moved)


def _sites_named(
    name: str, target: Target, recipe: Recipe, groups: list[tuple[Reach, str, int]]
) -> list[str]:
    """A site of that name; or those that an argument, or the column behind one, indexes."""
    unknowns = [*target.layout.shapes, *target.layout.enumerated]
    if name in unknowns:
        return [name]
    if indexed := [each.site for each, key, _ in groups if name in (key, recipe.indexes.get(key))]:
        return indexed
    known = [*unknowns, *dict.fromkeys(key for _, key, _ in groups)]
    hint = "" if name in target.layout.recorded else suggestion(name, known)
    raise ValueError(
        f"new= names {name!r}, which the model neither samples nor uses as an index. "
        f"{hint or f'Choose from {known}.'}"
    )


def _check_levels(recipe: Recipe, model: Model, lookups: Collection[str]) -> None:
    """An index that is used as a plain number has no range for a new level to overstep."""
    for key, name in recipe.indexes.items():
        if key not in lookups and np.max(model.arguments[key]) >= len(recipe.levels[name]):
            raise IndexError(
                f"{key!r} holds a group that the fit has not seen. Its {len(recipe.levels[name])} "
                f"groups count from 0, and begin {recipe.levels[name][:8]}. Check the spelling."
            )


def _shapes_with_a_row_more(model: Model, data: NewData) -> dict[str, tuple[int, ...]] | None:
    """Or `None`, for a model that holds the number of its rows as a constant."""
    with suppress(TypeError, ValueError, IndexError):
        longer = predictive.site_forms(new_data.with_a_row_more(model, data.rows))
        return {name: form.shape for name, form in longer.items()}
    return None
