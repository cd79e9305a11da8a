"""The state of the default model, and its collapsed operations given the rows' scales."""

import math
from typing import NamedTuple

import numpy as np

from bayesforge_lite.dpmm.families import interface
from bayesforge_lite.dpmm.families.categorical import Categorical
from bayesforge_lite.dpmm.families.interface import implements
from bayesforge_lite.dpmm.families.normal import full_base, full_parameters, tiles  # noqa: F401
from bayesforge_lite.dpmm.families.normal.full import Gaussian, add_point
from bayesforge_lite.dpmm.families.product import on_both, summed
from bayesforge_lite.numerics import linalg

# The slot that stands for the prior never has parameters drawn, so it holds the background's.
BACKGROUND, BACKGROUND_DOF = 0, 1.0
EXACT = -1

ROW = np.dtype(
    [
        ("scale", float),  # the gamma variable that divides its covariance
        ("distance", float),  # squared, of its observed cells from its component
        ("log_jacobian", float),  # of the powers, at its recorded cells
        ("log_likelihood", float),
        ("is_stray", bool),  # whether it comes from the background
        ("is_held", bool),  # whether its component is given. Splits and merges ignore this
    ],
    align=True,
)
INTERVAL = np.dtype(
    [
        ("lower", float),  # before the power, as is `upper`
        ("upper", float),
        ("latent_lower", float),
        ("latent_upper", float),
        ("column", int),
        ("is_atom", bool),  # whether it has a probability of its own, and not a rounded density
    ],
    align=True,
)
TAILS = np.dtype([("dof", float), ("stray_share", float), ("stray_prior", float)], align=True)


class Scratch(NamedTuple):
    """Room for the draws of labels. A tile's choices are the slots that its rows might take."""

    precisions: np.ndarray  # by slot, as are the next three
    misfits: np.ndarray  # of a tile's rows: minus half their squared distances
    limits: np.ndarray  # the squared distance past which it is negligible
    radii: np.ndarray  # the distance of its own farthest row in the tile
    choices: np.ndarray
    log_densities: np.ndarray  # by choice and row, as is the next
    densities: np.ndarray
    best: np.ndarray  # each row's highest log density
    totals: np.ndarray  # one row's cumulative weights
    constants: np.ndarray  # of the t density, by tail and number of cells
    columns: np.ndarray  # one row's missing ones


class Student(NamedTuple):
    """t components for the numeric columns, times latent classes. Either may have no column.

    A stray row keeps a label, but its cells come from a fixed Cauchy background.

    Attributes:
        first: Its `values` are the latent cells, and `recorded` the cells before their powers.
        rows: A `ROW` record for each.
        views: A `POWER` record for each numeric column.
        intervals: `INTERVAL` records.
        interval_of: For each numeric cell, the interval that holds it, or `EXACT`.
        tails: One `TAILS` record. The share of strays is Beta(1, `stray_prior`).
    """

    first: Gaussian
    second: Categorical
    rows: np.ndarray
    views: np.ndarray
    intervals: np.ndarray
    interval_of: np.ndarray
    tails: np.ndarray
    scratch: Scratch


def new_scratch(capacity: int, width: int) -> Scratch:
    limits, radii, totals = np.zeros((3, capacity))
    # The spare cells keep one row's entries from competing for the same lines of the cache.
    misfits, log_densities, densities = np.zeros((3, capacity, interface.TILE + 8))
    return Scratch(
        precisions=np.zeros((capacity, width, width)),
        misfits=misfits,
        limits=limits,
        radii=radii,
        choices=np.zeros(capacity, int),
        log_densities=log_densities,
        densities=densities,
        best=np.zeros(interface.TILE),
        totals=totals,
        constants=np.zeros((2, width + 1)),
        columns=np.zeros(width, int),
    )


for _operation in (interface.clear, interface.pool):
    implements(_operation, Student)(on_both(_operation))
implements(interface.log_normaliser, Student)(summed(interface.log_normaliser))


@implements(interface.refresh, Student)
def refresh(family: Student, slot: int) -> None:
    interface.refresh(family.first, slot)


@implements(interface.tally, Student)
def tally(family: Student, slot: int, row: int, sign: float) -> None:
    if not family.rows[row].is_stray:
        weight = sign * family.rows[row].scale
        add_point(family.first, slot, family.first.cells.values[row], sign, weight)
        interface.tally(family.second, slot, row, sign)


@implements(interface.log_predictive, Student)
def log_predictive(family: Student, slot: int, row: int, is_member: bool) -> float:
    """For a row that is no member, given its scale and latent cells."""
    if family.rows[row].is_stray:
        return 0.0
    slots, gap = family.first.slots, family.first.vectors[0]
    summary = slots.summaries[slot]
    for j in range(len(gap)):
        gap[j] = family.first.cells.values[row, j] - slots.centres[slot, j]
    distance = linalg.solve_lower(slots.factors[slot], gap, len(gap))
    inflation = 1 / family.rows[row].scale + 1 / summary.kappa
    total = summary.log_constant - (summary.df + 1) / 2 * math.log(1 + distance / inflation)
    if summary.kappa < 30:  # beyond that, the term is much the same in every slot
        total -= (
            len(gap) / 2 * math.log(inflation * family.rows[row].scale / (1 + 1 / summary.kappa))
        )
    if len(family.second.terms):
        total += interface.log_predictive(family.second, slot, row, False)
    return total
