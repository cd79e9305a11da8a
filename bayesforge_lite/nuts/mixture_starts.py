"""Start a mixture from its data, and put its components in order during the warm-up.

NUTS can neither split two merged clusters nor reorder components. So the rows are pinned to a
k-means++ solution that uses every component, and the chain finds the parameters that fit it. That
needs no knowledge of the sites' names, or of how the model builds its components from them.
"""

import copy

import numpy as np

from bayesforge_lite.nuts.kmeans import kmeans
from bayesforge_lite.nuts.walker import FREE, Draws, Walker
from bayesforge_lite.results.partition import by_falling_size, point_partition

ROUND = 15
MAX_ROUNDS = 20
DEPTH = 5


def start_from_data(walker: Walker, rows: np.ndarray, components: int) -> Walker:
    """The walker, moved to a mode that a k-means++ solution of its own leads to."""
    is_known = ~np.isnan(rows).any(axis=1)
    by_size, by_place = np.full((2, len(rows)), FREE)
    found = by_size[is_known] = by_falling_size(kmeans(rows[is_known], components, walker.rng))
    centres = np.bincount(found, rows[is_known, 0]) / np.bincount(found)
    by_place[is_known] = np.argsort(np.argsort(centres))[found]

    # Stick breaking wants falling sizes. But a prior may order the means, or say where each
    # component lies, so those orders get a trial too.
    walker.guess_scale()
    best, best_level = _settle(walker, by_size)
    for labels in (by_place, FREE):
        rival, level = _settle(walker, labels)
        if level > best_level + _noise(walker):
            best, best_level = rival, level
    return best


def reorder(walker: Walker, recent: Draws) -> Walker:
    """The walker with its clusters first, by falling size, unless that fits clearly worse.

    A spare component left early in a stick-breaking prior would inflate alpha for good.
    """
    half = len(recent.records) // 2
    labels = point_partition(recent.labels[half:])
    if np.mean(recent.labels[-1] == labels) > 0.999:
        return walker
    rival, level = _settle(walker, labels)
    current = walker.read(recent)["point"].log_density[half:].mean()
    return rival if level > current - _noise(walker) else walker


def _settle(origin: Walker, labels: np.ndarray | int) -> tuple[Walker, float]:
    """A fork that has settled with its rows pinned, then free; and its log density."""
    walker = copy.copy(origin)
    if not walker.pin(labels):
        return origin, -np.inf
    level = _climb(walker)
    if labels is not FREE:
        walker.pin(FREE)
        level = _round(walker)
    return walker, level


def _climb(walker: Walker) -> float:
    level = float(walker.point.log_density)
    for _ in range(MAX_ROUNDS):
        previous, level = level, _round(walker)
        if level < previous + _noise(walker):
            break
    return level


def _round(walker: Walker) -> float:
    draws = walker.walk(ROUND, min(DEPTH, *walker.options.depths), adapts=True)
    walker.retune(draws)
    return float(walker.read(draws)["point"].log_density[ROUND // 2 :].mean())


def _noise(walker: Walker) -> float:
    """Two standard deviations of the log density of a settled chain."""
    return float(np.sqrt(2 * walker.layout.size))
