"""From the options `family`, `y` and `base`, and the data, to checked blocks of columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesforge_lite.data.arguments import suggestion
from bayesforge_lite.data.columns import select_columns
from bayesforge_lite.data.scales import check_reach, measure_columns
from bayesforge_lite.data.table import Selection, Table, read_table
from bayesforge_lite.dpmm.default_family import suits_full_covariance
from bayesforge_lite.dpmm.families.discrete_blocks import CategoricalBlock, PoissonBlock
from bayesforge_lite.dpmm.families.discrete_components import are_counts
from bayesforge_lite.dpmm.families.normal.block import NormalBlock
from bayesforge_lite.dpmm.priors import read_base

AnyBlock = NormalBlock | CategoricalBlock | PoissonBlock

FAMILIES = ["gaussian", "diagonal", "categorical", "poisson"]
MAX_CELLS = 200_000_000
MAX_COLUMNS = 5000
MAX_FULL_COLUMNS = 200
MAX_LEVELS = 1000
MAX_COUNT = 1e9

_TEXT_REMEDY = "Give it a family, as in family={name: 'categorical'}, or leave it out."
_DEFAULT = "default"


@dataclass(frozen=True, eq=False)
class Design:
    """The data, the columns that are modelled, their blocks, and what the report says of them."""

    table: Table
    selection: Selection
    blocks: list[AnyBlock]
    notes: tuple[str, ...]


def read_design(data: Any, y: Any, family: Any, base: Any) -> Design:
    _check_size(getattr(data, "shape", ()))
    if y is not None:
        return _regression_design(data, y, family, base)
    chosen = _read_family(family)
    categorical = [name for name, kind in chosen.items() if kind == "categorical"]
    _check_names(chosen, getattr(data, "columns", None))
    table = read_table(data, family == "categorical" or categorical, _TEXT_REMEDY)
    _check_size(table.values.shape)
    _check_names(chosen, table.columns)
    others = family if isinstance(family, str) else _DEFAULT
    kinds = np.array([chosen.get(name, others) for name in table.columns], object)

    is_normal = np.isin(kinds, ["gaussian", "diagonal", _DEFAULT])
    selection, notes = _select(table, is_normal, keep_normal=base is not None)
    modelled, kinds = table.take(selection.kept), kinds[selection.kept]
    numeric = modelled.take(np.flatnonzero(np.isin(kinds, ["gaussian", _DEFAULT]))).values
    if _DEFAULT in kinds and base is None and not suits_full_covariance(numeric):
        kinds[kinds == _DEFAULT] = "diagonal"
        notes += (
            f"For {len(numeric):,} rows of {numeric.shape[1]} columns the default family is "
            "'diagonal'. If they are correlated within clusters, try m.models.imifa.",
        )
    kinds[kinds == _DEFAULT] = "gaussian"
    if base is not None and len({"gaussian", "diagonal"} & set(kinds)) != 1:
        raise ValueError(
            "base= is the prior of the 'gaussian' columns or of the 'diagonal' ones, so exactly "
            "one of those families must be in use. Leave it out to have the prior learned."
        )
    blocks = [
        _block(kind, modelled, np.flatnonzero(kinds == kind), base)
        for kind in FAMILIES
        if kind in kinds
    ]
    return Design(table, selection, blocks, notes)


def _read_family(family: Any) -> dict[Any, str]:
    """The families that the option names by column."""
    chosen = dict(family) if isinstance(family, Mapping) else {}
    for kind in chosen.values() if isinstance(family, Mapping | None) else [family]:
        if not isinstance(kind, str) or kind not in FAMILIES:
            raise ValueError(
                f"family must be one of {FAMILIES}, or a mapping from column to one of them, "
                f"not {kind!r}."
            )
    return chosen


def _check_names(chosen: dict[Any, str], columns: Any) -> None:
    for name in chosen:
        if columns is not None and name not in columns:
            hint = suggestion(name, list(columns)) or f"They have {[*columns][:20]}."
            raise ValueError(f"family names the column {name!r}, which the data lack. {hint}")


def _check_size(shape: tuple[int, ...]) -> None:
    if np.prod(shape) > MAX_CELLS or (len(shape) == 2 and shape[1] > MAX_COLUMNS):
        raise ValueError(
            f"Data of shape {tuple(shape)} are past the limit of {MAX_CELLS:,} cells and "
            f"{MAX_COLUMNS:,} columns. Fit a sample of the rows and predict the rest, or reduce "
            "the columns first."
        )


def _select(
    table: Table, is_normal: np.ndarray, keep_normal: bool
) -> tuple[Selection, tuple[str, ...]]:
    if not keep_normal:
        return select_columns(table, is_normal)
    # A fixed base means exactly the stated model, on every column that it speaks of.
    if is_normal.all():
        return Selection(np.arange(len(is_normal))), ()
    varying = np.where(is_normal, np.arange(len(table.values))[:, None], table.values)
    return select_columns(replace(table, values=varying), linear=False)


def _block(kind: Any, modelled: Table, columns: np.ndarray, base: Any) -> AnyBlock:
    table = modelled.take(columns)
    if kind == "categorical":
        n_levels = np.array([len(levels or ()) for levels in table.levels])
        if n_levels.max() > MAX_LEVELS:
            raise ValueError(
                f"Column {table.columns[n_levels.argmax()]!r} has {n_levels.max():,} categories, "
                f"and the limit is {MAX_LEVELS:,}. Group them, or leave the column out."
            )
        return CategoricalBlock(columns, table.values, n_levels)
    if kind == "poisson":
        values = table.values
        wrong = ~(np.isnan(values) | are_counts(values) & (values <= MAX_COUNT))
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise ValueError(
                f"Column {table.columns[column]!r} holds {values[row, column]:g}, but the family "
                f"'poisson' needs whole numbers from 0 to {MAX_COUNT:g}. Use 'gaussian' for it."
            )
        return PoissonBlock(columns, values)

    if kind != "diagonal" and len(columns) > MAX_FULL_COLUMNS:
        remedy = "family='diagonal' or m.models.imifa" if kind == "gaussian" else "fewer predictors"
        raise ValueError(
            f"{len(columns)} columns are past the limit of {MAX_FULL_COLUMNS} for a full "
            f"covariance or a regression. Use {remedy}."
        )
    scales = measure_columns(table.values)
    check_reach(table, scales)
    fixed = None if base is None else read_base(base, len(columns), kind == "diagonal")
    return NormalBlock(kind, columns, scales.standardise(table.values), scales, fixed)


def _regression_design(data: Any, y: Any, family: Any, base: Any) -> Design:
    if family not in (None, "gaussian") or base is not None:
        raise ValueError(
            "With y=, the model is a mixture of linear regressions with Gaussian errors and a "
            "learned prior. Leave family= and base= out."
        )
    if isinstance(y, str):
        if y not in getattr(data, "columns", ()):
            raise ValueError(
                f"y={y!r} is not a column of the data. Give a column's name, or values."
            )
        data, y = data.drop(columns=y), data[y]
    predictors = read_table(data, text_remedy="Code it as numbers, as pandas.get_dummies does.")
    response = read_table(y)
    if response.values.shape != (len(predictors.values), 1):
        raise ValueError(
            f"y must hold one value for each of the {len(predictors.values)} rows of the data, "
            f"but its shape is {np.shape(y)}."
        )
    is_labelled = all(isinstance(part, pd.Series | pd.DataFrame) for part in (data, y))
    if is_labelled and not data.index.equals(y.index) and data.index.isin(y.index).all():
        raise ValueError("y has the data's row labels in another order. Pass y.loc[X.index].")
    name = response.columns[0] if isinstance(response.columns[0], str) else "y"
    while name in predictors.columns:
        name += "_"
    table = replace(
        predictors,
        values=np.hstack([predictors.values, response.values]),
        columns=(*predictors.columns, name),
        levels=(*predictors.levels, None),
        form="frame" if predictors.form in ("series", "frame") else "matrix",
    )
    last = len(predictors.columns)
    selection, notes = select_columns(table, np.arange(last + 1) < last)
    if last not in selection.kept:
        raise ValueError("y is constant or wholly missing, so there is nothing to explain.")
    modelled = table.take(selection.kept)
    block = _block("regression", modelled, np.arange(len(selection.kept)), None)
    return Design(table, selection, [block], notes)
