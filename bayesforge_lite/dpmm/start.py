"""Where chains start. These heuristics affect how soon a chain settles, never where."""

import numpy as np
from numpy.random import Generator

from bayesforge_lite.data.kmeans import k_means, nearest_centre
from bayesforge_lite.dpmm.partition import Partition
from bayesforge_lite.dpmm.tuning import FEW_ROWS, MANY_ROWS, ORDERING_CELLS, ORDERING_SAMPLE


def neighbours_together(points: np.ndarray, rng: Generator) -> np.ndarray:
    """For each row a key, sorting by which puts similar rows side by side."""
    sample = points[:: -(-len(points) // ORDERING_SAMPLE)]
    centres = k_means(sample, min(ORDERING_CELLS, len(points) // 128 + 1), rng)[1]
    parts = np.array_split(points, -(-len(points) // ORDERING_SAMPLE))
    return np.concatenate([nearest_centre(part, centres) for part in parts]).astype(np.uint8)


def without_floor(partition: Partition) -> Partition:
    """A chain of a fixed count leaves a poor mode by merging first, so its pilot may hold fewer."""
    return partition._replace(prior=partition.prior._replace(fewest_clusters=1))


def with_floor(partition: Partition, points: np.ndarray, fewest: int) -> Partition:
    """Halve the largest clusters along their longest axes until there are so many, for good."""
    sizes, status = partition.slots.sizes, partition.status[0]
    while status["n_clusters"] < fewest:
        held, new = partition.order[: status["n_clusters"]], partition.order[status["n_clusters"]]
        largest = held[sizes[held].argmax()]
        rows = np.flatnonzero(partition.labels == largest)
        cells = np.nan_to_num(points[rows])
        along = np.linalg.svd(cells - cells.mean(axis=0), full_matrices=False).U[:, 0]
        moved = rows[np.argsort(along)[: len(rows) // 2]]
        partition.labels[moved], partition.slots.variants[new] = (
            new,
            partition.slots.variants[largest],
        )
        sizes[largest], sizes[new] = len(rows) - len(moved), len(moved)
        status["n_clusters"] += 1
    status["n_sweeps"] = 0  # so that the statistics are built afresh
    return partition._replace(prior=partition.prior._replace(fewest_clusters=fewest))


def size_class(n_rows: int) -> int:
    """0, 1 or 2, for few, more and many rows."""
    return 0 if n_rows <= FEW_ROWS else 1 if n_rows < MANY_ROWS else 2
