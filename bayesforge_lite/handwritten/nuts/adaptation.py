"""Tuning during the warm-up: the step size, and the scale of each direction."""

from typing import Any, NamedTuple

import numpy as np
from jax import Array
from numpyro.infer.hmc_util import dual_averaging

from bayesforge_lite.handwritten.tuning import OVERREACH, SHORTEST_WINDOW


class StepSize(NamedTuple):
    """The state of NumPyro's dual averaging."""

    log_step: Any
    log_average: Any
    mean_shortfall: Any
    count: Any
    log_centre: Any

    @classmethod
    def starting_at(cls, step: float, dtype: np.dtype) -> "StepSize":
        log_step = np.log(step) if step else -np.inf
        return cls(*np.array([log_step, log_step, 0, 0, log_step + np.log(2)], dtype))


def adapt_step_size(state: StepSize, shortfall: Array) -> StepSize:
    """`shortfall` is the target acceptance probability less the last draw's."""
    return StepSize(*dual_averaging()[1](shortfall, state))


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
    if previous.ndim == 1:
        return previous * _stretches(positions / previous, gradients * previous)
    sds = np.linalg.norm(previous, axis=1)
    scale = np.diag(sds * _stretches(positions / sds, gradients * sds))
    for block in dense_blocks:
        # In the units of the old scale, which thus stands wherever the draws say nothing.
        old = previous[np.ix_(block, block)]
        moves, slopes = np.linalg.solve(old, positions[:, block].T).T, gradients[:, block] @ old
        stretches = _stretches(moves, slopes)
        shrink = ridge * np.eye(len(block))
        covariance = np.cov(moves / stretches, rowvar=False) + shrink
        root = _matrix_power(np.cov(slopes * stretches, rowvar=False) + shrink, 0.5)
        half = np.linalg.solve(root, _matrix_power(root @ covariance @ root, 0.25))
        scale[np.ix_(block, block)] = old * stretches @ half
    return scale


def _stretches(positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    spreads = positions.std(axis=0)
    with np.errstate(all="ignore"):
        # In a straight tail the gradient never changes, and would ask for an endless scale.
        most = spreads * (1 + OVERREACH / len(positions))
        stretches = np.minimum(np.sqrt(spreads / gradients.std(axis=0)), most)
    has_moved = np.ptp(positions, axis=0) > 0
    return np.where(np.isfinite(stretches) & (stretches > 0) & has_moved, stretches, 1)


def _matrix_power(symmetric: np.ndarray, power: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * np.maximum(values, 1e-15 * values[-1]) ** power @ vectors.T
