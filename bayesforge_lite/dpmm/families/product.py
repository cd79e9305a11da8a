"""Families side by side on different columns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.interface import Family, implements


class Product(NamedTuple):
    """Two families that are independent within a cluster. The second may be a product too."""

    first: Family
    second: Family


def product_of(families: list[Family]) -> Family:
    return families[0] if len(families) == 1 else Product(families[0], product_of(families[1:]))


def on_both(operation: Callable) -> Callable:
    def both(family: Product, *arguments: Any) -> None:
        operation(family.first, *arguments)
        operation(family.second, *arguments)

    return both


def summed(operation: Callable) -> Callable:
    def total(family: Product, *arguments: Any) -> float:
        return operation(family.first, *arguments) + operation(family.second, *arguments)

    return total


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
    implements(_operation, Product)(on_both(_operation))
for _operation in (interface.log_predictive, interface.log_normaliser):
    implements(_operation, Product)(summed(_operation))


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
