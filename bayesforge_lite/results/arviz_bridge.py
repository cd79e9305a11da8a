"""The only module that knows how ArviZ 0.23 and 1.x differ."""

import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from bayesforge_lite.data.wording import Coords


def arviz() -> ModuleType:
    """ArviZ, imported on first use and without its notice about the next major version."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz

    return arviz


def is_legacy() -> bool:
    """Whether the installed ArviZ is older than 1.0."""
    return arviz().__version__.startswith("0.")


def to_trace(groups: Mapping[str, Mapping[str, np.ndarray]], coords: Coords | None = None) -> Any:
    """The installed ArviZ's container for groups such as `posterior` and `sample_stats`."""
    filled = {group: dict(arrays) for group, arrays in groups.items() if arrays}
    named = {
        f"{site}_dim_{axis}": levels
        for site, axes in (coords or {}).items()
        for axis, levels in axes.items()
    }
    with warnings.catch_warnings():
        # ArviZ suspects swapped axes when a short run has more chains than draws.
        warnings.filterwarnings("ignore", ".*chain.*draw")
        if is_legacy():
            return arviz().from_dict(**filled, coords=named)
        return arviz().from_dict(filled, coords=named)
