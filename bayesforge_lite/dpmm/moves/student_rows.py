"""Given the components' parameters: the tails, and each row's scale and latent cells.

A t row is normal given a gamma scale (Peel & McLachlan 2000). A rating, a pile or a rounded value
says only that its latent cell lies in an interval (McParland & Gormley 2016).
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.moves.student_labels import list_missing
from bayesforge_lite.dpmm.partition import TAIL_DOF, Partition
from bayesforge_lite.dpmm.student.box_cox import forward
from bayesforge_lite.dpmm.student.conditionals import (
    integrate_out,
    pull_on,
)
from bayesforge_lite.dpmm.student.family import BACKGROUND, BACKGROUND_DOF, EXACT, Student
from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.constants import LOG_2PI
from bayesforge_lite.numerics.steps import section
from bayesforge_lite.numerics.variates import (
    accepts,
    draw_gamma,
    log_tail_constant,
    normal_mass,
    slice_normal,
)
from bayesforge_lite.run.acceptance import tallied


@section
def draw_rows(
    partition: Partition, family: Student, dofs: np.ndarray, is_scored: bool, rng: Generator
) -> None:
    """It must follow `draw_labels`, whose distances it uses. `dofs` are equally likely.

    The rows' log likelihoods are complete only if it `is_scored`, which costs as much as the draws.
    """
    gaussian, tails, width = family.first, family.tails[0], len(family.views)
    _draw_dof(partition, family, dofs, rng)
    for interval in family.intervals:
        interval.latent_lower = forward(family.views[interval.column], interval.lower)[0]
        interval.latent_upper = forward(family.views[interval.column], interval.upper)[0]

    n_strays = 0
    for row in range(len(family.rows)):
        record, point = family.rows[row], gaussian.cells.values[row]
        slot = BACKGROUND if record.is_stray else np.int64(partition.labels[row])
        dof = BACKGROUND_DOF if record.is_stray else tails.dof
        location, precision = gaussian.slots.locations[slot], family.scratch.precisions[slot]
        missing = family.scratch.columns[: list_missing(family, row)]
        n_strays += record.is_stray
        record.scale = draw_gamma(
            (dof + width - len(missing)) / 2, (dof + record.distance) / 2, rng
        )
        if len(missing):
            factor, offsets = gaussian.matrices[1], gaussian.vectors[1]
            integrate_out(precision, location, point, missing, factor, offsets)
            for k in range(len(missing)):
                offsets[k] = rng.standard_normal() / math.sqrt(record.scale) - offsets[k]
            linalg.solve_upper(factor, offsets, len(missing))
            for k in range(len(missing)):
                point[missing[k]] += offsets[k]
        for j in range(width if len(family.intervals) else 0):
            if family.interval_of[row, j] != EXACT:
                centre = point[j] - pull_on(precision, location, point, j) / precision[j, j]
                sd = 1 / math.sqrt(precision[j, j] * record.scale)
                interval = family.intervals[family.interval_of[row, j]]
                lower, upper = interval.latent_lower - centre, interval.latent_upper - centre
                cell, lower, upper = (point[j] - centre) / sd, lower / sd, upper / sd
                if is_scored:
                    record.log_likelihood += _interval_gain(interval, cell, lower, upper, sd)
                point[j] = centre + sd * slice_normal(cell, lower, upper, rng)
    strays = draw_gamma(1.0 + n_strays, 1.0, rng)
    others = draw_gamma(tails.stray_prior + len(family.rows) - n_strays, 1.0, rng)
    tails.stray_share = strays / (strays + others)


@section
def _interval_gain(
    interval: np.record, cell: float, lower: float, upper: float, sd: float
) -> float:
    """From the density at a latent cell to an atom's probability, or an interval's mean density.

    At the cell itself, a spike on each rounded value would seem to fit best. Places are in `sd`s.
    """
    if not interval.is_atom and upper - lower <= 1:
        return 0.0
    unit = sd if interval.is_atom else 1 / (upper - lower)
    return math.log(normal_mass(lower, upper) * unit) + (cell**2 + LOG_2PI) / 2


@section
def _draw_dof(partition: Partition, family: Student, dofs: np.ndarray, rng: Generator) -> None:
    """A Metropolis step to a neighbour, with the scales integrated out."""
    tails, constants, place = family.tails[0], family.scratch.constants, 0
    while dofs[place] < tails.dof:
        place += 1
    place += 1 if rng.random() < 0.5 else -1
    if not (len(family.views) and 0 <= place < len(dofs)):
        return
    old, new, log_ratio = tails.dof, dofs[place], 0.0
    for cells in range(constants.shape[1]):
        constants[0, cells] = log_tail_constant(new, cells) - log_tail_constant(old, cells)
    for row in range(len(family.rows)):
        if not family.rows[row].is_stray:
            distance = family.rows[row].distance
            seen = len(family.views) - family.first.cells.n_missing[row]
            log_ratio += constants[0, seen] + (old + seen) / 2 * math.log(1 + distance / old)
            log_ratio -= (new + seen) / 2 * math.log(1 + distance / new)
    if tallied(partition.tally, TAIL_DOF, accepts(log_ratio, rng)):
        tails.dof = new
