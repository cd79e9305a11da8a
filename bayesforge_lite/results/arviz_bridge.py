"""The only module that knows how ArviZ 0.23 and 1.x differ."""

import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np


def arviz() -> ModuleType:
    """ArviZ, imported on first use and without its notice about the next major version."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz

    return arviz


def is_legacy() -> bool:
    """Whether the installed ArviZ is older than 1.0."""
    return arviz().__version__.startswith("0.")


def to_trace(groups: Mapping[str, Mapping[str, np.ndarray]]) -> Any:
    """The installed ArviZ's container for groups such as `posterior` and `sample_stats`."""
    filled = {group: dict(arrays) for group, arrays in groups.items() if arrays}
    with warnings.catch_warnings():
        # ArviZ suspects swapped axes when a short run has more chains than draws.
        warnings.filterwarnings("ignore", ".*chain.*draw")
        return arviz().from_dict(**filled) if is_legacy() else arviz().from_dict(filled)
