"""One cluster's distribution, evaluated at a cost linear in the columns."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import inner, over_deviations, product, square
from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.constants import LOG_2PI
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel

# Distances are differences of squares. This margin turns their rounding error against a fit, so
# that a wild cell cannot make one look good.
ROUNDING_MARGIN = 1 + 1e-13


class Analyser(NamedTuple):
    """A factor analyser: `row = mean + sqrt(noise) * (scores @ loadings + errors)`.

    Scores and errors are standard normal, over the root of the row's weight (see `tails`).

    The loadings are in units of each column's noise. Their rows are orthogonal, strongest first,
    and a row's squared length is called the factor's strength.
    """

    mean: np.ndarray
    noise: np.ndarray
    loadings: np.ndarray


@lean_kernel
def rounding_distance(noise: np.ndarray, rounding: np.ndarray) -> float:
    """What a row's squared distance gains when its cells spread over their rounding intervals."""
    total = 0.0
    for j in range(len(noise)):
        total += rounding[j] / noise[j]
    return total


@allocating_kernel
def project(analyser: Analyser, block: np.ndarray) -> np.ndarray:
    """`(factors, rows)` products of the loadings with each row's whitened residual."""
    weights = over_deviations(analyser.loadings, analyser.noise)
    projected = product(weights, block)
    for h in range(len(weights)):
        offset = inner(weights[h], analyser.mean)
        for i in range(block.shape[1]):
            projected[h, i] -= offset
    return projected


@allocating_kernel
def whitened_squares(analyser: Analyser, block: np.ndarray) -> np.ndarray:
    """The squared length of each row's whitened residual."""
    squares = np.zeros(block.shape[1])
    for j in range(len(block)):
        cells, centre, precision = block[j], analyser.mean[j], ROUNDING_MARGIN / analyser.noise[j]
        for i in range(len(squares)):
            squares[i] += (cells[i] - centre) * (cells[i] - centre) * precision
    return squares


@allocating_kernel
def measure(analyser: Analyser, block: np.ndarray) -> tuple[np.ndarray, float]:
    """Each complete row's squared Mahalanobis distance, and `log det(2 pi covariance)`."""
    distances, projected = whitened_squares(analyser, block), project(analyser, block)
    volume = len(block) * LOG_2PI + linalg.log_product(analyser.noise)
    for h in range(len(projected)):
        share, along = 1 / (1 + square(analyser.loadings[h])), projected[h]
        volume -= math.log(share)
        for i in range(len(distances)):
            distances[i] -= share * along[i] * along[i]
    return distances, volume


@lean_kernel
def condition(analyser: Analyser, row: np.ndarray, work: np.ndarray) -> tuple[float, float]:
    """As `measure`, for the observed cells of one row. NaN is missing.

    `work` is `(factors + 2, columns)` scratch. It is left with the Cholesky factor of the scores'
    precision in its leading square, and their whitened mean in the row below.
    """
    loadings, rank = analyser.loadings, len(analyser.loadings)
    projected, residual = work[rank], work[rank + 1]
    for h in range(rank):
        for k in range(h):
            work[h, k] = 0.0
        work[h, h] = 1 + square(loadings[h])
    seen = 0
    for j in range(len(row)):
        if math.isnan(row[j]):
            residual[j], projected[j] = 0.0, 1.0
            for h in range(rank):
                for k in range(h + 1):
                    work[h, k] -= loadings[h, j] * loadings[k, j]
        else:
            residual[j] = (row[j] - analyser.mean[j]) / math.sqrt(analyser.noise[j])
            projected[j] = analyser.noise[j]
            seen += 1
    volume = seen * LOG_2PI + linalg.log_product(projected)
    for h in range(rank):
        projected[h] = inner(loadings[h], residual)
    linalg.cholesky(work, rank)
    distance = ROUNDING_MARGIN * square(residual) - linalg.solve_lower(work, projected, rank)
    return distance, volume + 2 * linalg.log_diagonal(work, 0, rank)


@allocating_kernel
def scratch_for(analyser: Analyser) -> np.ndarray:
    """The `work` of `condition`."""
    return np.empty((len(analyser.loadings) + 2, len(analyser.noise)))


@allocating_kernel
def draw_signal(analyser: Analyser, row: np.ndarray, weight: float, rng: Generator) -> np.ndarray:
    """A draw of a row less its errors, given its observed cells."""
    rank, work = len(analyser.loadings), scratch_for(analyser)
    condition(analyser, row, work)
    scores, signal = work[rank], np.empty(len(row))
    for h in range(rank):
        scores[h] += rng.standard_normal() / math.sqrt(weight)
    linalg.solve_upper(work, scores, rank)
    for j in range(len(row)):
        common = 0.0
        for h in range(rank):
            common += scores[h] * analyser.loadings[h, j]
        signal[j] = analyser.mean[j] + math.sqrt(analyser.noise[j]) * common
    return signal
