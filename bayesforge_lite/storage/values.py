"""Users' names, labels and arguments as JSON, with numeric arrays kept elsewhere. Never code."""

import datetime
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import jax
import numpy as np
import pandas as pd


class NewerFormatError(Exception):
    """A sound file holds something that this release does not know."""


def encode(value: Any, keep: Callable[[np.ndarray], str]) -> Any:
    """`value` as JSON. `keep` stores a numeric array and returns its place."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufcSU":
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, keep) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), keep)}
    if isinstance(value, Mapping):
        return {"dict": [encode(list(pair), keep) for pair in value.items()]}
    if isinstance(value, jax.Array) and not jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return {"jax": encode(np.asarray(value), keep)}
    if isinstance(value, np.ndarray):
        return _encode_array(value, keep)
    return _encode_label(value)


def is_data(value: Any) -> bool:
    try:
        encode(value, lambda _: "")
    except TypeError:
        return False
    return True


def _encode_array(array: np.ndarray, keep: Callable[[np.ndarray], str]) -> Any:
    dtype = array.dtype
    if dtype.kind in "biu" or dtype.char in "fd":
        return {"array": keep(array)}
    if dtype.names:
        return {"fields": [encode({name: array[name] for name in dtype.names}, keep), array.shape]}
    if dtype.kind == "V":
        raise TypeError(f"A saved fit cannot hold an array of {dtype}. Convert it to float.")
    items = (array.astype(np.int64) if dtype.kind in "mM" else array).ravel().tolist()
    is_plain_text = dtype.kind == "T" and all(isinstance(item, str) for item in items)
    code = "T" if is_plain_text else "O" if dtype.kind == "T" else dtype.str
    return {"items": [encode(items, keep), code, array.shape]}


def _encode_label(value: Any) -> Any:
    """The rarer things that pandas uses as names of rows and categories."""
    if value is pd.NaT or value is pd.NA:
        return {"missing": str(value)}
    if isinstance(value, datetime.datetime):
        # Any other kind of zone is kept as its offset, which gives the same instant and clock.
        zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
        return {"timestamp": [value.isoformat(), zone]}
    if isinstance(value, datetime.date):
        return {"date": value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {"timedelta": pd.Timedelta(value).value}
    if isinstance(value, pd.Period):
        return {"period": [str(value), value.freqstr]}
    if isinstance(value, pd.Interval):
        return {
            "interval": [*(encode(end, str) for end in (value.left, value.right)), value.closed]
        }
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    raise TypeError(
        f"A saved fit cannot hold {value!r}, a {type(value).__name__}. Use numbers, text or dates "
        "for the data's names and categories."
    )


def decode(node: Any, fetch: Callable[[str], np.ndarray]) -> Any:
    """The inverse of `encode`."""
    if isinstance(node, list):
        return [decode(item, fetch) for item in node]
    if not isinstance(node, dict):
        return node
    match next(iter(node.items())):
        case "tuple", items:
            return tuple(decode(items, fetch))
        case "dict", pairs:
            return dict(decode(pairs, fetch))
        case "array", place:
            return fetch(place)
        case "jax", array:
            return jax.device_put(decode(array, fetch))
        case "items", [items, dtype, shape]:
            return np.fromiter(decode(items, fetch), object).astype(dtype).reshape(shape)
        case "fields", [parts, shape]:
            return _with_fields(decode(parts, fetch), shape)
        case "missing", name:
            return pd.NaT if name == "NaT" else pd.NA
        case "timestamp", [text, zone]:
            with suppress(KeyError, ValueError):  # a zone that is unknown here leaves its offset
                return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)
            return pd.Timestamp(text)
        case "date", text:
            return datetime.date.fromisoformat(text)
        case "timedelta", nanoseconds:
            return pd.Timedelta(nanoseconds)
        case "period", arguments:
            return pd.Period(*arguments)
        case "interval", arguments:
            return pd.Interval(*decode(arguments, fetch))
        case "complex", parts:
            return complex(*parts)
        case "bytes", text:
            return bytes.fromhex(text)
    raise NewerFormatError(f"a value of the type {next(iter(node))!r}")


def _with_fields(parts: dict[str, np.ndarray], shape: list[int]) -> np.ndarray:
    dtype = [(name, part.dtype, part.shape[len(shape) :]) for name, part in parts.items()]
    array = np.empty(shape, dtype)
    for name, part in parts.items():
        array[name] = part
    return array
