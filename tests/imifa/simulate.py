"""Simulated mixtures of factor analysers."""

from typing import NamedTuple

import numpy as np


class Simulated(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


def simulate(n_rows, width, ranks, *, spread=1.0, shared=False, seed=0):
    """Equal clusters with these numbers of factors, whose means have the deviation `spread`."""
    rng, labels = np.random.default_rng(seed), np.arange(n_rows) % len(ranks)
    rows, means, covariances = np.empty((n_rows, width)), [], []
    for cluster, rank in enumerate(ranks):
        if cluster == 0 or not shared:
            loadings, noise = rng.normal(size=(rank, width)), rng.uniform(0.3, 1.2, width)
        means.append(spread * rng.normal(size=width))
        covariances.append(loadings.T @ loadings + np.diag(noise))
        size = np.sum(labels == cluster)
        errors = np.sqrt(noise) * rng.normal(size=(size, width))
        rows[labels == cluster] = means[-1] + rng.normal(size=(size, rank)) @ loadings + errors
    return Simulated(rows, labels, np.array(means), np.array(covariances))
