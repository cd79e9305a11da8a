"""Where chains start. These heuristics affect how soon a chain settles, never where."""

import numpy as np
from numpy.random import Generator

from bayesforge_lite.data.kmeans import k_means, nearest_centre
from bayesforge_lite.dpmm.tuning import FEW_ROWS, MANY_ROWS, ORDERING_CELLS, ORDERING_SAMPLE


def neighbours_together(points: np.ndarray, rng: Generator) -> np.ndarray:
    """For each row a key, sorting by which puts similar rows side by side."""
    sample = points[:: -(-len(points) // ORDERING_SAMPLE)]
    centres = k_means(sample, min(ORDERING_CELLS, len(points) // 128 + 1), rng)[1]
    parts = np.array_split(points, -(-len(points) // ORDERING_SAMPLE))
    return np.concatenate([nearest_centre(part, centres) for part in parts]).astype(np.uint8)


def size_class(n_rows: int) -> int:
    """0, 1 or 2, for few, more and many rows."""
    return 0 if n_rows <= FEW_ROWS else 1 if n_rows < MANY_ROWS else 2
