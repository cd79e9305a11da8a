"""`m.ml`: k-means, from which a hand-written mixture may take its prior's centres."""

from typing import Any

import numpy as np

from bayesforge_lite.data.arguments import as_model_value
from bayesforge_lite.data.lookup import Namespace

RESTARTS = 10


class MachineLearning(Namespace):
    """scikit-learn, under BayesForge's names.

    Attributes:
        results: The last clustering's `centroids`, `labels` and `inertia`.
    """

    _path = "m.ml"

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.results: dict[str, Any] = {}

    def KMEANS(
        self, X: Any, n_clusters: int, n_iterations: int = 100, random_state: int | None = None
    ) -> dict[str, Any]:
        """Fill `m.ml.results` with the best of ten k-means solutions, and return it.

        Args:
            X: `(rows, columns)`, or one column.
            n_clusters: How many centroids to find.
            n_iterations: The most steps of each solution.
            random_state: By default it follows from `rand_seed`.

        Example:
            >>> m.ml.KMEANS([[0, 0], [0, 1], [9, 9]], n_clusters=2)["centroids"].shape
            (2, 2)
        """
        from sklearn.cluster import KMeans

        rows = np.asarray(as_model_value(X), float)
        seed = self._seed % 2**32 if random_state is None else random_state
        found = KMeans(n_clusters, n_init=RESTARTS, max_iter=n_iterations, random_state=seed)
        found.fit(rows.reshape(len(rows), -1))
        self.results = {
            "centroids": found.cluster_centers_,
            "labels": found.labels_,
            "inertia": found.inertia_,
        }
        return self.results
