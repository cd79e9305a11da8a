"""A file, handed to pandas. A table that pandas would misread is refused, with the remedy."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesforge_lite.data.layout import NUMBER, find_separator, find_table

# With any of these the user has described the layout, and only the separator is looked for.
_LAYOUT_OPTIONS = {
    *("skiprows", "skipfooter", "header", "names", "comment", "skip_blank_lines", "on_bad_lines"),
    *("quotechar", "quoting", "doublequote", "escapechar", "lineterminator", "dialect"),
}
_WHOLE_LINES = {"sep": "\x1f", "quoting": 3, "names": ["line"], "dtype": str, "na_filter": False}


def read_file(source: Any, **options: Any) -> pd.DataFrame:
    """The table in a path or an open file. `options` are those of pandas' reader for its kind."""
    if {"chunksize", "iterator"} & {*options} or not np.isscalar(options.get("sheet_name", 0)):
        raise TypeError("m.data holds one whole table. Name one sheet, and leave chunksize= out.")
    is_open = hasattr(source, "read")
    path = Path(str(getattr(source, "name", "the file")) if is_open else source)
    if path.suffix.lower() == ".parquet":
        return pd.read_parquet(source, **options)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        frame = pd.read_excel(source, **options)
    else:
        try:
            frame = _read_text(path.name, source.read() if is_open else path, options)
        except UnicodeError:
            raise ValueError(
                f"{path.name} is not {options.get('encoding', 'utf-8')} text. Name its encoding: "
                "encoding='cp1252' for a CSV from Excel on Windows, or encoding='utf-16' for its "
                "Unicode Text."
            ) from None
        except (pd.errors.ParserError, pd.errors.EmptyDataError, csv.Error) as error:
            raise ValueError(f"{path.name} is not a table: {error}. Correct it.") from None
    _check_numbers(path.name, frame, options)
    return frame


def _read_text(name: str, held: Path | str | bytes, options: dict[str, Any]) -> pd.DataFrame:
    def read(**chosen: Any) -> Any:
        if isinstance(held, Path):
            return pd.read_csv(held, **chosen)
        return pd.read_csv(
            io.StringIO(held) if isinstance(held, str) else io.BytesIO(held), **chosen
        )

    decoding = {
        key: options[key] for key in {"encoding", "encoding_errors", "compression"} & {*options}
    }
    lines = read(**_WHOLE_LINES, **decoding, skip_blank_lines=False)["line"].tolist()
    sep = options.pop("sep", None) or options.pop("delimiter", None)
    if "dialect" in options:
        return read(**options)
    sep = sep or find_separator(name, lines, options.get("decimal", "."))
    if options.get("skipfooter") or callable(options.get("on_bad_lines")) or len(sep) > 1:
        options.setdefault("engine", "python")
    elif "engine" not in options:
        options.setdefault("low_memory", False)
    if len(sep) > 1 or not _LAYOUT_OPTIONS.isdisjoint(options):
        return read(sep=sep, **options)
    options = {key: value for key, value in options.items() if key not in decoding}
    found = find_table(name, lines, sep, options)
    frame = pd.read_csv(io.StringIO("\n".join(lines)), sep=sep, **found | options)
    for column in frame:
        if (
            pd.api.types.infer_dtype(frame[column]) == "string"
            and frame[column].dtype != "category"
        ):
            frame[column] = frame[column].str.strip()
    is_blank = frame.columns.astype(str).str.startswith("Unnamed: ") & frame.isna().all()
    return frame if "usecols" in options else frame.loc[:, ~is_blank]


def _check_numbers(name: str, frame: pd.DataFrame, options: dict[str, Any]) -> None:
    """Refuse a number as a column's name, and a column of text that is mostly numbers."""
    for column in frame.select_dtypes("number") if _LAYOUT_OPTIONS.isdisjoint(options) else ():
        if NUMBER.fullmatch(str(column)):
            raise ValueError(
                f"The first row of {name} holds the number {column}, where a column's name should "
                "be. Give header=0 if it is a name, names=[...] if the file has no header, or "
                "decimal=',' if it is one column with decimal commas."
            )
    chosen = options.get("dtype", {}), options.get("converters", {})
    for column in frame.select_dtypes(exclude=["number", "bool", "datetime"]):
        cells = frame[column].dropna().astype(str)
        is_number = cells.map(NUMBER.fullmatch).notna()
        is_ours_to_type = all(isinstance(each, dict) and column not in each for each in chosen)
        if is_ours_to_type and is_number.mean() >= 0.5:
            # None is unread where whole numbers are too long for any type, as identifiers are.
            for row, cell in cells[pd.to_numeric(cells, errors="coerce").isna()].items():
                raise ValueError(
                    f"Column {column!r} of {name} holds numbers, but {cell!r} in data row {row} "
                    f"cannot be read as one. {_remedy(cell)}; or dtype={{{column!r}: str}} to keep "
                    "the column as text."
                )


def _remedy(cell: str) -> str:
    if not NUMBER.fullmatch(cell):
        return f"Give na_values=[{cell!r}] if it marks a gap, or skiprows= if it is a header"
    if "," in cell:
        return "Give decimal=',' for decimal commas, and thousands= for a thousands separator"
    return "Write it as a plain number, or give thousands=, decimal= or sep="
