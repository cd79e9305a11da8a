"""Learn the columns' Box-Cox powers (Lo & Gottardo 2012), with the components integrated out.

A latent cell keeps its place within its interval, and its Jacobian counts as any other cell's.
Columns that are closely correlated must bend together, so half of the tries move them as one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families.hyperparameter import log_evidence, refresh_all
from bayesforge_lite.dpmm.partition import POWER_STEP, Partition, occupied
from bayesforge_lite.dpmm.student.box_cox import forward, inverse, log_base
from bayesforge_lite.dpmm.student.family import BACKGROUND, EXACT, Student
from bayesforge_lite.numerics.steps import section, step
from bayesforge_lite.numerics.variates import accepts, draw_index
from bayesforge_lite.run.acceptance import tallied


class PowerMoves(NamedTuple):
    """The powers' grid and prior, and room for what a refused move must put back.

    Attributes:
        partners: `(columns, n)`: each column, then those that bend with it, then -1.
        ratios: How far their powers move when its own moves by 1.
        places: Scratch space for their old and new places on the grid, `(2, n)`.
        former: `(n + 1, rows)`, for their latent cells, and the rows' log Jacobians.
    """

    grid: np.ndarray
    log_prior: np.ndarray
    partners: np.ndarray
    ratios: np.ndarray
    places: np.ndarray
    former: np.ndarray


@section
def try_power(partition: Partition, family: Student, moves: PowerMoves, rng: Generator) -> None:
    leader, places, count = draw_index(len(family.views), rng), moves.places, 0
    columns, is_joint = moves.partners[leader], rng.random() < 0.5
    # Steps of every size serve few rows and many alike.
    jump, sign = int(math.exp(2.5 * rng.random())), 1 if rng.random() < 0.5 else -1
    log_ratio = 0.0
    while count < (len(columns) if is_joint else 1) and columns[count] >= 0:
        old = 0
        while moves.grid[old] < family.views[columns[count]].power:
            old += 1
        new = old + sign * int(jump * moves.ratios[leader, count])
        if not 0 <= new < len(moves.grid):
            return
        places[0, count], places[1, count] = old, new
        log_ratio += moves.log_prior[new] - moves.log_prior[old]
        count += 1

    log_ratio -= log_evidence(family, partition)
    for row in range(len(family.rows)):
        moves.former[-1, row] = family.rows[row].log_jacobian
    _keep_statistics(partition, family, True)
    for k in range(count):
        log_ratio += _set_power(family, columns[k], moves.grid[places[1, k]], moves.former[k])
    _recount(partition, family, columns[:count])
    log_ratio += log_evidence(family, partition)
    if not tallied(partition.tally, POWER_STEP, accepts(log_ratio, rng)):
        for k in range(count):
            family.views[columns[k]].power = moves.grid[places[0, k]]
            for row in range(len(family.rows)):
                family.first.cells.values[row, columns[k]] = moves.former[k, row]
                family.rows[row].log_jacobian = moves.former[-1, row]
        _keep_statistics(partition, family, False)
        refresh_all(family, partition)


@step
def _keep_statistics(partition: Partition, family: Student, is_saving: bool) -> None:
    """Copy them to scratch space, or back. The parameters there are about to be drawn afresh."""
    slots, scratch = family.first.slots, family.scratch
    means = (slots.means, slots.locations) if is_saving else (slots.locations, slots.means)
    scatters = (
        (slots.scatters, scratch.precisions) if is_saving else (scratch.precisions, slots.scatters)
    )
    for slot in occupied(partition):
        for i in range(len(family.views)):
            means[1][slot, i] = means[0][slot, i]
            for j in range(i + 1):
                scatters[1][slot, i, j] = scatters[0][slot, i, j]


@step
def _set_power(family: Student, column: int, power: float, former: np.ndarray) -> float:
    """Returns the log ratio of the Jacobians, and of the strays' densities."""
    cells, view, log_ratio = family.first.cells, family.views[column], 0.0
    old, whitener = view.power, family.first.slots.whiteners[BACKGROUND, column, column]
    for row in range(len(family.rows)):
        record, value = family.rows[row], cells.recorded[row, column]
        former[row] = latent = cells.values[row, column]
        if math.isnan(value) or power == old:
            continue
        interval, view.power = family.interval_of[row, column], old
        value = value if interval == EXACT else inverse(view, latent)
        # The log slope is linear in the power, so either of the two gives both.
        view.power = power if power != 1 else old
        moved, log_slope = forward(view, value)
        change = log_slope / (view.power - 1) * (power - old)
        cells.values[row, column] = moved = moved if power != 1 else value
        log_ratio += change
        if interval == EXACT:
            record.log_jacobian += change
        elif not family.intervals[
            interval
        ].is_atom:  # a sum of changes at a moving cell would drift
            record.log_jacobian += (power - old) * log_base(view, cells.recorded[row, column])
        if record.is_stray:
            log_ratio += record.scale * whitener**2 * (latent**2 - moved**2) / 2
    view.power = power
    return log_ratio


@step
def _recount(partition: Partition, family: Student, columns: np.ndarray) -> None:
    """The components' statistics in these columns alone."""
    slots, cells, width = family.first.slots, family.first.cells.values, len(family.views)
    for j in columns:
        for slot in occupied(partition):
            slots.means[slot, j] = 0.0
        for row in range(len(cells)):
            if not family.rows[row].is_stray:
                slots.means[partition.labels[row], j] += family.rows[row].scale * cells[row, j]
        for slot in occupied(partition):
            slots.means[slot, j] /= max(slots.summaries[slot].mass, 1e-300)
    products = slots.centres  # free until the refresh
    for j in columns:
        for slot in occupied(partition):
            products[slot].fill(0.0)
        for row in range(len(cells)):
            if not family.rows[row].is_stray:
                mean, total = slots.means[partition.labels[row]], products[partition.labels[row]]
                point = cells[row]
                pull = family.rows[row].scale * (point[j] - mean[j])
                for i in range(width):
                    total[i] += pull * (point[i] - mean[i])
        for slot in occupied(partition):
            for i in range(width):
                slots.scatters[slot, max(i, j), min(i, j)] = products[slot, i]
    refresh_all(family, partition)
