"""A fitted model's arguments, with new data in the place of some."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from bayesforge_lite.data import frames
from bayesforge_lite.data.arguments import as_mapping, check_keys, model_arguments, suggestion
from bayesforge_lite.data.recipe import Recipe, is_column, stamps_of
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.results.source import Source


class NewData(NamedTuple):
    """A model on new data.

    Attributes:
        rows: For each length of the fitted arrays that were replaced, the new one.
        filled: The outcomes that were left out, and hold stand-ins.
        kept: The arguments that were not given, if any were.
    """

    model: Model
    rows: dict[int, int]
    filled: list[str]
    kept: list[str]


def on_new_data(source: Source, recipe: Recipe, data: Any, current: pd.DataFrame | None) -> NewData:
    """A mapping replaces some arguments; a table is whole rows. Outcomes need not be given.

    `current` is `m.df`, which may have been scaled or indexed since the fit.
    """
    fitted = Model(source.required_code().function, source.arguments)
    outcomes = outcome_keys(source)
    is_table = hasattr(data, "columns")
    given = (
        _from_table(source, recipe, data) if is_table else as_mapping({} if data is None else data)
    )
    given = {key: value for key, value in given.items() if value is not None}
    check_keys(fitted.function, source.arguments | given, "data")
    for key, value in given.items():
        stamps, column = stamps_of(data) or stamps_of(value), recipe.columns.get(key)
        if not stamps and current is not None and column in current:
            stamps = stamps_of(current) if is_column(value, current[column]) else {}
        if key not in outcomes:
            recipe.check(key, value, source.arguments.get(key), stamps)

    given = model_arguments(given)
    rows = dict.fromkeys(row_counts(source), len(data)) if is_table and not given else {}
    for key, value in given.items():
        old = source.arguments.get(key)
        is_same_matrix = _is_square(old) and np.array_equal(source.arguments[key], value)
        if length(old) and length(value) and not is_same_matrix:
            rows[length(old)] = length(value)
    arguments, filled = source.arguments | given, []
    for key, old in source.arguments.items():
        count = rows.get(length(old))
        if key in given or count is None or _is_square(old):
            continue
        if key in outcomes and (is_table or count != len(old)):
            filled.append(key)
        if count == len(old):
            continue
        if key not in outcomes:
            raise ValueError(
                f"The new data have {count} rows, but {key!r} still has the {len(old)} fitted "
                "ones. Give it too; for an outcome, any valid values will do."
            )
        known = np.asarray(old)  # only its shape matters, unless the model masks its NaNs
        arguments[key] = np.resize(np.nan_to_num(known), (count, *known.shape[1:]))
    kept = [key for key in source.arguments if key not in given] if given or rows else []
    return NewData(Model(fitted.function, arguments), rows, filled, kept)


def _from_table(source: Source, recipe: Recipe, data: Any) -> dict[str, Any]:
    """The arguments that a table's columns stand for. It may have others too."""
    table = frames.load(data)
    recipe.check_numbering(table)
    given, outcomes = {}, outcome_keys(source)
    for key in source.arguments:
        if names := [name for name in (recipe.columns.get(key, key), key) if name in table]:
            given[key] = frames.arguments(table, names[:1])[str(names[0])]
    lengths = {length(source.arguments[key]) for key in given} - {0} or row_counts(source)
    for key, old in source.arguments.items():
        column = recipe.columns.get(key, key)
        if length(old) in lengths and key not in {*given, *outcomes} and not _is_square(old):
            hint = suggestion(column, [*map(str, table), ""])
            if key in recipe.indexes and recipe.indexes[key] in table:
                hint = "m.transform(table) adds it, and scales the rest as the fit did."
            raise ValueError(
                f"The table has no column {column!r}, which the model needs for each row. "
                f"{hint or 'Add it; for an outcome, any valid values will do.'} To keep its "
                "fitted values, give the others as a dict."
            )
    return given


def outcome_keys(source: Source) -> set[str | None]:
    """The arguments that the model observes as they stand."""
    model = Model(source.required_code().function, source.arguments)
    return {model.key_of(value) for value in source.observations.values()}


def row_counts(source: Source) -> set[int]:
    """How many rows the fitted data have: those of the observations, or of the longest array."""
    lengths = {length(value) for value in source.arguments.values()} - {0}
    observed = lengths & {length(value) for value in source.observations.values()}
    return observed or set(sorted(lengths)[-1:])


def with_a_row_more(model: Model, lengths: Mapping[int, int]) -> Model:
    """The model with each array of these lengths, and each such count, longer by one."""

    def longer(value: Any) -> Any:
        if length(value) in lengths and not _is_square(value):
            return value[np.r_[: len(value), 0]]
        return value + 1 if isinstance(value, int | np.integer) and value in lengths else value

    return Model(model.function, {key: longer(value) for key, value in model.arguments.items()})


def length(value: Any) -> int:
    return len(value) if isinstance(value, np.ndarray | jax.Array) and value.ndim else 0


def _is_square(value: Any) -> bool:
    """As the distances or the kinship between groups are, which do not belong to rows."""
    return length(value) > 1 and value.shape == (len(value),) * 2
