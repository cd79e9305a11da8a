"""What `partitions.joining` asks of each pair of the default model's components."""

import math
from typing import NamedTuple

import numpy as np

from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.steps import step
from bayesforge_lite.partitions.joining import APART, UNIMODAL, Pairs, clusters_of, dip_and_step


class LatentMixture(NamedTuple):
    """One draw's components, on the latent scale.

    Attributes:
        sizes: Their rows, less strays.
        whiteners: Lower triangles that turn a row less its location into a standard t.
        log_probabilities: `(components, levels)`, with the categorical columns end to end.
    """

    sizes: np.ndarray
    locations: np.ndarray
    whiteners: np.ndarray
    log_probabilities: np.ndarray
    dof: float


def join(
    mixture: LatentMixture,
    level_bounds: np.ndarray,
    cells: np.ndarray,
    labels: np.ndarray,
    mates: np.ndarray,
) -> np.ndarray:
    """Each component's cluster, numbered from 0, or `STRAY`.

    Args:
        cells: Some rows' latent cells.
        labels: Their components, or `STRAY`.
        mates: For each pair of components, whether they are pieces of one skewed group.
    """
    log_peaks, heights = _heights(mixture)
    distances, dips = _pairs(mixture, level_bounds, cells, labels, mates)
    steps = np.abs(heights - heights[:, None]) * ~mates
    return clusters_of(mixture.sizes, log_peaks, cells.shape[1], Pairs(distances, dips, steps))


@allocating_kernel
def _pairs(
    mixture: LatentMixture,
    level_bounds: np.ndarray,
    cells: np.ndarray,
    labels: np.ndarray,
    mates: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair: Mahalanobis' distance, and the log depth of the dip between those not `APART`.

    Categories add their Bhattacharyya distance to the dip, and as much to the distance.
    """
    count, width = mixture.locations.shape
    distances, dips = np.zeros((count, count)), np.zeros((count, count))
    factor, direction = np.empty((width, width)), np.empty(width)
    places, scales = np.empty(len(labels)), np.zeros((count, width, width))
    for first in range(count):
        for i in range(width):
            scales[first, i, i] = 1
            linalg.solve_upper(mixture.whiteners[first], scales[first, i], i + 1)
            linalg.solve_lower(mixture.whiteners[first], scales[first, i], i + 1)
        for second in range(first):
            for i in range(width):
                direction[i] = mixture.locations[second, i] - mixture.locations[first, i]
                for j in range(i + 1):
                    factor[i, j] = (scales[first, i, j] + scales[second, i, j]) / 2
            linalg.cholesky(factor, width)
            square = linalg.solve_lower(factor, direction, width)
            unlike = _bhattacharyya(mixture.log_probabilities, first, second, level_bounds)
            distance, dip = math.sqrt(square + 8 * max(unlike, 0.0)), math.inf
            if distance < APART:
                dip = unlike
            if distance < APART and square > UNIMODAL and not mates[first, second]:
                # Fisher's direction, on which the centres lie at 0 and 1.
                linalg.solve_upper(factor, direction, width)
                origin = linalg.dot(direction, mixture.locations[first], width)
                asked = 0
                for row in range(len(labels)):
                    if labels[row] == first or labels[row] == second:
                        places[asked] = (linalg.dot(direction, cells[row], width) - origin) / square
                        asked += 1
                dip += dip_and_step(places[:asked])[0]
            distances[first, second] = distances[second, first] = distance
            dips[first, second] = dips[second, first] = dip
    return distances, dips


@step
def _bhattacharyya(log_chances: np.ndarray, first: int, second: int, bounds: np.ndarray) -> float:
    total = 0.0
    for column in range(len(bounds) - 1):
        overlap = 0.0
        for level in range(bounds[column], bounds[column + 1]):
            overlap += math.exp((log_chances[first, level] + log_chances[second, level]) / 2)
        total -= math.log(overlap)
    return total


@allocating_kernel
def _heights(mixture: LatentMixture) -> tuple[np.ndarray, np.ndarray]:
    """At each centre, up to a constant: its own component's log density, and the mixture's."""
    count, width = mixture.locations.shape
    log_peaks, heights, gap = np.empty(count), np.empty(count), np.empty(width)
    for own in range(count):
        log_peaks[own] = linalg.log_diagonal(mixture.whiteners[own], 0, width)
    for own in range(count):
        total = 0.0
        for k in range(count):
            distance = 0.0
            for i in range(width):
                gap[i] = mixture.locations[own, i] - mixture.locations[k, i]
                distance += linalg.dot(mixture.whiteners[k, i], gap, i + 1) ** 2
            fall = (mixture.dof + width) / 2 * math.log(1 + distance / mixture.dof)
            share = math.exp(min(log_peaks[k] - log_peaks[own] - fall, 600.0))
            total += (mixture.sizes[k] + 1e-9) * share
        heights[own] = log_peaks[own] + math.log(total)
    return log_peaks, heights
