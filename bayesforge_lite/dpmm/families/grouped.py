"""Any family, with whole groups of its rows as the things that the moves seat."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.interface import Family, implements
from bayesforge_lite.dpmm.partition import Partition


class RowGroups(NamedTuple):
    """A group's rows lie together.

    Attributes:
        bounds: Where each group's rows begin, and where the last one's end.
        is_incomplete: By row, whether the family must impute one of its cells.
    """

    bounds: np.ndarray
    is_incomplete: np.ndarray


class Grouped(NamedTuple):
    """A group takes its imputed cells along when it moves, and they are redrawn where it sits.

    Attributes:
        rows: The rows' family. It has one slot more than the partition, as scratch space.
        variants: The partition's own.
        row_labels: Scratch space.
    """

    rows: Family
    groups: RowGroups
    variants: np.ndarray
    row_labels: np.ndarray


@implements(interface.clear, Grouped)
def clear(family: Grouped, slot: int, variant: int) -> None:
    interface.clear(family.rows, slot, variant)


@implements(interface.tally, Grouped)
def tally(family: Grouped, slot: int, row: int, sign: float) -> None:
    for member in range(family.groups.bounds[row], family.groups.bounds[row + 1]):
        interface.tally(family.rows, slot, member, sign)


@implements(interface.pool, Grouped)
def pool(family: Grouped, slot: int, source: int) -> None:
    interface.pool(family.rows, slot, source)


@implements(interface.refresh, Grouped)
def refresh(family: Grouped, slot: int) -> None:
    interface.refresh(family.rows, slot)


@implements(interface.log_normaliser, Grouped)
def log_normaliser(family: Grouped, slot: int) -> float:
    return interface.log_normaliser(family.rows, slot)


@implements(interface.log_predictive, Grouped)
def log_predictive(family: Grouped, slot: int, row: int, is_member: bool) -> float:
    """The ratio of the slot's marginal likelihoods with the group and without it."""
    sign, trial = -1.0 if is_member else 1.0, len(family.variants)
    interface.clear(family.rows, trial, family.variants[slot])
    interface.pool(family.rows, trial, slot)
    interface.refresh(family.rows, trial)
    before = interface.log_normaliser(family.rows, trial)
    interface.tally(family, trial, row, sign)
    interface.refresh(family.rows, trial)
    return sign * (interface.log_normaliser(family.rows, trial) - before)


@implements(interface.draw_parameters, Grouped)
def draw_parameters(family: Grouped, slot: int, rng: Generator) -> None:
    interface.draw_parameters(family.rows, slot, rng)


@implements(interface.update_base, Grouped)
def update_base(family: Grouped, partition: Partition, rng: Generator) -> None:
    for group in range(len(partition.labels)):
        slot = np.int64(partition.labels[group])
        for row in range(family.groups.bounds[group], family.groups.bounds[group + 1]):
            family.row_labels[row] = slot
            if family.groups.is_incomplete[row]:
                interface.tally(family.rows, slot, row, -1.0)
                interface.refresh(family.rows, slot)
                interface.impute(family.rows, slot, row, rng)
                interface.tally(family.rows, slot, row, 1.0)
                interface.refresh(family.rows, slot)
    interface.update_base(family.rows, partition, rng)


@implements(interface.update_cells, Grouped)
def update_cells(family: Grouped, labels: np.ndarray, rng: Generator) -> bool:
    """It follows `update_base`, which noted the rows' labels."""
    return interface.update_cells(family.rows, family.row_labels, rng)
