"""The leading eigenvectors of a cluster's covariance, in units of its noise."""

import math
from typing import NamedTuple

import numpy as np

from bayesforge_lite.imifa import algebra
from bayesforge_lite.imifa.algebra import inner, normalise, over_deviations, project_off, square
from bayesforge_lite.imifa.state import Data
from bayesforge_lite.imifa.tuning import MOST_COLUMNS_COMPRESSED
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.numerics.linalg import cholesky

# Added to every eigenvalue, so that the iteration keeps its rank when the rows are few.
_RIDGE = 0.01


class Summary(NamedTuple):
    """The sufficient statistics of some rows.

    Attributes:
        n_rows: How many.
        mass: The sum of their weights.
        average: `(columns,)`, weighted.
        root: `(columns, any)`: `root @ root.T` is their scatter about the average.
        squares: The scatter's diagonal, with what rounding adds to it.
    """

    n_rows: int
    mass: float
    average: np.ndarray
    root: np.ndarray
    squares: np.ndarray


class Spectrum(NamedTuple):
    """Approximate eigenvalues, their exactly orthonormal `axes`, and the sum of all eigenvalues."""

    values: np.ndarray
    axes: np.ndarray
    trace: float


@allocating_kernel
def summarise(data: Data, rows: np.ndarray) -> Summary:
    width, count = len(data.cells), len(rows)
    root, weights, roots = algebra.gather(data.cells, rows), np.empty(count), np.empty(count)
    for i in range(count):
        weights[i], roots[i] = data.weights[rows[i]], math.sqrt(data.weights[rows[i]])
    mass, average, squares = square(roots), np.empty(width), np.empty(width)
    for j in range(width):
        column = root[j]
        average[j] = centre = inner(column, weights) / mass
        for i in range(count):
            column[i] = (column[i] - centre) * roots[i]
        squares[j] = square(root[j]) + mass * data.rounding[j]
    if count > 2 * width and width <= MOST_COLUMNS_COMPRESSED:
        root = algebra.row_products(root, root)
        for j in range(width):
            root[j, j] = root[j, j] * (1 + 1e-13) + 1e-100  # tied or collinear rows are singular
        cholesky(root, width)
        for j in range(width):
            for k in range(j + 1, width):
                root[j, k] = 0.0
    return Summary(count, mass, average, root, squares)


def pool(parts: list[Summary], ratios: np.ndarray | None = None) -> Summary:
    """The scatter of clusters about their own averages, as that of fewer rows.

    Each one's is first divided, column by column, by its `ratios`.
    """
    counts, masses, averages, roots, squares = zip(*parts, strict=True)
    ratios = np.ones(np.shape(squares)) if ratios is None else ratios
    root = np.hstack([*map(np.divide, roots, np.sqrt(ratios)[..., None])])
    n_rows = sum(counts) - len(parts) + 1
    return Summary(n_rows, sum(masses), averages[0], root, (squares / ratios).sum(axis=0))


@allocating_kernel
def refine_spectrum(summary: Summary, noise: np.ndarray, axes: np.ndarray, steps: int) -> Spectrum:
    """Subspace iteration from `axes`, at a cost linear in the columns."""
    dof, values, trace = max(summary.n_rows - 1, 1), np.empty(len(axes)), 0.0
    for j in range(len(noise)):
        trace += summary.squares[j] / (dof * noise[j])
    for _ in range(steps):
        scores = algebra.product(over_deviations(axes, noise), summary.root)
        images = over_deviations(algebra.row_products(scores, summary.root), noise)
        for h in range(len(axes)):
            for j in range(len(noise)):
                images[h, j] = images[h, j] / dof + _RIDGE * axes[h, j]
        algebra.rotate_apart(images)
        for h in range(len(axes)):
            project_off(images[h], images[:h])
            values[h] = max(normalise(images[h]) - _RIDGE, 0.0)
        axes = images
    return Spectrum(values, axes, trace)


@allocating_kernel
def extend_axes(axes: np.ndarray, size: int) -> np.ndarray:
    """`axes`, followed by fixed ones in general position."""
    extended = np.empty((size, axes.shape[1]))
    for h in range(size):
        for j in range(axes.shape[1]):
            scrambled = (h + 1.0) * (j + 1.0) * (h + j * math.e + 1.0) * math.pi
            extended[h, j] = axes[h, j] if h < len(axes) else scrambled % 1.0 - 0.5
        project_off(extended[h], extended[:h])
        normalise(extended[h])
    return extended


@lean_kernel
def mean_beyond(spectrum: Spectrum, rank: int) -> float:
    """The mean of the eigenvalues after the first `rank`."""
    left = spectrum.trace
    for h in range(rank):
        left -= spectrum.values[h]
    return max(left, 0.0) / max(spectrum.axes.shape[1] - rank, 1)
