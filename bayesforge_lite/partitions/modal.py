"""A point partition with as many clusters as the posterior's median. A label of -1 is a stray."""

import numpy as np

from bayesforge_lite.partitions.agreement import adjusted_rand
from bayesforge_lite.partitions.point_estimate import evenly_spaced

_CANDIDATES, _COMPARED_ROWS, _VOTES, _ROUNDS = 9, 2000, 2_000_000, 2


def median_count(counts: np.ndarray) -> int:
    """The mode would be 1 wherever the evidence for groups is spread over several counts."""
    return int(np.quantile(counts, 0.5, method="lower"))


def modal_partition(partitions: np.ndarray, wanted: int | None = None) -> np.ndarray:
    """Each row's usual cluster, among the `(draws, N)` labels that hold `wanted` of them.

    The draws are matched to the most central one, and then to their own vote (Stephens 2000).
    Minimising the variation of information would instead join clusters that overlap. A row that
    is a stray in all of them stays one.
    """
    counts = partitions.max(axis=1).astype(int) + 1
    count = wanted if wanted and wanted in counts else median_count(counts)
    alike, n_rows = np.flatnonzero(counts == count), partitions.shape[1]
    candidates = alike[evenly_spaced(len(alike), _CANDIDATES)]
    few = partitions[np.ix_(candidates, evenly_spaced(n_rows, _COMPARED_ROWS))]
    centrality = [sum(adjusted_rand(one, other) for other in few) for one in few]
    labels = partitions[candidates[np.argmax(centrality)]].astype(int)
    voters = alike[evenly_spaced(len(alike), int(np.clip(_VOTES // n_rows, 15, 100)))]
    for _ in range(_ROUNDS if count else 0):
        votes, starts = np.zeros((n_rows, count + 1), np.uint8), np.arange(n_rows) * (count + 1)
        for draw in voters:
            own = partitions[draw].astype(int) + 1
            table = np.bincount(own * (count + 1) + labels + 1, minlength=(count + 1) ** 2)
            to_ours = np.r_[0, 1 + table.reshape(count + 1, -1)[1:, 1:].argmax(axis=1)]
            votes.ravel()[starts + to_ours[own]] += 1
        votes[:, 0] = 0
        voted = votes.argmax(axis=1) - 1
        if np.bincount(voted + 1, minlength=count + 1)[1:].all():
            labels = voted
    return labels
