"""Clusters above components: join the pieces of one shape, and set strays aside (Hennig 2010).

Two components are one shape if their rows show no dip between their centres, and the mixture's
density is about as high at one centre as at the other. The rows are asked, and not the fitted
densities, because bells that tile a plateau leave dips that it does not have.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.partitions.counts import STRAY, fewest_members, least_size

MOST_DIP, MOST_STEP = 0.25, 1.0  # in logs, between components that join
DIP_BANDWIDTH = 0.15  # as a share of the distance between the centres
JOINING_ROWS = 5000  # that are asked, at most
APART = 5.5  # Mahalanobis' distance from which two components stand well apart
# A small group is a stray, unless it stands well apart, and is tight or has so many rows.
FIRM_SIZE = 25
UNIMODAL = 4.0  # up to this squared distance, two equal normals have one mode
_BINS = 90


class Pairs(NamedTuple):
    """For each pair of components: Mahalanobis' distance, and the logs of the dip and the step."""

    distances: np.ndarray
    dips: np.ndarray
    steps: np.ndarray


@lru_cache(maxsize=4)
def asked_rows(n_rows: int, most: int = JOINING_ROWS) -> np.ndarray:
    """Always the same sample. Every k-th row would miss a group where the groups take turns."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False))


def clusters_of(sizes: np.ndarray, log_peaks: np.ndarray, width: int, pairs: Pairs) -> np.ndarray:
    """Each component's cluster, numbered from 0, or `STRAY`.

    `log_peaks` are the components' own log densities at their centres, in `width` columns.
    """
    groups = _linked((pairs.dips < MOST_DIP) & (pairs.steps < MOST_STEP))
    totals, n_rows = np.bincount(groups, sizes), max(sizes.sum(), 1)
    is_stray = totals < least_size(n_rows, totals @ totals)
    for group in np.flatnonzero(is_stray & (totals >= fewest_members(n_rows))):
        own, typical = groups == group, log_peaks @ sizes / n_rows - width * math.log(2)
        is_firm = totals[group] >= FIRM_SIZE or log_peaks[own].max() > typical
        gap = pairs.distances[own][:, ~is_stray[groups]].min(initial=np.inf)
        is_stray[group] = not (is_firm and gap >= APART)
    is_stray[totals.argmax()] = False
    return np.where(is_stray, STRAY, np.cumsum(~is_stray) - 1)[groups]


@allocating_kernel
def dip_and_step(places: np.ndarray) -> tuple[float, float]:
    """Of two components' rows, along a line on which the centres lie at 0 and 1.

    Their smoothed log density dips below the lower of those ends, and steps from one to the other.
    """
    counts, smoother = np.zeros(_BINS), np.empty(_BINS)
    for gap in range(_BINS):
        smoother[gap] = math.exp(-((3 * gap / _BINS / DIP_BANDWIDTH) ** 2) / 2)
    for place in places:
        if -1 < place < 2 - 1e-9:
            counts[int((place + 1) * _BINS / 3)] += 1
    levels = np.empty(_BINS // 3)
    for node in range(len(levels)):
        level = 0.5
        for other in range(_BINS):
            level += counts[other] * smoother[abs(other - node - _BINS // 3)]
        levels[node] = math.log(level)
    dip = 0.0
    for level in levels:
        dip = max(dip, min(levels[0], levels[-1]) - level)
    return dip, abs(levels[-1] - levels[0])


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
