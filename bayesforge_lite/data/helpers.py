"""The data side of the `bf` object: `m.df`, and how it reaches a model."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from bayesforge_lite.data.arguments import as_mapping, named_parameters, required_arguments

if TYPE_CHECKING:
    import pandas as pd


class DataHelpers:
    """Holds the table and the model's arguments.

    Attributes:
        df: The table from `m.data`. Edit or replace it freely: each fit reads it afresh.
        index_map: For each column given to `m.index`, its values' numbers.
    """

    def __init__(self) -> None:
        self.df: pd.DataFrame | None = None
        self.index_map: dict[Any, dict[Any, int]] = {}
        self._data_on_model: Any = None
        self._from_df: dict[str, Any] = {}

    @property
    def data_on_model(self) -> Any:
        """The model's arguments by name: NumPy, JAX, pandas, lists or plain values."""
        for name, taken in list(self._from_df.items()):
            is_ours = self._data_on_model.get(name) is taken
            if is_ours and self.df is not None and name in self.df:
                self._data_on_model[name] = self._from_df[name] = self._columns(name)[name]
        return self._data_on_model

    @data_on_model.setter
    def data_on_model(self, data: Mapping[str, Any] | None) -> None:
        self._data_on_model, self._from_df = data, {}

    def data(self, path_or_frame: Any, **read_options: Any) -> "pd.DataFrame":
        """Set `m.df` from a delimited text file or a table, and return it.

        The delimiter and any title above the header are found. Dots and spaces in column names
        become `_`.

        Args:
            path_or_frame: A path, a DataFrame, or a mapping from names to columns.
            **read_options: Those of `pandas.read_csv`, such as `decimal`, `encoding`, `na_values`.
        """
        from bayesforge_lite.data import frames

        self.df, self.index_map = frames.load(path_or_frame, **read_options), {}
        if self._from_df:
            self.data_on_model = None  # it held columns of the table that has just gone
        return self.df

    def scale(self, columns: Any = None) -> "pd.DataFrame":
        """Standardise columns of `m.df` (ddof 1): a name, a list, or by default all of floats."""
        from bayesforge_lite.data import frames

        self.df = frames.standardised(self._table, columns)
        return self.df

    def index(self, columns: Any = None) -> "pd.DataFrame":
        """Add `index_<column>`, numbered from 0 in sorted order, and fill `m.index_map`.

        Args:
            columns: A name or a list. By default every column of text or categories.
        """
        from bayesforge_lite.data import frames

        self.df, maps = frames.indexed(self._table, columns)
        self.index_map = self.index_map | maps
        return self.df

    def data_to_model(self, columns: Any) -> dict[str, Any]:
        """Set `m.data_on_model` to these columns of `m.df`. They follow later edits of `m.df`."""
        self._data_on_model = self._columns(columns)
        self._from_df = dict(self._data_on_model)
        return self._data_on_model

    @property
    def _table(self) -> "pd.DataFrame":
        if self.df is None:
            raise ValueError("There is no table yet. Read one first, with m.data(path).")
        return self.df

    def _columns(self, columns: Any) -> dict[str, Any]:
        from bayesforge_lite.data import frames

        return frames.arguments(self._table, columns)

    def _arguments_for(self, model: Callable[..., Any], given: Any) -> dict[str, Any]:
        """`given`, else `m.data_on_model`, else the columns of `m.df` that the model names."""
        data = self.data_on_model if given is None else given
        if data is not None:
            return as_mapping(data)
        if self.df is None:
            return {}
        required = required_arguments(model)
        return self._columns([n for n in named_parameters(model) if n in required or n in self.df])

    def _options_for_prebuilt(self, given: Any) -> dict[str, Any]:
        """A prebuilt model's options, with `m.df` as its data unless they name other data."""
        data = self.data_on_model if given is None else given
        if data is not None and data is self._data_on_model and self._from_df:
            options = {key: value for key, value in data.items() if key not in self._from_df}
            return {"data": self._table[list(self._from_df)]} | options
        return ({} if self.df is None else {"data": self.df}) | as_mapping(
            {} if data is None else data
        )
