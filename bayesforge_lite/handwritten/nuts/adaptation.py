"""Tuning during the warm-up: the step size, and the scale of each direction."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bayesforge_lite.handwritten.tuning import SHORTEST_WINDOW


class StepSize(NamedTuple):
    """The state of dual averaging (Hoffman & Gelman 2014, with their constants)."""

    log_step: Any
    log_average: Any
    log_centre: Any
    mean_shortfall: Any
    count: Any

    @classmethod
    def starting_at(cls, step: float, dtype: np.dtype) -> "StepSize":
        log_step = np.log(step) if step else -np.inf
        return cls(*np.array([log_step, log_step, log_step + np.log(2), 0, 0], dtype))


def adapt_step_size(state: StepSize, accept_prob: Array, target: Array) -> StepSize:
    count = state.count + 1
    shortfall = state.mean_shortfall + (target - accept_prob - state.mean_shortfall) / (count + 10)
    log_step = state.log_centre - jnp.sqrt(count) / 0.05 * shortfall
    log_average = state.log_average + count**-0.75 * (log_step - state.log_average)
    return StepSize(log_step, log_average, state.log_centre, shortfall, count)


def window_ends(warmup: int) -> list[int]:
    """The draws after which the scale is estimated afresh. The last stretch tunes only the step."""
    end, ends = warmup - max(warmup // 10, min(warmup // 3, 50)), []
    while end >= SHORTEST_WINDOW:
        ends.append(end)
        end //= 2
    return ends[::-1]


def estimate_scale(
    positions: np.ndarray,
    gradients: np.ndarray,
    previous: np.ndarray,
    dense_blocks: list[np.ndarray],
    ridge: float,
) -> np.ndarray:
    """The scale that brings the draws closest to a standard normal in Fisher divergence.

    It is the geometric mean of the draws' covariance and the gradients' inverse covariance, as in
    nutpie. For a normal posterior that is exact after a handful of draws, even far from the mode.
    """
    positions, gradients = positions.astype(float), gradients.astype(float)
    with np.errstate(all="ignore"):
        sds = np.sqrt(positions.std(axis=0) / gradients.std(axis=0))
    has_moved = np.ptp(positions, axis=0) > 0
    fallback = previous if previous.ndim == 1 else np.linalg.norm(previous, axis=1)
    is_known = np.isfinite(sds) & (sds > 0) & has_moved & (np.ptp(gradients, axis=0) > 0)
    sds = np.where(is_known, sds, fallback)
    if previous.ndim == 1:
        return sds.astype(previous.dtype)

    scale = np.diag(sds)
    for block in dense_blocks:
        if is_known[block].all():
            shrink = ridge * np.eye(len(block))
            covariance = np.cov(positions[:, block] / sds[block], rowvar=False) + shrink
            root = _matrix_power(
                np.cov(gradients[:, block] * sds[block], rowvar=False) + shrink, 0.5
            )
            half = np.linalg.solve(root, _matrix_power(root @ covariance @ root, 0.25))
            scale[np.ix_(block, block)] = sds[block, None] * half
    return scale.astype(previous.dtype)


def _matrix_power(symmetric: np.ndarray, power: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * np.maximum(values, 1e-15 * values[-1]) ** power @ vectors.T
