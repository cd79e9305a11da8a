"""Gibbs draws of each row's component, or the background, given the components' parameters.

The weights, the row's scale and its missing cells are integrated out. No component is opened or
emptied here (Chang & Fisher 2013): splits and merges do that.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families.interface import TILE, load_tile, subtract_misfit
from bayesforge_lite.dpmm.partition import Partition
from bayesforge_lite.dpmm.student.conditionals import integrate_out, pull_on
from bayesforge_lite.dpmm.student.family import BACKGROUND, BACKGROUND_DOF, Scratch, Student
from bayesforge_lite.numerics import linalg
from bayesforge_lite.numerics.elementary import vector_exp, vector_log
from bayesforge_lite.numerics.steps import inlined_step, section
from bayesforge_lite.numerics.variates import NEGLIGIBLE, log_tail_constant


@section
def draw_labels(partition: Partition, family: Student, rng: Generator) -> None:
    """It also notes each row's `distance` and `log_likelihood`, and fills the precisions."""
    scratch, width, n_rows = family.scratch, len(family.views), len(partition.labels)
    slots = partition.order[: partition.status[0].n_clusters]
    for cells in range(width + 1):
        scratch.constants[0, cells] = log_tail_constant(BACKGROUND_DOF, cells)
        scratch.constants[1, cells] = log_tail_constant(family.tails[0].dof, cells)
    for place in range(len(slots) + 1):
        slot = slots[place] if place < len(slots) else BACKGROUND
        whitener = family.first.slots.whiteners[slot]
        for i in range(width):
            for j in range(i + 1):
                total = 0.0
                for k in range(i, width):
                    total += whitener[k, i] * whitener[k, j]
                scratch.precisions[slot, i, j] = scratch.precisions[slot, j, i] = total
    for start in range(0, n_rows, TILE):
        end = min(start + TILE, n_rows)
        n_near = _measure_tile(partition, family, slots, start, end)
        _weigh_tile(family, start, end, n_near)
        for row in range(start, end):
            _reseat(partition, family, slots, row, n_near, rng)


@inlined_step
def list_missing(family: Student, row: int) -> int:
    """Put the row's missing columns first in `scratch.columns`, and count them."""
    count = 0
    for j in range(len(family.views) if family.first.cells.n_missing[row] else 0):
        if math.isnan(family.first.cells.recorded[row, j]):
            family.scratch.columns[count] = j
            count += 1
    return count


@section
def _measure_tile(
    partition: Partition, family: Student, slots: np.ndarray, start: int, end: int
) -> int:
    """List in `choices` the background, then the components that any of these rows might join.

    The others' densities are below `NEGLIGIBLE` of the row's own, which no sum of doubles can see.
    """
    scratch, summaries, dof = family.scratch, family.first.slots.summaries, family.tails[0].dof
    power = (dof + len(family.views)) / 2
    load_tile(family.first, start, end)
    for slot in slots:
        scratch.limits[slot] = -1.0
    can_skip, has_gaps = True, False
    for row in range(start, end):
        scratch.limits[partition.labels[row]] = 0.0
        can_skip &= not family.rows[row].is_stray and not len(family.second.terms)
        has_gaps |= family.first.cells.n_missing[row] > 0
    floor, n_near, n_own = math.inf, 0, 0
    for is_own in range(1, -1, -1):
        for place in range(-is_own, len(slots)):
            slot = slots[place] if place >= 0 else BACKGROUND
            if place >= 0 and (scratch.limits[slot] == 0) != is_own:
                continue
            misfits, least = scratch.misfits[slot, : end - start], -math.inf
            misfits.fill(0.0)
            if can_skip and not is_own and not has_gaps:
                least = -dof * math.expm1((summaries[slot].log_peak - floor) / power) / 2
                if _is_beyond(family, scratch.choices[1:n_own], slot, -2 * least):
                    continue
            if subtract_misfit(family.first, slot, start, misfits, least):
                scratch.choices[n_near] = slot
                n_near += 1
            if is_own and place >= 0:
                worst = 0.0
                for row in range(start, end):
                    worst = min(worst, misfits[row - start] * (partition.labels[row] == slot))
                lowest = summaries[slot].log_peak - power * math.log(1 - 2 * worst / dof)
                floor, n_own = min(floor, lowest - NEGLIGIBLE), n_near
                scratch.radii[slot] = math.sqrt(-2 * worst)
    for slot in slots:
        limit = dof * math.expm1((summaries[slot].log_peak - floor) / power)
        scratch.limits[slot] = limit if can_skip else math.inf
    scratch.limits[BACKGROUND] = math.inf
    return n_near


@inlined_step
def _is_beyond(family: Student, homes: np.ndarray, slot: int, limit: float) -> bool:
    """Whether all the tile's rows lie past this squared distance from a component, unvisited.

    Each lies within `radii` of its own component, which bounds its place along any one line.
    """
    slots, gap, pull = family.first.slots, family.first.vectors[0], family.first.vectors[1]
    for home in homes:
        for j in range(len(gap)):
            gap[j] = slots.locations[home, j] - slots.locations[slot, j]
        for j in range(len(gap)):
            pull[j] = linalg.dot(family.scratch.precisions[slot, j], gap, len(gap))
        square = linalg.dot(pull, gap, len(gap))
        linalg.solve_upper(slots.whiteners[home], pull, len(gap))
        nearest = square - family.scratch.radii[home] * math.sqrt(linalg.dot(pull, pull, len(gap)))
        if not (nearest > 0 and nearest**2 > limit * square):
            return False
    return True


@section
def _weigh_tile(family: Student, start: int, end: int, n_near: int) -> None:
    """By choice and row, the log density, and the density over that of the row's best choice."""
    scratch, width, count = family.scratch, len(family.views), end - start
    for choice in range(n_near):
        slot, dof = scratch.choices[choice], family.tails[0].dof if choice else BACKGROUND_DOF
        peak = family.first.slots.summaries[slot].log_peak
        peak += scratch.constants[min(choice, 1), width]
        misfits, log_densities = scratch.misfits[slot], scratch.log_densities[choice]
        for i in range(count):
            log_densities[i] = peak - (dof + width) / 2 * vector_log(1 - 2 / dof * misfits[i])
    for row in range(start, end):
        if family.first.cells.n_missing[row]:
            _weigh_with_gaps(family, row, n_near)
        for column in range(len(family.second.terms)):
            level = family.second.levels[row, column]
            for choice in range(n_near if level >= 0 else 0):
                log_chance = family.second.slots.log_probabilities[scratch.choices[choice], level]
                scratch.log_densities[choice, row - start] += log_chance
    best = scratch.best
    best.fill(-math.inf)
    for choice in range(n_near):
        log_densities = scratch.log_densities[choice]
        for i in range(count):
            best[i] = log_densities[i] if log_densities[i] > best[i] else best[i]
    for choice in range(n_near):
        log_densities, densities = scratch.log_densities[choice], scratch.densities[choice]
        for i in range(count):
            densities[i] = vector_exp(log_densities[i] - best[i])


@inlined_step
def _weigh_with_gaps(family: Student, row: int, n_near: int) -> None:
    """Integrate its missing cells out of its misfits and log densities."""
    gaussian, scratch, place = family.first, family.scratch, row % TILE
    point, missing = gaussian.cells.values[row], scratch.columns[: list_missing(family, row)]
    seen = len(point) - len(missing)
    for choice in range(n_near):
        slot, dof = scratch.choices[choice], family.tails[0].dof if choice else BACKGROUND_DOF
        location, precision = gaussian.slots.locations[slot], scratch.precisions[slot]
        distance, j = -2 * scratch.misfits[slot, place], missing[0]
        if len(missing) == 1:
            explained = pull_on(precision, location, point, j) ** 2 / precision[j, j]
            if distance - explained > scratch.limits[slot]:
                scratch.log_densities[choice, place] = -math.inf
                continue
        explained, fall = integrate_out(
            precision, location, point, missing, gaussian.matrices[1], gaussian.vectors[1]
        )
        distance = max(distance - explained, 0.0)
        peak = gaussian.slots.summaries[slot].log_peak + scratch.constants[min(choice, 1), seen]
        scratch.misfits[slot, place] = -distance / 2
        scratch.log_densities[choice, place] = (
            peak - fall - (dof + seen) / 2 * math.log(1 + distance / dof)
        )


@section
def _reseat(
    partition: Partition, family: Student, slots: np.ndarray, row: int, n_near: int, rng: Generator
) -> None:
    scratch, place = family.scratch, row % TILE
    sizes, discount, record = partition.slots.sizes, partition.prior.discount, family.rows[row]
    own = np.int64(partition.labels[row])
    must_stay = sizes[own] == 1 or record.is_held
    sizes[own] -= not must_stay
    seats = len(partition.labels) - 1 - discount * len(slots)
    total = _add_up_choices(partition, family, seats, place, n_near)
    record.log_likelihood = scratch.best[place] + record.log_jacobian + math.log(total / seats)
    if must_stay:
        _keep_own_choice(scratch, own, place, n_near)
        total = _add_up_choices(partition, family, sizes[own] - discount, place, n_near)

    draw, choice = rng.random() * total, 0
    for passed in range(n_near - 1):
        choice += draw >= scratch.totals[passed]
    target = scratch.choices[choice]
    record.is_stray, record.distance = choice == 0, -2 * scratch.misfits[target, place]

    if not must_stay:
        draw = rng.random() * seats if choice == 0 else -1.0
        for slot in slots:
            if draw < 0:
                break
            target, draw = slot, draw - (sizes[slot] - discount)
        partition.labels[row] = target
        sizes[target] += 1


@inlined_step
def _add_up_choices(
    partition: Partition, family: Student, seats: float, place: int, n_near: int
) -> float:
    """Fill in a row's cumulative weights. As a stray it may take any of so many `seats`."""
    scratch, stray_share = family.scratch, family.tails[0].stray_share
    scratch.totals[0] = total = seats * stray_share * scratch.densities[0, place]
    for choice in range(1, n_near):
        joining = partition.slots.sizes[scratch.choices[choice]] - partition.prior.discount
        total += joining * (1 - stray_share) * scratch.densities[choice, place]
        scratch.totals[choice] = total
    return total


@inlined_step
def _keep_own_choice(scratch: Scratch, own: int, place: int, n_near: int) -> None:
    """A held row, or a component's last, may become a stray, but may not leave."""
    best = scratch.log_densities[0, place]
    for choice in range(1, n_near):
        if scratch.choices[choice] == own:
            best = max(best, scratch.log_densities[choice, place])
        else:
            scratch.log_densities[choice, place] = -math.inf
    for choice in range(n_near):
        gap = scratch.log_densities[choice, place] - best
        scratch.densities[choice, place] = math.exp(gap) if gap > -math.inf else 0.0
