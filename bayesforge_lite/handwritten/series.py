"""Refuse to predict new rows from the fitted outcomes of other rows.

A model that reads `y[:-1]` to predict `y[1:]` cannot simulate a series. It is found by measurement:
the later rows of an argument are shuffled, and the site that observes it is watched.
"""

from collections.abc import Collection
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from bayesforge_lite.handwritten import predictive, sites
from bayesforge_lite.handwritten.new_data import length
from bayesforge_lite.handwritten.program import Program
from bayesforge_lite.handwritten.sites import Model

Watched = dict[str, tuple[np.ndarray, np.ndarray]]


def check_not_replayed(model: Model, draw: dict[str, np.ndarray], kept: Collection[str]) -> None:
    """`model` has the fitted data, `draw` its unknowns, and `kept` the arguments not replaced."""
    before = None
    for key in kept:
        if (swapped := _with_two_rows_swapped(model.arguments[key])) is None:
            continue
        before = before or _watched(model, draw)
        try:
            after = _watched(Model(model.function, {**model.arguments, key: swapped}), draw)
        except (ValueError, TypeError, IndexError):
            continue  # its order matters, as that of sizes or of knots does, so it is no outcome
        for name in before.keys() & after.keys():
            observes, predicts = map(_changed_rows, before[name], after[name])
            # A row may use its own outcome, as a binomial does for its total.
            is_row_by_row = len(observes) <= 2 and predicts <= observes
            if observes and predicts and not is_row_by_row:
                raise ValueError(
                    f"The site {name!r} predicts each row from other rows of {key!r}, which it "
                    f"observes, so new rows would replay the fitted {key!r}. Give {key!r} too, to "
                    "predict one step ahead. To simulate a series, write the model with NumPyro's "
                    "scan, and carry forward the value that the site returns."
                )


def _with_two_rows_swapped(value: Any) -> np.ndarray | None:
    """Away from the start of each axis, since first values may be given to set a series off."""
    if length(value) < 4 or not isinstance(value.dtype, np.dtype) or value.dtype.kind not in "biuf":
        return None
    swapped = np.array(value)
    later = swapped[tuple(slice(size // 2, None) for size in swapped.shape)]
    rows = np.nan_to_num(later).reshape(len(later), -1)
    differs = np.flatnonzero((rows != rows[0]).any(axis=1))
    if not len(differs):
        return None
    pair = [0, differs[len(differs) // 2]]
    later[pair] = later[pair[::-1]]
    return swapped


def _watched(model: Model, draw: dict[str, np.ndarray]) -> Watched:
    """By observed site, its data; and the density of a simulation that follows one seed."""

    def run(known: dict[str, jax.Array]) -> dict[str, tuple[Any, Any]]:
        simulated = predictive.simulated_trace(model, known)
        given = handlers.substitute(model, substitute_fn=predictive.known_values(known))
        fitted = handlers.trace(handlers.seed(given, 0)).get_trace()
        return {
            name: (site["value"], _level_and_value(simulated[name]))
            for name, site in fitted.items()
            if sites.is_observation(site)
        }

    with sites.tracing():
        return Program(run, draw).once(draw)


def _level_and_value(site: sites.Site) -> jax.Array:
    """A continuous draw shows a change in its value, and a discrete one in its probability."""
    events = tuple(range(-site["fn"].event_dim, 0))
    return site["fn"].log_prob(site["value"]) + jnp.sin(site["value"]).sum(axis=events)


def _changed_rows(before: np.ndarray, after: np.ndarray) -> set[int]:
    """Sums over the rows round otherwise in another order, which is no change."""
    if before.shape != after.shape:
        return set()
    rounding = np.finfo(np.result_type(before, np.float32)).eps ** 0.5
    is_same = np.isclose(before, after, rounding, rounding, equal_nan=True)
    return set(np.nonzero(np.atleast_1d(~is_same))[0].tolist())
