"""Greedy k-means++ (Arthur & Vassilvitskii 2007). Importing scikit-learn's would cost a second."""

import numpy as np

RESTARTS = 4
MAX_ROWS = 5000
MAX_ITERATIONS = 20


def kmeans(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Labels for at most `count` clusters of the standardised rows."""
    spread = rows.std(axis=0)
    rows = (rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1)
    sample = rows if len(rows) <= MAX_ROWS else rng.choice(rows, MAX_ROWS, replace=False)
    solutions = [_refine(sample, _seed_centres(sample, count, rng)) for _ in range(RESTARTS)]
    best = min(solutions, key=lambda centres: _distances(sample, centres).min(axis=0).sum())
    return _distances(rows, best).argmin(axis=0)


def _distances(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squares = (centres**2).sum(axis=1)[:, None] + (rows**2).sum(axis=1)
    return np.maximum(squares - 2 * centres @ rows.T, 0)


def _seed_centres(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    chosen = [int(rng.integers(len(rows)))]
    nearest = _distances(rows, rows[chosen])[0]
    while len(chosen) < count and nearest.sum() > 1e-9:
        candidates = rng.choice(len(rows), 2 + int(np.log(count)), p=nearest / nearest.sum())
        outcomes = np.minimum(nearest, _distances(rows, rows[candidates]))
        best = outcomes.sum(axis=1).argmin()
        chosen.append(candidates[best])
        nearest = outcomes[best]
    return rows[chosen]


def _refine(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    for _ in range(MAX_ITERATIONS):
        labels = _distances(rows, centres).argmin(axis=0)
        members = labels == np.unique(labels)[:, None]
        previous, centres = centres, members @ rows / members.sum(axis=1, keepdims=True)
        if np.array_equal(previous, centres):
            break
    return centres
