"""What a move may ask of a component family.

A family is a named tuple that holds its columns of the data, its base measure, and in `slots` its
per-cluster arrays. Its module registers a function for each operation below, and numba picks among
them by type as it compiles, so a fit compiles only the families that it uses. Those that do not
raise here are optional: their default suits independent columns of probabilities.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.random import Generator

from bayesforge_lite.dpmm.partition import Partition
from bayesforge_lite.numerics.lean import LEAN_OPTIONS

Family = Any

TILE = 256  # the vectorised sweep takes rows in tiles that start at multiples of this


_IMPLEMENTATIONS: dict[tuple[Callable, type], Callable] = {}


def _operation(signature: Callable, inline: bool = False) -> Any:
    """Make compiled calls of `signature` dispatch on the class of their first argument."""

    def choose(family: Any, *_: Any) -> Callable:
        return _IMPLEMENTATIONS.get((signature, family.instance_class), signature)

    options: Any = LEAN_OPTIONS | {"forceinline": inline}
    overload(signature, jit_options=options, strict=False)(choose)
    return signature


def _inlined_operation(signature: Callable) -> Any:
    return _operation(signature, inline=True)


def implements(operation: Callable, *families: type) -> Callable[[Callable], Callable]:
    """Register the decorated function as `operation` for these families."""

    def register(function: Callable) -> Callable:
        _IMPLEMENTATIONS.update({(operation, family): function for family in families})
        return function

    return register


# With the clusters' parameters integrated out.


@_operation
def clear(family: Family, slot: int, variant: int) -> None:
    """Empty a slot's statistics, and give it a variant of the base measure."""
    raise NotImplementedError


@_inlined_operation
def tally(family: Family, slot: int, row: int, sign: float) -> None:
    """Add a row to a slot's statistics, or with a sign of -1 remove it."""
    raise NotImplementedError


@_operation
def pool(family: Family, slot: int, source: int) -> None:
    """Add the statistics of `source` to those of `slot`."""
    raise NotImplementedError


@_operation
def refresh(family: Family, slot: int) -> None:
    """Bring a slot's posterior up to date with its statistics and the base measure."""
    raise NotImplementedError


@_inlined_operation
def log_predictive(family: Family, slot: int, row: int, is_member: bool) -> Any:
    """The log density of a row's observed cells, given the slot's other rows.

    A row that has imputed cells must be removed first.
    """
    raise NotImplementedError


@_operation
def log_normaliser(family: Family, slot: int) -> Any:
    """A slot's log marginal likelihood is this, less that of its variant's empty slot."""
    raise NotImplementedError


@_operation
def impute(family: Family, slot: int, row: int, rng: Generator) -> None:
    """Draw the missing cells of a row that is about to join a slot, if the family needs them."""
    return


# With the parameters drawn.


@_operation
def draw_parameters(family: Family, slot: int, rng: Generator) -> None:
    """Draw a slot's parameters from its posterior."""
    raise NotImplementedError


@_operation
def update_base(family: Family, partition: Partition, rng: Generator) -> None:
    """Update the base measure, and draw every cluster's parameters. Posteriors go stale."""
    raise NotImplementedError


@_operation
def update_cells(family: Family, labels: np.ndarray, rng: Generator) -> Any:
    """Update any latent cells given the parameters, and say whether the statistics went stale."""
    return False


@_operation
def load_tile(family: Family, start: int, stop: int) -> None:
    """Prepare for `subtract_misfit` on these rows of one tile."""
    return


@_inlined_operation
def log_peaks(family: Family, slot: int) -> Any:
    """Bounds over all rows on a slot's log likelihood and on its `log_predictive`."""
    return 0.0, 0.0


@_operation
def subtract_misfit(family: Family, slot: int, start: int, values: np.ndarray, floor: float) -> Any:
    """Lower `values` by how far the log likelihoods of rows from `start` fall below their peak.

    Returns False if it gave up, which it may once every value is below `floor`.
    """
    raise NotImplementedError
