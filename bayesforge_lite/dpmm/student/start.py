"""Where chains begin: pilots from different k-means solutions, and then all the rows."""

from copy import deepcopy
from functools import partial
from itertools import cycle

import numpy as np
from numpy.random import Generator

from bayesforge_lite.data.kmeans import k_means
from bayesforge_lite.dpmm import tuning
from bayesforge_lite.dpmm.start import with_floor, without_floor
from bayesforge_lite.dpmm.student.axes import within_two_groups
from bayesforge_lite.dpmm.student.box_cox import forward_column
from bayesforge_lite.dpmm.student.family import EXACT
from bayesforge_lite.dpmm.student.problem import StudentProblem
from bayesforge_lite.dpmm.student.state import LatentTable, StudentState, Tries, new_state
from bayesforge_lite.partitions.counts import FEWEST_MEMBERS
from bayesforge_lite.run.options import RunOptions
from bayesforge_lite.run.pilots import Pilot, compete, rank


def usual_tries(state: StudentState) -> Tries:
    """They must not follow the state, so a chain sets them once, before it samples."""
    width, count = len(state.family.views), len(state.slots)
    if len(state.family.rows) >= tuning.MANY_ROWS:  # the posterior is sharp, and each try is slow
        return Tries(min(max(count, 4), 40), 1)
    return Tries(min(max(count**2 // 8, 4), 40), 1 + width // 4)


def search(state: StudentState) -> np.ndarray:
    tries = usual_tries(state)
    state.scan(Tries(2 * tries.split_merges, 2 * tries.powers))
    return state.family.rows["log_likelihood"]


def _merit(log_likelihoods: np.ndarray) -> float:
    """A stand-in for a mode's evidence. The rows' variances add up to its number of parameters."""
    return log_likelihoods.mean(axis=0).sum() - tuning.PENALTY * log_likelihoods.var(axis=0).sum()


def find_starts(sample: StudentProblem, run: RunOptions) -> list[StudentState]:
    """One state a chain."""
    rngs = np.random.default_rng([run.seed, 1]).spawn(max(len(tuning.STARTS), run.num_chains))
    pilots = [
        Pilot(partial(from_k_means, sample, *start, rng), search, _merit, rng)
        for start, rng in zip(cycle(tuning.STARTS), rngs)
    ]
    pilots = rank(pilots, run, tuning.FIRST_ROUND)[0][: run.num_chains]
    for state in (pilot.state for pilot in pilots):
        points = np.hstack([state.family.first.cells.values, _indicators(sample.table)])
        state.partition = with_floor(state.partition, points, sample.prior.fewest_clusters)
    return [pilot.state for pilot in compete(pilots, run, tuning.ROUND, tuning.MOST_ROUNDS)]


def from_k_means(problem: StudentProblem, count: int, metric: str, rng: Generator) -> StudentState:
    table, prior = problem.table, problem.prior
    is_wild = np.abs(np.nan_to_num(table.places)).max(axis=1, initial=0) > tuning.WILD
    places = np.clip(table.places, -tuning.WILD, tuning.WILD)
    count = max(min(count, len(table) // 6 + 1, prior.max_clusters), prior.fewest_clusters)
    points = np.hstack([_in_metric(places, metric), _indicators(table)])
    labels = k_means(points, count, rng, 3)[0]
    state = problem.state_at(labels, rng)
    state.partition = without_floor(state.partition)
    state.family.rows["is_stray"] = is_wild
    scatter_ties(state)
    state.update_parameters(Tries(0, len(table.views) // 2 + 1), tuning.SETTLING_SWEEPS)
    _gather_strays(state)
    return state


def scatter_ties(state: StudentState) -> None:
    """Spread tied cells over their intervals, or the first splits would put a spike on each."""
    family = state.family
    is_tied, values = family.interval_of != EXACT, family.first.cells.values
    intervals, places = family.intervals[family.interval_of[is_tied]], values[is_tied]
    lower, upper = (intervals[end].clip(places - 1, places + 1) for end in ("lower", "upper"))
    values[is_tied] = state.rng.uniform(lower, upper)


def on_all_rows(pilot: StudentState, rows: np.ndarray, problem: StudentProblem) -> StudentState:
    """The state of a pilot that saw only `rows`, after it has explored the rest."""
    if len(rows) == len(problem):
        return pilot
    state = seat_all_rows(pilot, rows, problem)
    _gather_strays(state)
    for _ in range(tuning.EXPLORING_SCANS):  # for what a sample is too small to show
        state.scan(Tries(min(len(state.slots) ** 2, 60), len(state.family.views) // 2 + 1))
    return state


def seat_all_rows(pilot: StudentState, rows: np.ndarray, problem: StudentProblem) -> StudentState:
    """A state with the parameters of a pilot that saw only `rows`, and all rows seated by them."""
    pilot = deepcopy(pilot, {id(pilot.rng): pilot.rng})
    table, known, rng = problem.table, pilot.partition, pilot.rng
    state = new_state(table, np.zeros(len(table), int), known.prior, known.status["alpha"][0], rng)
    labels = state.partition.labels
    labels[:] = rng.choice(known.labels, len(table))
    labels[rows] = known.labels
    slots = known.slots._replace(sizes=np.bincount(labels, minlength=len(known.slots.sizes)))
    state.partition = state.partition._replace(slots=slots, order=known.order, status=known.status)
    first, second = pilot.family.first, pilot.family.second
    state.family = family = state.family._replace(
        first=state.family.first._replace(base=first.base, slots=first.slots),
        second=state.family.second._replace(base=second.base, slots=second.slots),
        views=pilot.family.views,
        scratch=pilot.family.scratch,
    )
    family.tails["dof"] = pilot.family.tails["dof"]
    is_atom = np.r_[table.intervals["is_atom"], False]
    for j, view in enumerate(family.views):
        column, log_slopes = table.places[:, j].copy(), np.empty(len(table))
        forward_column(view, column, log_slopes)
        family.first.cells.values[:, j] = np.nan_to_num(column)
        family.rows["log_jacobian"] += log_slopes * ~is_atom[table.interval_of[:, j]]
    state.update_rows(tuning.SEATING_SCANS)
    return state


def _gather_strays(state: StudentState) -> None:
    """Give each tight group of strays a component. No split would find one that lies far out."""
    strays = np.flatnonzero(state.family.rows["is_stray"])
    if len(strays) < FEWEST_MEMBERS or not len(state.family.views):
        return
    points, partition = state.family.first.cells.values[strays], state.partition
    groups = k_means(points, min(len(strays) // 4, 8), state.rng)[0]
    for group in np.flatnonzero(np.bincount(groups) >= FEWEST_MEMBERS):
        rows = strays[groups == group]
        sizes = partition.slots.sizes - np.bincount(
            partition.labels[rows], minlength=len(partition.slots.sizes)
        )
        has_room = len(state.slots) < min(partition.prior.max_clusters, len(partition.order))
        if has_room and points[groups == group].std(axis=0).max() < tuning.TIGHT_STRAYS:
            slot = partition.order[len(state.slots)]
            partition.labels[rows], sizes[slot] = slot, len(rows)
            partition.slots.sizes[:] = sizes
            held = np.r_[state.slots, slot]
            partition.order[: len(held)] = held[np.argsort(sizes[held] == 0, stable=True)]
            partition.status["n_clusters"] = np.count_nonzero(sizes[held])
            state.family.rows["is_stray"][rows], state.family.rows["scale"][rows] = False, 1
    state.update_parameters(Tries(0, 0), tuning.SETTLING_SWEEPS)


def _in_metric(places: np.ndarray, metric: str) -> np.ndarray:
    if metric == "plain" or not places.size:
        return places
    filled = np.nan_to_num(places - np.nanmean(places, axis=0))
    if metric == "sphered":
        left, lengths, _ = np.linalg.svd(filled, full_matrices=False)
        filled = left * np.sqrt(len(left)) * lengths / (lengths + 0.01 * lengths[0] + 1e-300)
    # A direction that falls into two groups weighs more.
    return filled / np.maximum(filled.std(axis=0) * within_two_groups(filled) * 2.5, 0.05)


def _indicators(table: LatentTable) -> np.ndarray:
    shown = np.minimum(table.n_levels, 4)
    codes = np.repeat(table.codes, shown, axis=1)
    levels = np.arange(shown.sum()) - np.repeat(np.cumsum(shown) - shown, shown)
    return np.where(np.isnan(codes), np.nan, codes == levels)
