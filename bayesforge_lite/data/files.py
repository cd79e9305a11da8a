"""A delimited text file, as students really save it, read into a DataFrame.

DuckDB finds the delimiter and any lines above the table, and pandas types the columns. What stays
ambiguous is refused, with the option that settles it.
"""

import csv
import io
import re
import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

SNIFFED_LINES = 2000
# With any of these the user has described the layout, and pandas reads the file as it stands.
_LAYOUT_OPTIONS = {"skiprows", "header", "names", "comment", "quotechar", "quoting", "skipfooter"}
_SUMMARY_LABELS = {"total", "totals", "grand total", "sum"}
_LOOKS_LIKE_A_NUMBER = re.compile(
    r"[-+\u2212\u2013(<>'$£€\s]*\d*([\s.,'\u2019]\d{3})*([.,\s]\d+)?(?<=\d)([eE][-+]?\d+)?[-%)$£€\s]*"
)


def read_file(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """The table in a file. `options` are those of `pandas.read_csv`."""
    name = Path(path).name
    text = _decoded(Path(path).expanduser(), options.pop("encoding", "utf-8"))
    if not text.strip():
        raise ValueError(f"{name} is empty.")
    separator = options.pop("sep", None) or options.pop("delimiter", None)
    separator, title_lines = _sniff(text, separator, options.get("decimal", "."))
    finds_header = len(separator) == 1 and _LAYOUT_OPTIONS.isdisjoint(options)
    if finds_header:
        text = _tidied(name, text, separator, title_lines)
    if options.get("skipfooter"):
        options["engine"] = "python"
    elif "engine" not in options and len(separator) == 1:
        options = {"low_memory": False} | options
    try:
        frame = pd.read_csv(io.StringIO(text), sep=separator, **options)
    except pd.errors.ParserError as error:
        raise ValueError(f"{name} is not a table: {error} Correct it, or give sep=.") from None
    if finds_header:
        _check_header(name, frame)
    chosen = options.get("dtype", {}), options.get("converters", {})
    for column in frame.select_dtypes(exclude=["number", "bool", "datetime"]):
        if all(isinstance(given, dict) and column not in given for given in chosen):
            _check_not_numbers(name, frame[column].dropna().astype(str))
    return frame


def _decoded(path: Path, encoding: str) -> str:
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(
            f"{path.name} is not {encoding} text. Name its encoding: encoding='cp1252' for a CSV "
            "from Excel on Windows, or encoding='utf-16' for its Unicode Text. For a workbook, "
            "use m.data(pandas.read_excel(path))."
        )
    return text


def _sniff(text: str, separator: str | None, decimal: str) -> tuple[str, int]:
    """The delimiter, and the number of lines above the table."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("\n".join(text.split("\n", SNIFFED_LINES)[:SNIFFED_LINES]), "utf-8")

        def ask(what: str, option: str, value: Any, default: Any) -> Any:
            query = f"SELECT {what} FROM sniff_csv(?, {option} = ?)"
            try:
                return database.execute(query, [str(sample), value]).fetchall()[0][0]
            except duckdb.Error:
                return default  # the line at fault is named when the file is read

        if separator is None:
            separator = ask("Delimiter", "null_padding", True, ",")
            separator = ";" if separator == decimal else separator  # one column of 1,5
        return separator, ask("SkipRows", "delim", separator, 0) if len(separator) == 1 else 0


def _tidied(name: str, text: str, separator: str, title_lines: int) -> str:
    """The table alone: no title, no blank row or column, and no padding around its cells."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"{name} is not a table: {error}. Is a quote left open?") from None
    rows = [(line, row) for line, row in lines if line > title_lines and any(row)]
    if len(rows) < 2:
        raise ValueError(f"{name} holds no rows of data. Check that the whole table was saved.")
    rows = rows[_header_position(*zip(*rows, strict=True)) :]
    header = rows[0][1]
    for line, row in rows:
        if any(row[len(header) :]) or (len(row) < len(header) and any(header[len(row) :])):
            raise ValueError(
                f"Line {line} of {name} has {len(row)} cells, but the header has {len(header)}: "
                f"{separator.join(row)[:60]!r}. Correct that line, or say what the file holds: "
                "decimal=',' for decimal commas, sep=, skiprows= or skipfooter=."
            )
    if len(rows) > 2 and rows[-1][1][0].lower().rstrip(":") in _SUMMARY_LABELS:
        raise ValueError(
            f"Line {rows[-1][0]} of {name} looks like a summary of the rows above it. Give "
            "skipfooter=1 to leave it out, or header=0 to read the file as it stands."
        )
    used = [j for j in range(len(header)) if any(any(row[j : j + 1]) for _, row in rows)]
    table = io.StringIO()
    writer = csv.writer(table, delimiter=separator)
    writer.writerows(["".join(row[j : j + 1]) for j in used] for _, row in rows)
    return table.getvalue()


def _header_position(lines: Sequence[int], rows: Sequence[list[str]]) -> int:
    """Past the titles that DuckDB takes for a header, because they are as wide as the table."""
    is_wide = [any(row[1:]) for row in rows]
    if any(is_wide):  # a spreadsheet pads its title with separators
        first = is_wide.index(True)
        return first if all(map(_is_text, rows[:first])) else 0
    # In one column of numbers, a second line of text is the header only under a blank line.
    is_set_apart = len(rows) > 2 and lines[1] > lines[0] + 1
    return int(is_set_apart and _is_text(rows[1]) and not _is_text(rows[2]))


def _is_text(row: list[str]) -> bool:
    return row[0] != "NA" and not _LOOKS_LIKE_A_NUMBER.fullmatch(row[0])


def _check_header(name: str, frame: pd.DataFrame) -> None:
    for column in frame.select_dtypes("number"):
        if _LOOKS_LIKE_A_NUMBER.fullmatch(str(column)):
            raise ValueError(
                f"The first row of {name} holds the number {column}, where a column's name should "
                "be. Give header=0 if it is a name, names=[...] if the file has no header, or "
                "decimal=',' if it is one column with decimal commas."
            )


def _check_not_numbers(name: str, cells: pd.Series) -> None:
    """Refuse a column of text that is mostly numbers."""
    is_numeric = cells.map(_LOOKS_LIKE_A_NUMBER.fullmatch).notna()
    if 2 * is_numeric.sum() < max(len(cells), 1):
        return
    unread = cells[pd.to_numeric(cells, errors="coerce").isna()]
    if unread.empty:
        return  # whole numbers too long for any type, such as identifiers
    cell = unread.iloc[0]
    if not is_numeric.loc[unread.index].iloc[0]:
        remedy = (
            f"Give na_values=[{cell!r}] if it marks a missing value, or skiprows= if it is a header"
        )
    elif "," in cell:
        remedy = "Give decimal=',' for decimal commas, and thousands= for a thousands separator"
    else:
        remedy = "Write it as a plain number, or give thousands=, decimal= or sep="
    raise ValueError(
        f"Column {cells.name!r} of {name} holds numbers, but {cell!r} in data row "
        f"{unread.index[0]} cannot be read as one. {remedy}; or dtype={{{cells.name!r}: str}} "
        "to keep the column as text."
    )
