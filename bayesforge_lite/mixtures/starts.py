"""Where chains start. These heuristics affect how soon a chain settles, never where."""

import numpy as np
from numpy.random import Generator

_LLOYD_STEPS = 8
_ORDERING_SAMPLE = 5000
_ORDERING_CELLS = 64


def k_means(points: np.ndarray, n_centres: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Labels without gaps, and their centres, from a k-means++ seeding. NaN is missing."""
    is_seen = ~np.isnan(points)
    filled = np.where(is_seen, points, 0.0)
    seeds: list[np.ndarray] = []
    nearest = np.full(len(points), np.inf)
    chances = np.ones(len(points))
    while len(seeds) < n_centres and chances.any():
        seeds.append(filled[rng.choice(len(points), p=chances / chances.sum())])
        chances = nearest = np.minimum(nearest, ((filled - seeds[-1]) ** 2 * is_seen).sum(axis=1))
    centres = np.array(seeds)
    for _ in range(_LLOYD_STEPS):
        labels = np.unique(nearest_centre(points, centres), return_inverse=True)[1]
        belongs = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
        centres = belongs @ filled / np.maximum(belongs @ is_seen, 1)
    return labels, centres


def nearest_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    is_seen = ~np.isnan(points)
    squares = (centres**2).sum(axis=1) if is_seen.all() else is_seen @ centres.T**2
    return (squares - np.where(is_seen, points, 0.0) @ (2 * centres.T)).argmin(axis=1)


def neighbours_together(points: np.ndarray, rng: Generator) -> np.ndarray:
    """For each row a key, sorting by which puts similar rows side by side."""
    sample = points[:: -(-len(points) // _ORDERING_SAMPLE)]
    centres = k_means(sample, min(_ORDERING_CELLS, len(points) // 128 + 1), rng)[1]
    parts = np.array_split(points, -(-len(points) // _ORDERING_SAMPLE))
    return np.concatenate([nearest_centre(part, centres) for part in parts]).astype(np.uint8)
