"""The only module that knows how ArviZ 0.23 and 1.x differ."""

import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from bayesforge_lite.run.diagnostics import ess_mean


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


class Loo(NamedTuple):
    """One fit's PSIS-LOO. `native` is ArviZ's own result."""

    pointwise: np.ndarray
    pareto_k: np.ndarray
    p_loo: float
    draws: int
    native: Any


def loo(log_likelihood: np.ndarray) -> Loo:
    """ArviZ's LOO of a `(chains, draws, observations)` log likelihood."""
    # ArviZ would take the efficiency from the raw sites, which label switching scrambles.
    draws = log_likelihood[..., 0].size
    efficiency = float(np.nan_to_num(ess_mean(log_likelihood.sum(axis=2)) / draws, nan=1.0))
    # A wholly missing row has the same density in every draw, and so no tail to fit.
    jitter = 1e-12 * np.random.default_rng(0).random((*log_likelihood.shape[:2], 1))
    trace = to_trace(
        {
            "posterior": {"lp": log_likelihood[..., 0]},
            "log_likelihood": {"y": log_likelihood + jitter},
        }
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the caller reports high Pareto k in its own words
        found = arviz().loo(trace, pointwise=True, reff=min(efficiency, 1.0))
    values, p_loo = (found.loo_i, found.p_loo) if is_legacy() else (found.elpd_i, found.p)
    return Loo(values.values, found.pareto_k.values, float(p_loo), draws, found)


def stacking_weights(found: Mapping[str, Loo]) -> Any:
    """A Series of each fit's weight in the best mixture of their predictions."""
    options = {} if is_legacy() else {"round_to": "none"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        table = arviz().compare({name: each.native for name, each in found.items()}, **options)
    return table["weight"].astype(float)
