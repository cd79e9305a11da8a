"""Families side by side on different columns, and the operations that similar families share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.categorical import Categorical
from bayesforge_lite.dpmm.families.interface import TILE, Family, implements
from bayesforge_lite.dpmm.families.normal import full_base as gaussian_base  # noqa: F401
from bayesforge_lite.dpmm.families.normal import full_parameters as gaussian_parameters  # noqa: F401
from bayesforge_lite.dpmm.families.normal.diagonal import Diagonal
from bayesforge_lite.dpmm.families.normal.full import Gaussian
from bayesforge_lite.dpmm.families.poisson import Poisson


class Product(NamedTuple):
    """Two families that are independent within a cluster. The second may be a product too."""

    first: Family
    second: Family


def product_of(families: list[Family]) -> Family:
    return families[0] if len(families) == 1 else Product(families[0], product_of(families[1:]))


def _on_both(operation: Callable) -> Callable:
    def both(family: Product, *arguments: Any) -> None:
        operation(family.first, *arguments)
        operation(family.second, *arguments)

    return both


def _summed(operation: Callable) -> Callable:
    def summed(family: Product, *arguments: Any) -> float:
        return operation(family.first, *arguments) + operation(family.second, *arguments)

    return summed


for _operation in (
    interface.clear,
    interface.tally,
    interface.pool,
    interface.refresh,
    interface.impute,
    interface.draw_parameters,
    interface.update_base,
    interface.load_tile,
):
    implements(_operation, Product)(_on_both(_operation))
for _operation in (interface.log_predictive, interface.log_normaliser):
    implements(_operation, Product)(_summed(_operation))


@implements(interface.update_cells, Product)
def _update_cells(family: Product, labels: np.ndarray, rng: Generator) -> bool:
    is_stale = interface.update_cells(family.first, labels, rng)
    return interface.update_cells(family.second, labels, rng) or is_stale


@implements(interface.log_peaks, Product)
def _log_peaks(family: Product, slot: int) -> tuple[float, float]:
    first, second = (
        interface.log_peaks(family.first, slot),
        interface.log_peaks(family.second, slot),
    )
    return first[0] + second[0], first[1] + second[1]


@implements(interface.subtract_misfit, Product)
def _subtract_misfit(
    family: Product, slot: int, start: int, values: np.ndarray, floor: float
) -> bool:
    if not interface.subtract_misfit(family.first, slot, start, values, floor):
        return False
    return interface.subtract_misfit(family.second, slot, start, values, floor)


@implements(interface.load_tile, Gaussian, Diagonal)
def _transpose_tile(family: Family, start: int, stop: int) -> None:
    for j in range(family.cells.values.shape[1]):
        rows, column = family.cells.values[start:stop], family.tile[j, start % TILE :]
        for row in range(len(rows)):
            column[row] = rows[row, j]


@implements(interface.log_peaks, Gaussian, Diagonal)
def _density_peaks(family: Family, slot: int) -> tuple[float, float]:
    summary = family.slots.summaries[slot]
    return summary.log_peak, summary.log_constant


@implements(interface.log_peaks, Categorical, Poisson)
def _probability_peaks(family: Family, slot: int) -> tuple[float, float]:
    return 0.0, 0.0


@implements(interface.impute, Categorical, Poisson)
@implements(interface.load_tile, Categorical, Poisson)
def _nothing_to_prepare(family: Family, *arguments: Any) -> None:
    pass


@implements(interface.update_cells, Categorical, Poisson)
def _no_latent_cells(family: Family, labels: np.ndarray, rng: Generator) -> bool:
    return False
