"""A scan of the default model: moves with the parameters integrated out, then moves given them."""

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families.hyperparameter import refresh_all
from bayesforge_lite.dpmm.families.interface import update_base
from bayesforge_lite.dpmm.moves.powers import PowerMoves, try_power
from bayesforge_lite.dpmm.moves.seating import recount
from bayesforge_lite.dpmm.moves.split_merge import SCRATCH_SLOTS, split_or_merge
from bayesforge_lite.dpmm.moves.student_labels import draw_labels
from bayesforge_lite.dpmm.moves.student_rows import draw_rows
from bayesforge_lite.dpmm.partition import Partition, lacks_room
from bayesforge_lite.dpmm.student.family import Student
from bayesforge_lite.numerics.lean import lean_kernel
from bayesforge_lite.numerics.steps import section
from bayesforge_lite.partitions.priors import draw_alpha


@lean_kernel
def run_scans(
    partition: Partition,
    family: Student,
    powers: PowerMoves,
    dofs: np.ndarray,
    tries: tuple[int, int],
    counts: tuple[int, int],
    rng: Generator,
) -> None:
    """`counts` are those of the collapsed moves and of the moves on rows, which take turns.

    One kernel runs them all, since a call from Python costs as much as a small table's moves.
    """
    for scan in range(max(counts[0], counts[1])):
        if scan < counts[0]:
            _collapsed_moves(partition, family, powers, tries, rng)
        if scan < counts[1]:
            draw_labels(partition, family, rng)
            draw_rows(partition, family, dofs, scan == counts[1] - 1, rng)


@section
def _collapsed_moves(
    partition: Partition,
    family: Student,
    powers: PowerMoves,
    tries: tuple[int, int],
    rng: Generator,
) -> None:
    """So many splits or merges and changes of power, then the base measure and the parameters."""
    status = partition.status[0]
    recount(partition, family)
    refresh_all(family, partition)
    for _ in range(tries[0]):
        if not lacks_room(partition, SCRATCH_SLOTS):
            split_or_merge(partition, family, rng)
    for _ in range(tries[1] if len(family.views) else 0):
        try_power(partition, family, powers, rng)
    if len(family.views):
        update_base(family.first, partition, rng)
    if len(family.second.terms):
        update_base(family.second, partition, rng)
    n_rows = len(partition.labels)
    status.alpha = draw_alpha(partition.prior, status.alpha, n_rows, status.n_clusters, rng)
