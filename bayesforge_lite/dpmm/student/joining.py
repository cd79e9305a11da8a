"""What `clusters` asks of a stored draw of the default model."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from bayesforge_lite.clusters.draws import join_draws
from bayesforge_lite.clusters.joining import UNIMODAL, Geometry, dip_and_step
from bayesforge_lite.clusters.skew import SkewedGroups
from bayesforge_lite.clusters.tuning import APART
from bayesforge_lite.data.scales import measure_columns
from bayesforge_lite.dpmm.student.draws import StudentSnapshot
from bayesforge_lite.dpmm.student.problem import StudentProblem
from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.steps import step
from bayesforge_lite.partitions.counts import STRAY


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


class Joiner:
    """Joins the components of draws on one problem's rows."""

    def __init__(self, problem: StudentProblem) -> None:
        self._problem = problem
        self.measure = cache(self._measure)  # a run that goes on keeps most of its draws

    def join(self, chains: list[list[StudentSnapshot]]) -> list[np.ndarray]:
        """In each draw, each component's cluster, or `STRAY`."""
        draws = [self.measure(draw) for chain in chains for draw in chain]
        skewed = self._skewed_groups([chain[-1] for chain in chains])
        return join_draws(draws, skewed, has_powers=True)

    def _skewed_groups(self, draws: list[StudentSnapshot]) -> SkewedGroups:
        coding = self._problem.coding
        if not coding.axes.size:
            return SkewedGroups((draw.cells, self.measure(draw).labels) for draw in draws)
        # Skewed columns give scores that no power makes normal, so the columns are asked.
        places = np.nan_to_num(coding.column_places(self._problem.values_of(slice(None))))
        scales = measure_columns(places)
        rounding = scales.least_variance * scales.spread**2
        return SkewedGroups(((places, self.measure(draw).labels) for draw in draws), rounding)

    def _measure(self, draw: StudentSnapshot) -> Geometry:
        count = len(draw.weights) - 1
        labels = np.where(draw.labels == count, STRAY, draw.labels).astype(int)
        sizes = np.bincount(labels + 1, minlength=count + 1)[1:].astype(float)
        mixture = LatentMixture(
            sizes,
            draw.locations[:count],
            draw.whiteners[:count],
            draw.log_probabilities[:count],
            draw.dofs[0],
        )
        log_peaks, heights = _heights(mixture)
        bounds = self._problem.coding.level_bounds
        distances, unlikeness, dips = _pairs(mixture, bounds, draw.cells, labels)
        steps, width = np.abs(heights - heights[:, None]), draw.cells.shape[1]
        return Geometry(labels, sizes, log_peaks, width, distances, dips, steps, unlikeness)


@allocating_kernel
def _pairs(
    mixture: LatentMixture, level_bounds: np.ndarray, cells: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair: Mahalanobis' distance; Bhattacharyya's between their categories; and the dip.

    The second adds to the first. No dip is sought between those that stand `APART`.
    """
    count, width = mixture.locations.shape
    distances, dips = np.zeros((count, count)), np.zeros((count, count))
    unlikeness = np.zeros((count, count))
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
            distance, dip = math.sqrt(square + 8 * max(unlike, 0.0)), 0.0
            if distance < APART and square > UNIMODAL:
                # Fisher's direction, on which the centres lie at 0 and 1.
                linalg.solve_upper(factor, direction, width)
                origin = linalg.dot(direction, mixture.locations[first], width)
                asked = 0
                for row in range(len(labels)):
                    if labels[row] == first or labels[row] == second:
                        places[asked] = (linalg.dot(direction, cells[row], width) - origin) / square
                        asked += 1
                dip = dip_and_step(places[:asked])[0]
            distances[first, second] = distances[second, first] = distance
            dips[first, second] = dips[second, first] = dip
            unlikeness[first, second] = unlikeness[second, first] = unlike
    return distances, unlikeness, dips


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
