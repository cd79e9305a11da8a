"""A fit as a JSON tree whose numeric arrays are kept elsewhere. No code is ever stored or run."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import jax
import numpy as np
import pandas as pd

from bayesforge_lite.data.table import Selection, Table
from bayesforge_lite.dpmm.families.categorical import CategoricalComponents
from bayesforge_lite.dpmm.families.poisson import PoissonComponents
from bayesforge_lite.ibp.draws import FactorDraws
from bayesforge_lite.ibp.result import FactorFit
from bayesforge_lite.ibp.units import Units
from bayesforge_lite.imifa.components import LowRankComponents
from bayesforge_lite.imifa.result import FactorMixtureFit
from bayesforge_lite.results.fit import Fit, RunRecord
from bayesforge_lite.results.gaussian_components import (
    DiagonalGaussianComponents,
    GaussianComponents,
)
from bayesforge_lite.results.mixture_draws import MixtureDraws
from bayesforge_lite.results.mixture_fit import MixtureFit
from bayesforge_lite.results.product_components import ProductComponents
from bayesforge_lite.results.regression_components import RegressionComponents
from bayesforge_lite.results.source import Source

# These names and their classes' fields are the format: changing either needs a new version.
RECORDS: dict[str, Any] = {
    "fit": Fit,
    "mixture_fit": MixtureFit,
    "factor_fit": FactorFit,
    "factor_mixture_fit": FactorMixtureFit,
    "run": RunRecord,
    "source": Source,
    "table": Table,
    "selection": Selection,
    "mixture_draws": MixtureDraws,
    "factor_draws": FactorDraws,
    "units": Units,
    "gaussian": GaussianComponents,
    "diagonal": DiagonalGaussianComponents,
    "categorical": CategoricalComponents,
    "poisson": PoissonComponents,
    "regression": RegressionComponents,
    "product": ProductComponents,
    "low_rank": LowRankComponents,
}
_NAMES = {record: name for name, record in RECORDS.items()}


def encode(value: Any, keep: Callable[[np.ndarray], str]) -> Any:
    """`value` as JSON. `keep` stores a numeric array and returns its place."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, keep) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), keep)}
    if isinstance(value, Mapping):
        return {"dict": [encode(list(pair), keep) for pair in value.items()]}
    if isinstance(value, jax.Array):
        return {"jax": keep(np.asarray(value))}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"array": keep(value)}
    if isinstance(value, np.ndarray):
        is_time = value.dtype.kind in "mM"
        items = value.astype(np.int64) if is_time else value
        return {"items": [encode(items.ravel().tolist(), keep), value.dtype.str, value.shape]}
    if type(value) in _NAMES:
        parts = {part.name: encode(getattr(value, part.name), keep) for part in fields(value)}
        return {"record": [_NAMES[type(value)], parts]}
    return _encode_label(value)


def _encode_label(value: Any) -> Any:
    """The rarer things that pandas uses as names of rows and categories."""
    if isinstance(value, datetime.datetime):
        return {"timestamp": [value.isoformat(), value.tzinfo and str(value.tzinfo)]}
    if isinstance(value, datetime.date):
        return {"date": value.isoformat()}
    if isinstance(value, pd.Period):
        return {"period": [str(value), value.freqstr]}
    if isinstance(value, pd.Interval) and isinstance(value.left, int | float | np.number):
        return {
            "interval": [
                np.asarray(value.left).item(),
                np.asarray(value.right).item(),
                value.closed,
            ]
        }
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
        case "jax", place:
            return jax.device_put(fetch(place))
        case "items", [items, dtype, shape]:
            return np.fromiter(decode(items, fetch), object).astype(dtype).reshape(shape)
        case "record", [name, parts]:
            return RECORDS[name](**{key: decode(part, fetch) for key, part in parts.items()})
        case "timestamp", [text, zone]:
            return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)
        case "date", text:
            return datetime.date.fromisoformat(text)
        case "period", arguments:
            return pd.Period(*arguments)
        case "interval", arguments:
            return pd.Interval(*arguments)
    raise ValueError(f"unknown entry {list(node)}")
