"""The operations on `m.df`. Each returns a new frame, so the user's own is never modified."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayesforge_lite.data import recipe
from bayesforge_lite.data.arguments import as_model_value, suggestion
from bayesforge_lite.data.files import READ_AS_MISSING, read_file
from bayesforge_lite.data.intake import as_pandas
from bayesforge_lite.data.recipe import Scaling


def load(source: Any, **read_options: Any) -> pd.DataFrame:
    """A file or a frame, with names that can be a model's arguments."""
    if isinstance(source, str) or hasattr(source, "__fspath__") or _is_open(source):
        frame = read_file(source, **read_options)
    elif read_options:
        raise TypeError(f"{list(read_options)} are options for reading a file, not for a table.")
    else:
        table = dict(source.items()) if _is_mapping(source) else as_pandas(source)
        frame = pd.DataFrame(table, copy=True)
        frame.attrs = dict(getattr(table, "attrs", {}))
    names = pd.Index([_argument_name(name) for name in frame.columns])
    if names.has_duplicates:
        clashing = frame.columns[names.duplicated(keep=False)].tolist()
        raise ValueError(
            f"The columns {clashing} have one name once dots and spaces become _. Rename them."
        )
    frame.attrs.pop(recipe.STAMPS, None)
    if marks := frame.attrs.get(READ_AS_MISSING):
        frame.attrs[READ_AS_MISSING] = {_argument_name(name): each for name, each in marks.items()}
    return frame.set_axis(names, axis=1)


def chosen(frame: pd.DataFrame, columns: Any) -> list[Any]:
    """One name or several, as the frame spells them."""
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    names = [
        name if name in frame else _argument_name(name)
        for name in (columns if several else [columns])
    ]
    for name in names:
        if name not in frame:
            hint = suggestion(name, list(frame)) or f"It has {list(frame)}."
            raise ValueError(f"m.df has no column {name!r}. {hint}")
    return names


def standardised(
    frame: pd.DataFrame, columns: Any, scalings: dict[Any, Scaling]
) -> tuple[pd.DataFrame, dict[Any, Scaling]]:
    """With these columns at mean 0 and sd 1, by default all of floats; and all scalings so far."""
    frame, scalings = frame.copy(), dict(scalings)
    for name in frame.select_dtypes("floating") if columns is None else chosen(frame, columns):
        values = recipe.numeric(frame, name)
        if values.nunique() < 2 or np.isinf(values).any():
            raise ValueError(f"Column {name!r} is constant or infinite, so it cannot be scaled.")
        mean, sd = float(values.mean()), float(values.std(ddof=1))
        frame[name] = (values - mean) / sd
        if (before := scalings.get(name)) and before.gave(values):  # as when a cell is run twice
            mean, sd = before.mean + before.sd * mean, before.sd * sd
        scalings[name] = Scaling(mean, sd, frame[name].to_numpy(copy=True))
        recipe.stamp_scale(frame, name, mean, sd)
    return frame, scalings


def indexed(frame: pd.DataFrame, columns: Any) -> tuple[pd.DataFrame, dict[Any, dict[Any, int]]]:
    """With `index_<column>` added for these columns, by default all of text; and their codes."""
    frame, maps = frame.copy(), {}
    text = frame.select_dtypes(exclude=["number", "datetime"])
    for name in text if columns is None else chosen(frame, columns):
        recipe.check_no_gaps(frame, name)
        groups = pd.Categorical(frame[name]).remove_unused_categories()
        frame[f"index_{name}"] = groups.codes.astype(int)
        maps[name] = {level: code for code, level in enumerate(groups.categories.tolist())}
        recipe.stamp_index(frame, name, list(maps[name]))
    return frame, maps


def arguments(frame: pd.DataFrame, columns: Any) -> dict[str, np.ndarray]:
    """Columns as a model's arguments."""
    names = chosen(frame, columns)
    for name in names:
        if frame[name].dtype.kind not in "biuf":
            raise ValueError(
                f"Column {name!r} is not numeric. Number its groups with m.index({name!r}), and "
                f"use index_{name} in the model."
            )
    return {str(name): np.array(as_model_value(frame[name])) for name in names}


def _is_open(source: Any) -> bool:
    return callable(getattr(source, "read", None))  # a table may have a column of that name


def _is_mapping(source: Any) -> bool:
    return hasattr(source, "items") and not isinstance(source, pd.DataFrame | pd.Series)


def _argument_name(name: Hashable) -> Hashable:
    return re.sub(r"[.\s]", "_", name.strip()) if isinstance(name, str) else name
