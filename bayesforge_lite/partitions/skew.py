"""Find the groups that a mixture cuts up only because they are skewed.

In many columns the pieces of a skewed group are as distinct as real clusters, pair by pair. So a
set of neighbours is asked as a whole, on scales that make its columns symmetric (Box & Cox 1964).
It is one group if those scales gain more than any cut does, and no cut pays on them.
"""

import math
import operator
from collections.abc import Iterable, Iterator
from itertools import islice, product

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import squareform
from scipy.special import boxcox, entr

from bayesforge_lite.partitions.counts import FEWEST_MEMBERS
from bayesforge_lite.partitions.joining import APART, asked_rows

LEAST_GAIN = 10.0  # in nats, that the scales must gain
MOST_PAY = 0.15  # of a cut, over its entropy: that of equal normals about 3.4 apart
SHIFTS, POWERS = (0.01, 0.03, 0.1, 0.3, 1, 3), (0, 1 / 3)  # a shift is in deviations, from the edge
MOST_STARTS, MOST_ROWS, MOST_COLUMNS, FOLDS = 2, 2000, 50, 5
# In rows a column: the pull of a covariance to its diagonal, and of a side's to the pooled one.
RIDGE, POOLING = 0.3, 2.0


class SkewedGroups:
    """Sets of rows, found once from the chains' starts. They may overlap.

    Args:
        starts: For each, the `(rows, columns)` cells with no gaps, and the rows' components
            or `STRAY`.
        rounding: Each column's rounding variance. It is added, as ties have no density.
    """

    def __init__(
        self, starts: Iterable[tuple[np.ndarray, np.ndarray]], rounding: np.ndarray | float = 1e-12
    ) -> None:
        asked = islice(starts, MOST_STARTS)
        self._groups = [rows for start in asked for rows in _groups(*start, rounding)]

    def mates(self, labels: np.ndarray, count: int) -> np.ndarray:
        """For each pair of `count` components, whether one group has most of the rows of both."""
        are_mates = np.zeros((count, count), bool)
        for rows in self._groups:
            votes = np.bincount(labels + 1, np.where(rows, 1, -1), count + 1)[1:]
            are_mates |= np.outer(votes > 0, votes > 0)
        return are_mates


def _groups(
    cells: np.ndarray, labels: np.ndarray, rounding: np.ndarray | float
) -> Iterator[np.ndarray]:
    """Sets of components are parted, where a cut pays or else at their widest gap."""
    some = asked_rows(len(labels), MOST_ROWS)
    pieces = np.flatnonzero(np.bincount(labels[some] + 1)[1:] >= FEWEST_MEMBERS)
    if len(pieces) < 2 or not cells.size:
        return
    members = labels[some] == pieces[:, None]
    cells = _most_telling(np.random.default_rng(0).normal(cells[some], np.sqrt(rounding)), members)
    distances, waiting = squareform(_distances(cells, members)), [np.arange(len(pieces))]
    while waiting:
        own = waiting.pop()
        tree = to_tree(linkage(squareform(distances[np.ix_(own, own)]), "single"))
        widest, rows = np.isin(own, own[tree.left.pre_order()]), members[own].any(axis=0)
        is_near = tree.dist < APART
        side = _parting(cells[rows], members[own][:, rows], widest) if is_near else widest
        if side is None:
            yield np.isin(labels, pieces[own])
        else:
            waiting += [part for part in (own[side], own[~side]) if len(part) > 1]


def _most_telling(cells: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Standardised, the columns in which the components' means differ most."""
    cells = (cells - cells.mean(axis=0)) / cells.std(axis=0)
    between = (1 / members.sum(axis=1)) @ np.square(members @ cells)
    return cells[:, np.argsort(-between)[:MOST_COLUMNS]]


def _distances(cells: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Mahalanobis', for each pair in SciPy's condensed order."""
    sizes, means, scatters = _moments(cells, members)
    first, second = np.triu_indices(len(members), 1)
    covariances = scatters / sizes[:, None, None]
    pooled = (covariances[first] + covariances[second]) / 2
    pooled += _ridge(pooled) / (sizes[first] + sizes[second])[:, None, None]
    gaps = means[first] - means[second]
    return np.sqrt(np.vecdot(gaps, np.linalg.solve(pooled, gaps[..., None])[..., 0]))


def _parting(cells: np.ndarray, members: np.ndarray, widest: np.ndarray) -> np.ndarray | None:
    """The components on one side of a cut, or `None` if all are one skewed group.

    The cuts that are tried are `widest`, and each component from the rest.
    """
    cells = cells / cells.std(axis=0)
    symmetric, log_jacobian, gain = _symmetrised(cells)
    if gain < LEAST_GAIN:
        return widest
    sides = [widest, *np.eye(len(members), dtype=bool)] if len(members) > 2 else [widest]
    cuts, bent = np.array(sides) @ members, []
    for side, cut in zip(sides, cuts, strict=True):
        whole, parted = _held_out_densities(symmetric, cut)
        # Few rows cannot show that a cut does not pay, so it gets two standard errors' benefit.
        pay = np.mean(parted - whole) + 2 * np.std(parted - whole) / math.sqrt(len(cut))
        if pay > MOST_PAY * (entr(cut.mean()) + entr(1 - cut.mean())):
            return side
        bent.append(whole.mean() + log_jacobian)
    unbent = (_held_out_densities(cells, cut).mean(axis=1).max() for cut in cuts)
    return None if all(map(operator.gt, bent, unbent)) else widest


def _symmetrised(cells: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Each column on its likeliest scale, a row's log Jacobian, and the gain in nats, after BIC.

    The likelihood is Laplace's, since under the normal one a heavy tail would pass for skew.
    """
    cells = cells * np.where(cells.mean(axis=0) < np.median(cells, axis=0), -1, 1)
    best, least_loss, log_jacobians = cells, np.log(_spread(cells)), np.zeros(cells.shape[1])
    for shift, power in product(SHIFTS, POWERS):
        amounts = cells - cells.min(axis=0) + shift
        bent = boxcox(amounts, power)
        log_slope = (power - 1) * np.log(amounts).mean(axis=0) - math.log(len(cells)) / len(cells)
        loss = np.log(_spread(bent)) - log_slope
        is_better, least_loss = loss < least_loss, np.minimum(loss, least_loss)
        best = np.where(is_better, bent, best)
        log_jacobians = np.where(is_better, log_slope, log_jacobians)
    return best, log_jacobians.sum(), len(cells) * np.sum(np.log(_spread(cells)) - least_loss)


def _spread(cells: np.ndarray) -> np.ndarray:
    return np.abs(cells - np.median(cells, axis=0)).mean(axis=0)


def _held_out_densities(cells: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """Each row's cross-validated log density, less a constant, under one normal and under two.

    The two have one covariance or their own, whichever does better.
    """
    n_rows, width = cells.shape
    folds = np.argsort(np.argsort(cut, kind="stable")) % FOLDS
    densities = np.empty((3, n_rows))
    for fold in range(FOLDS):
        members = np.array([np.ones_like(cut), cut, ~cut]) & (folds != fold)
        sizes, means, scatters = _moments(cells, members)
        within = scatters[1] + scatters[2]
        whole, pooled = (np.array([scatters[0], within]) + _ridge(within) / sizes[0]) / (
            sizes[0] + RIDGE * width
        )
        own = (scatters[1:] + POOLING * width * pooled) / (sizes[1:, None, None] + POOLING * width)
        roots, models = np.linalg.cholesky([whole, pooled, pooled, *own]), [0, 1, 2, 1, 2]
        white = np.linalg.solve(roots, (cells[folds == fold] - means[models, None]).mT)
        peaks = np.log(sizes[models] / sizes[0]) - np.log(np.linalg.diagonal(roots)).sum(axis=1)
        logs = peaks[:, None] - np.square(white).sum(axis=1) / 2
        densities[:, folds == fold] = np.logaddexp.reduceat(logs, [0, 1, 3])
    return densities[[0, 1 + int(densities[1:].sum(axis=1).argmax())]]


def _moments(cells: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The size, mean and scatter of each set of rows."""
    sizes = members.sum(axis=1)
    means = members @ cells / sizes[:, None]
    centred = [cells[rows] - mean for rows, mean in zip(members, means, strict=True)]
    return sizes, means, np.array([each.T @ each for each in centred])


def _ridge(matrices: np.ndarray) -> np.ndarray:
    """Their diagonals, times the rows that the pull is worth."""
    width = matrices.shape[-1]
    return RIDGE * width * matrices * np.eye(width)
