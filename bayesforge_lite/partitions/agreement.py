"""Whether chains agree on which rows belong together."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from bayesforge_lite.partitions.point_estimate import evenly_spaced
from bayesforge_lite.run.diagnostics import rival_chains

# Chains disagree if their partitions differ this much more, in adjusted Rand index, than one
# chain's do over time.
MOST_EXTRA_DISTANCE = 0.1
_COMPARED_DRAWS, _COMPARED_ROWS = 8, 5000


def partitions_disagree(partitions: np.ndarray) -> list[str]:
    """Chains that hold different clusters, even if they hold equally many."""
    few = _some_rows(partitions[:, evenly_spaced(partitions.shape[1], _COMPARED_DRAWS)]).astype(int)
    later = np.roll(few, few.shape[1] // 2, axis=1)

    def agreement(first: int, second: int) -> float:
        return float(np.mean(list(map(adjusted_rand, few[first], later[second]))))

    within = [agreement(chain, chain) for chain in range(len(few))]
    for first, second in combinations(range(len(few)), 2):
        between = agreement(first, second)
        if between < min(within[first], within[second]) - MOST_EXTRA_DISTANCE:
            return [
                "The chains disagree on which rows belong together: two of them match with an "
                f"adjusted Rand index of only {between:.2f}."
            ]
    return []


def partition_stability(
    partitions: np.ndarray, estimate: Callable[[np.ndarray], np.ndarray]
) -> float:
    """The mean adjusted Rand index between the point partitions of single chains."""
    estimates = [estimate(chain) for chain in rival_chains(_some_rows(partitions))]
    return max(float(np.mean([adjusted_rand(*pair) for pair in combinations(estimates, 2)])), 0.0)


def _some_rows(partitions: np.ndarray) -> np.ndarray:
    return partitions[..., evenly_spaced(partitions.shape[2], _COMPARED_ROWS)]


def adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first.astype(int) + 1, second.astype(int) + 1  # a stray is -1

    def pairs(labels: np.ndarray) -> float:
        sizes = np.bincount(labels)
        return float(sizes @ (sizes - 1.0))

    expected = pairs(first) * pairs(second) / max(len(first) * (len(first) - 1), 1)
    room = (pairs(first) + pairs(second)) / 2 - expected
    return (pairs(first * (second.max() + 1) + second) - expected) / room if room > 0 else 1.0
