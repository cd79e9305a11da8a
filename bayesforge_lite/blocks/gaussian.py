"""`m.gaussian`: a Gaussian process over a matrix of distances."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from bayesforge_lite.data.arguments import as_model_value
from bayesforge_lite.data.lookup import Namespace
from bayesforge_lite.dist.namespace import Distributions


class GaussianProcesses(Namespace):
    """Call this inside a model."""

    _path = "m.gaussian"

    def __init__(self, dist: Distributions) -> None:
        self._dist = dist

    def gaussian_process(
        self, Dmat: Any, etasq: Any = None, rhosq: Any = None, sigmaq: Any = 0.01
    ) -> Array:
        """The site `kernel` ~ MVN(0, etasq exp(-rhosq Dmat²) + sigmaq I): one value a place.

        Args:
            Dmat: The distances between places, as a square matrix.
            etasq: The greatest covariance. By default the site `etasq` ~ Exponential(2).
            rhosq: How fast it falls with distance. By default the site `rhosq` ~ Exponential(0.5).
            sigmaq: Each place's own further variance.

        Example:
            >>> def model(Dmat, y):
            ...     m.dist.normal(m.gaussian.gaussian_process(Dmat), 1, obs=y)
            >>> prior = m.sample(dict(Dmat=[[0, 2], [2, 0]], y=[0, 0]), False, model=model)
        """
        distances = jnp.asarray(as_model_value(Dmat), float)
        size = len(distances)
        if distances.shape != (size, size):
            raise ValueError(
                f"Dmat has shape {distances.shape}. Give the square matrix of distances between "
                "places, such as scipy.spatial.distance.cdist(places, places)."
            )
        etasq = self._dist.exponential(2, name="etasq") if etasq is None else etasq
        rhosq = self._dist.exponential(0.5, name="rhosq") if rhosq is None else rhosq
        covariance = etasq * jnp.exp(-rhosq * distances**2) + sigmaq * jnp.eye(size)
        return self._dist.multivariate_normal(jnp.zeros(size), covariance, name="kernel")
