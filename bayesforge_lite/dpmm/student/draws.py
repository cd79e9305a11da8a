"""The default model's stored draws: from a chain's state, and into a mixture."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.student.components import StudentComponents
from bayesforge_lite.dpmm.student.family import BACKGROUND, BACKGROUND_DOF
from bayesforge_lite.dpmm.student.problem import StudentProblem
from bayesforge_lite.dpmm.student.state import StudentState
from bayesforge_lite.partitions.priors import draw_weights
from bayesforge_lite.results.mixture_draws import MixtureDraws

_PARAMETERS = ("locations", "whiteners", "dofs", "powers", "log_probabilities")


@dataclass(frozen=True, eq=False)
class StudentSnapshot:
    """A stored draw. Its last component is the background, which has the unseen ones' weight.

    Attributes:
        cells: The rows' latent cells, if its components are to be joined.
    """

    labels: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    locations: np.ndarray
    whiteners: np.ndarray
    dofs: np.ndarray
    powers: np.ndarray
    log_probabilities: np.ndarray


def take_snapshot(state: StudentState, rng: Generator, has_cells: bool) -> StudentSnapshot:
    partition, family = state.partition, state.family
    slots, tails = np.r_[state.slots, BACKGROUND], family.tails[0]
    numbers = np.zeros(len(partition.slots.sizes), np.min_scalar_type(-len(slots)))
    numbers[slots] = np.arange(len(slots))
    sizes, weights = partition.slots.sizes[slots], np.empty(len(slots))
    draw_weights(partition.prior, partition.status["alpha"][0], sizes, weights, rng)
    weights *= 1 - tails["stray_share"]
    weights[-1] = max(1 - weights.sum(), 1e-300)
    return StudentSnapshot(
        labels=numbers[np.where(family.rows["is_stray"], BACKGROUND, partition.labels)],
        cells=family.first.cells.values[: None if has_cells else 0].copy(),
        weights=weights,
        locations=family.first.slots.locations[slots],
        whiteners=family.first.slots.whiteners[slots],
        dofs=np.where(slots == BACKGROUND, BACKGROUND_DOF, tails["dof"]),
        powers=np.tile(family.views["power"], (len(slots), 1)),
        log_probabilities=family.second.slots.log_probabilities[slots],
    )


def gather(chains: list[list[StudentSnapshot]], problem: StudentProblem) -> MixtureDraws:
    """With the rows in the data's order."""
    snapshots = [snapshot for chain in chains for snapshot in chain]
    lengths = np.array([len(snapshot.weights) for snapshot in snapshots])
    labels = np.empty((len(snapshots), len(problem)), np.min_scalar_type(-lengths.max()))
    position = np.argsort(problem.order)
    for row, snapshot in zip(labels, snapshots, strict=True):
        row[:] = snapshot.labels[position]
    parts = {part.name: getattr(problem.coding, part.name) for part in fields(problem.coding)}
    for name in _PARAMETERS:
        parts[name] = np.concatenate([getattr(snapshot, name) for snapshot in snapshots])
    return MixtureDraws(
        partitions=labels.reshape(len(chains), -1, len(problem)),
        lengths=lengths,
        log_weights=np.log(np.concatenate([snapshot.weights for snapshot in snapshots])),
        components=StudentComponents(**parts),
    )
