"""How a fit's pieces join: first into its clusters, and then those into one."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from bayesforge_lite.partitions.point_estimate import by_falling_size

CLUSTER_HEIGHT = 1.0


@dataclass(frozen=True, eq=False)
class Tree:
    """Pieces of one cluster join below `CLUSTER_HEIGHT`, and clusters above it.

    Attributes:
        pieces: Each row's piece.
        clusters: Each piece's cluster.
        linkage: In SciPy's form.
    """

    pieces: np.ndarray
    clusters: np.ndarray
    linkage: np.ndarray

    @property
    def leaves(self) -> np.ndarray:
        """The pieces in an order in which no branches cross."""
        return hierarchy.leaves_list(self.linkage) if len(self.linkage) else np.zeros(1, int)

    def cut(self, count: int) -> np.ndarray:
        if count > len(self.clusters):
            raise ValueError(
                f"The fit has only {len(self.clusters)} components, so it cannot be cut into "
                f"{count}. Ask for at most that many."
            )
        groups = np.arange(len(self.clusters))
        for step, pair in enumerate(self.linkage[: len(groups) - count, :2]):
            groups[np.isin(groups, pair)] = len(groups) + step
        return by_falling_size(groups[self.pieces])


def grow_tree(pieces: np.ndarray, clusters: np.ndarray, memberships: list[np.ndarray]) -> Tree:
    """Single linkage on Bhattacharyya's distance.

    Args:
        memberships: In some draws, some rows' probabilities of each piece.
    """
    roots = (np.sqrt(each / np.maximum(each.sum(axis=0), 1e-300)) for each in memberships)
    distances = -np.log(np.median([each.T @ each for each in roots], axis=0).clip(1e-300, 1))
    within, between = distances / (1 + distances), CLUSTER_HEIGHT + np.log1p(distances)
    heights = squareform(np.where(clusters[:, None] == clusters, within, between), checks=False)
    linkage = hierarchy.linkage(heights, "single") if len(heights) else np.zeros((0, 4))
    return Tree(pieces, clusters, linkage)
