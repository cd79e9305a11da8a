"""The default model's moves with the components' parameters integrated out."""

from numpy.random import Generator

from bayesforge_lite.dpmm.families.hyperparameter import refresh_all
from bayesforge_lite.dpmm.families.interface import update_base
from bayesforge_lite.dpmm.moves.powers import PowerMoves, try_power
from bayesforge_lite.dpmm.moves.seating import recount
from bayesforge_lite.dpmm.moves.split_merge import SCRATCH_SLOTS, split_or_merge
from bayesforge_lite.dpmm.partition import Partition, lacks_room
from bayesforge_lite.dpmm.student.family import Student
from bayesforge_lite.numerics.lean import lean_kernel
from bayesforge_lite.partitions.priors import draw_alpha


@lean_kernel
def collapsed_moves(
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
