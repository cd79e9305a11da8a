"""Numbers and dates as people write them."""

import re

import numpy as np
import pandas as pd

DECIMAL_MARKS = ".", ","
_CURRENCIES = "$£€¥₹"
_SEPARATORS = {".": ", '\u2019\u00a0\u202f", ",": ". '\u2019\u00a0\u202f"}  # of thousands
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[ap]m|z|utc|[-+]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](?:\d\d){1,2}|\d\d?\.\d\d?\.(?:\d\d){1,2}"
    rf"|(?:19|20)\d\d-[01]\d|(?:\d\d?[- ])?{_MONTH}[- ](?:\d\d?,? )?(?:\d\d){{1,2}}"
)
DATE = re.compile(rf"(?:{_DAY})(?:[T, ]+{_TIME})?", re.IGNORECASE)


def read_numbers(cells: pd.Series, decimal: str = ".") -> np.ndarray:
    """NaN where a cell is none. A currency sign, a percent sign and separators are passed over."""
    is_text = cells.map(lambda cell: isinstance(cell, str)).to_numpy(bool)
    numbers = np.full(len(cells), np.nan)
    numbers[~is_text] = pd.to_numeric(cells[~is_text].astype(object), errors="coerce")
    text = cells[is_text].astype("string").str.replace(f"[{_CURRENCIES}%]", "", regex=True)
    text = text.str.strip().str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    text = text.str.replace("\u2212", "-").str.replace(r"^-\s+", "-", regex=True)
    separator, mark = f"[{_SEPARATORS[decimal]}]", re.escape(decimal)
    is_grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:{separator}\d{{3}})+(?:{mark}\d*)?")
    text = text.mask(is_grouped, text.str.replace(separator, "", regex=True))
    if decimal == ",":
        text = text.mask(text.str.contains(".", regex=False), "").str.replace(",", ".")
    numbers[is_text] = pd.to_numeric(text.astype(object), errors="coerce")
    return numbers


def units_of(cells: pd.Series) -> list[str]:
    """The signs that these numbers carry. Beside percentages, a bare number is another unit."""
    signs = cells.astype("string").str.extract(f"([{_CURRENCIES}%])", expand=False)
    found = sorted(signs.dropna().unique())
    return [*found, "none"] if "%" in found and signs.isna().any() else found


def is_blank(cells: pd.Series) -> np.ndarray:
    return cells.astype("string").str.strip().eq("").fillna(True).to_numpy(bool)


def read_days(cells: pd.Series) -> np.ndarray:
    """Days since 1970. NaN unless a cell is a date, or is written with its year first."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if cells.dtype.kind != "M":
        cells = cells.astype("string").str.removesuffix(".0")
    dates = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return days.to_numpy(float, na_value=np.nan)
