"""Clusters above components: join the pieces of one shape, and set strays aside (Hennig 2010).

Two components are one shape if their rows show no dip between their centres, and the mixture's
density is about as high at one centre as at the other. The rows are asked, and not the fitted
densities, because bells that tile a plateau leave dips that it does not have.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesforge_lite.dpmm import tuning
from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.steps import step
from bayesforge_lite.partitions.counts import fewest_members, least_size

STRAY = -1
_BINS = 90
_UNIMODAL = 4.0  # up to this squared distance, two equal normals have one mode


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
    mixture: LatentMixture, level_bounds: np.ndarray, cells: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Each component's cluster, numbered from 0, or `STRAY`.

    Args:
        cells: Some rows' latent cells.
        labels: Their components, or `STRAY`.
    """
    sizes, width = mixture.sizes, mixture.locations.shape[1]
    log_peaks = np.log(mixture.whiteners.diagonal(0, 1, 2)).sum(axis=1)
    roots = np.linalg.inv(mixture.whiteners)
    heights = _heights(mixture, np.log(sizes + 1e-9) + log_peaks)
    distances, dips = _pairs(
        mixture, roots @ roots.mT, level_bounds, cells, labels, tuning.APART, tuning.DIP_BANDWIDTH
    )
    is_level = np.abs(heights - heights[:, None]) < tuning.MOST_STEP
    groups = _linked((dips < tuning.MOST_DIP) & is_level)

    totals, n_rows = np.bincount(groups, sizes), max(sizes.sum(), 1)
    is_stray = totals < least_size(n_rows, totals @ totals)
    for group in np.flatnonzero(is_stray & (totals >= fewest_members(n_rows))):
        # A small group counts if it stands well apart, and is as tight as any or has some size.
        own, typical = groups == group, log_peaks @ sizes / n_rows - width * math.log(2)
        is_firm = totals[group] >= tuning.FIRM_SIZE or log_peaks[own].max() > typical
        gap = distances[own][:, ~is_stray[groups]].min(initial=np.inf)
        is_stray[group] = not (is_firm and gap >= tuning.APART)
    is_stray[totals.argmax()] = False
    return np.where(is_stray, STRAY, np.cumsum(~is_stray) - 1)[groups]


@allocating_kernel
def _linked(is_link: np.ndarray) -> np.ndarray:
    """Connected components. SciPy's checks would cost more than a sweep of a small table."""
    groups = np.empty(len(is_link), np.int64)
    for first in range(len(groups)):
        groups[first] = first
        for second in range(first):
            kept, gone = min(groups[first], groups[second]), max(groups[first], groups[second])
            for other in range(first + 1 if is_link[first, second] else 0):
                groups[other] = kept if groups[other] == gone else groups[other]
    return groups


@allocating_kernel
def _pairs(
    mixture: LatentMixture,
    scales: np.ndarray,
    level_bounds: np.ndarray,
    cells: np.ndarray,
    labels: np.ndarray,
    apart: float,
    bandwidth: float,
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair: Mahalanobis' distance, and the log depth of the dip between those not `apart`.

    Categories add their Bhattacharyya distance to the dip, and as much to the distance.
    """
    count, width = mixture.locations.shape
    distances, dips = np.zeros((count, count)), np.zeros((count, count))
    factor, direction = np.empty((width, width)), np.empty(width)
    counts, smoother = np.empty(_BINS), np.empty(_BINS)
    for gap in range(_BINS):
        smoother[gap] = math.exp(-((3 * gap / _BINS / bandwidth) ** 2) / 2)
    for first in range(count):
        for second in range(first):
            for i in range(width):
                direction[i] = mixture.locations[second, i] - mixture.locations[first, i]
                for j in range(i + 1):
                    factor[i, j] = (scales[first, i, j] + scales[second, i, j]) / 2
            linalg.cholesky(factor, width)
            square = linalg.solve_lower(factor, direction, width)
            unlike = _bhattacharyya(mixture.log_probabilities, first, second, level_bounds)
            distance, dip = math.sqrt(square + 8 * max(unlike, 0.0)), math.inf
            if distance < apart:
                # Fisher's direction, on which the centres lie at 0 and 1, binned from -1 to 2.
                linalg.solve_upper(factor, direction, width)
                origin = linalg.dot(direction, mixture.locations[first], width)
                counts.fill(0.0)
                for row in range(len(labels)):
                    if labels[row] == first or labels[row] == second:
                        place = (linalg.dot(direction, cells[row], width) - origin) / square
                        if -1 < place < 2 - 1e-9:
                            counts[int((place + 1) * _BINS / 3)] += 1
                dip = unlike + (_dip(counts, smoother) if square > _UNIMODAL else 0.0)
            distances[first, second] = distances[second, first] = distance
            dips[first, second] = dips[second, first] = dip
    return distances, dips


@step
def _dip(counts: np.ndarray, smoother: np.ndarray) -> float:
    """How far the smoothed counts of the middle third fall below the lower of its ends."""
    lowest, lower_end = math.inf, math.inf
    for place in range(_BINS // 3, 2 * _BINS // 3):
        level = 0.5
        for other in range(_BINS):
            level += counts[other] * smoother[abs(other - place)]
        lowest = min(lowest, level)
        if place == _BINS // 3 or place == 2 * _BINS // 3 - 1:
            lower_end = min(lower_end, level)
    return math.log(lower_end / lowest)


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
def _heights(mixture: LatentMixture, log_peaks: np.ndarray) -> np.ndarray:
    """The numeric columns' log density at each centre, up to a constant."""
    count, width = mixture.locations.shape
    heights, gap = np.empty(count), np.empty(width)
    for own in range(count):
        total = 0.0
        for k in range(count):
            distance = 0.0
            for i in range(width):
                gap[i] = mixture.locations[own, i] - mixture.locations[k, i]
                distance += linalg.dot(mixture.whiteners[k, i], gap, i + 1) ** 2
            fall = (mixture.dof + width) / 2 * math.log(1 + distance / mixture.dof)
            total += math.exp(min(log_peaks[k] - log_peaks[own] - fall, 600.0))
        heights[own] = log_peaks[own] + math.log(total)
    return heights
