"""`m.dist`: every NumPyro distribution under its snake_case name."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist

from bayesforge_lite.data.lookup import Namespace
from bayesforge_lite.dist.crp import CRP
from bayesforge_lite.dist.factory import own_signature, site_method, snake_case
from bayesforge_lite.dist.ibp import IBP

_NOT_DISTRIBUTIONS = {"Distribution"}


class Distributions(Namespace):
    """Each method makes a site of a model, or with `sample=True` draws at once.

    Example:
        >>> m.dist.normal(0, 1, shape=(5, 2), sample=True).shape
        (5, 2)
    """

    _path = "m.dist"

    def __init__(self, rng: np.random.Generator, platform: str) -> None:
        self._rng, self._platform = rng, platform

    @staticmethod
    def plate(name: str, size: int, **options: Any) -> Any:
        """A context in which each site has `size` independent copies.

        Args:
            name: The plate's own name.
            size: How many copies.
            **options: Those of `numpyro.plate`.

        Example:
            >>> def schools():
            ...     with m.dist.plate("schools", 8):
            ...         m.dist.normal(0, 1, name="effect")
            >>> m.sample({}, posterior=False, model=schools, samples=10)["effect"].shape
            (10, 8)
        """
        return numpyro.plate(name, int(size), **options)

    @staticmethod
    def track(name: str, value: Any) -> Any:
        """Keep a derived value among the posterior draws, and return it.

        Args:
            name: Its name among the draws.
            value: An array, or a dict of arrays.

        Example:
            >>> def spread():
            ...     m.dist.track("variance", m.dist.exponential(1, name="sd") ** 2)
            >>> sorted(m.sample({}, posterior=False, model=spread))
            ['sd', 'variance']
        """
        return numpyro.deterministic(name, value)

    def _key(self, seed: int | None) -> jax.Array:
        return jax.random.key(int(self._rng.integers(2**31)) if seed is None else seed)

    def _on_platform(self) -> Any:
        return jax.default_device(jax.devices(self._platform)[0])

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., Any]: ...


def _also_for_one_column(construct: Any) -> Callable[..., dist.Distribution]:
    """NumPyro's LKJ needs two columns; the correlation matrix of one column is simply 1."""

    def correlation(dimension: int, *args: Any, **kwargs: Any) -> dist.Distribution:
        if dimension == 1:
            return dist.Delta(np.ones((1, 1)), event_dim=2)
        return construct(dimension, *args, **kwargs)

    correlation.__doc__ = construct.__doc__
    correlation.__signature__ = own_signature(construct)  # type: ignore[attr-defined]
    return correlation


CONSTRUCTORS: dict[str, Any] = {
    title: construct
    for title, construct in vars(dist).items()
    if title[0].isupper() and callable(construct) and title not in _NOT_DISTRIBUTIONS
} | {
    "LKJ": _also_for_one_column(dist.LKJ),
    "LKJCholesky": _also_for_one_column(dist.LKJCholesky),
    "CRP": CRP,
    "IBP": IBP,
}

for _title, _construct in CONSTRUCTORS.items():
    setattr(Distributions, snake_case(_title), site_method(_title, _construct))
