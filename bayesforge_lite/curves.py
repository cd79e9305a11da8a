"""A hand-written model's fitted curve along one of its predictors."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bayesforge_lite import predictions
from bayesforge_lite.data import profile
from bayesforge_lite.data.arguments import suggestion
from bayesforge_lite.data.recipe import Recipe
from bayesforge_lite.handwritten.new_data import length
from bayesforge_lite.handwritten.predictive import MEAN
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.plots.predictive import Curve
from bayesforge_lite.results import replicates
from bayesforge_lite.results.fit import Fit
from bayesforge_lite.results.replicates import RowValues

MAX_CURVES = 10


def curves_along(
    fit: Fit,
    x: str,
    group: str | None,
    var_name: str | None,
    count: int,
    rng: np.random.Generator,
    new: str | Iterable[str],
) -> tuple[list[Curve], RowValues, str, dict[str, str]]:
    """A curve for each group; the predictor; the outcome's name; and where the rest are held."""
    source, recipe = fit.source, fit.recipe or Recipe()
    if source is None:
        raise ValueError("This is for hand-written models. Draw a prebuilt one with fit.plot().")
    vectors = {name: name for name, values in source.observations.items() if values.ndim == 1}
    site = replicates.chosen(vectors, var_name)
    observed = source.observations[site]
    columns = {
        key: np.asarray(value)
        for key, value in source.arguments.items()
        if length(value) == len(observed) and value.shape != (len(value),) * 2
    }
    outcome = Model(source.required_code().function, columns).key_of(observed)
    predictors = [key for key, each in columns.items() if key != outcome and each.ndim == 1]
    keys = [replicates.argument_for(recipe, name) for name in (x, group) if name is not None]
    for key in keys:
        if key not in predictors:
            hint = suggestion(key, predictors) or f"Name one of {predictors}."
            raise ValueError(f"{key!r} is not a predictor with one value for each row. {hint}")

    along = replicates.row_values(fit, None, keys[0], len(observed))
    groups = RowValues("", np.zeros(len(observed), int), [""])
    if group is not None:
        groups = replicates.row_values(fit, None, keys[1], len(observed)).as_groups()
    numbers = np.unique(groups.values)
    if len(numbers) > MAX_CURVES:
        raise ValueError(
            f"{group!r} has {len(numbers)} groups, and a figure holds {MAX_CURVES} curves. See "
            f"them in panels with m.diag.ppc_intervals(x={x!r}, group={group!r})."
        )
    members = [(groups.values == number) & fit.is_counted(site) for number in numbers]
    made = [
        profile.along({key: each[rows] for key, each in columns.items()}, keys[0])
        for rows in members
    ]
    rows = {key: np.concatenate([each[0][key] for each in made]) for key in columns}
    renewed = [
        replicates.argument_for(recipe, name) for name in ([new] if isinstance(new, str) else new)
    ]
    # These rows are in the fit's own units, and need none of the checks of a user's.
    draws = predictions.from_fit(
        replace(fit, recipe=None), rows, True, count, rng, renewed, with_means=True
    )

    def raw(key: str | None, values: np.ndarray) -> np.ndarray:
        return recipe.unscaled(recipe.columns.get(key or ""), values)

    means = draws.get(MEAN.format(site), np.array(np.nan))
    ends = np.cumsum([0, *(len(each[0][keys[0]]) for each in made)])
    curves = [
        Curve(
            f"{groups.name} {(groups.levels or [])[number]}".strip(),
            raw(keys[0], rows[keys[0]][part]),
            raw(outcome, means[:, part]) if np.isfinite(means).all() else None,
            raw(outcome, draws[site][:, part]),
            (along.values[own], raw(outcome, observed[own])),
        )
        for number, own, part in zip(numbers, members, map(slice, ends[:-1], ends[1:]), strict=True)
    ]
    held = {}
    for key, value in made[0][1].items():
        if key in predictors and key not in keys and key not in renewed:
            name = recipe.indexes.get(key, key)
            text = recipe.levels[name][value] if key in recipe.indexes else f"{raw(key, value):.3g}"
            held[str(name)] = str(text) if group is None else "its group's typical value"
    return curves, along, site, held
