"""Operations on the rows of short, wide matrices, such as loadings."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel

# Rows count as orthogonal once a round of rotations starts below this squared cosine: the round
# itself squares the error.
_ORTHOGONAL = 1e-12
_MOST_ROUNDS = 30


@allocating_kernel
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`."""
    return np.dot(left, right)


@allocating_kernel
def row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`."""
    return np.dot(left, right.T)


@allocating_kernel
def gather(cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`cells[:, rows]`."""
    block = np.empty((len(cells), len(rows)))
    for j in range(len(cells)):
        for i in range(len(rows)):
            block[j, i] = cells[j, rows[i]]
    return block


@allocating_kernel
def over_deviations(matrix: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """`matrix / sqrt(variances)`."""
    result = np.empty(matrix.shape)
    for j in range(len(variances)):
        scale = 1 / math.sqrt(variances[j])
        for h in range(len(matrix)):
            result[h, j] = matrix[h, j] * scale
    return result


@lean_kernel
def inner(left: np.ndarray, right: np.ndarray) -> float:
    """Four sums run side by side, as no addition then waits for the one before."""
    first, second, third, fourth, whole = 0.0, 0.0, 0.0, 0.0, len(left) // 4
    for block in range(whole):
        first += left[4 * block] * right[4 * block]
        second += left[4 * block + 1] * right[4 * block + 1]
        third += left[4 * block + 2] * right[4 * block + 2]
        fourth += left[4 * block + 3] * right[4 * block + 3]
    for j in range(4 * whole, len(left)):
        first += left[j] * right[j]
    return (first + second) + (third + fourth)


@lean_kernel
def square(vector: np.ndarray) -> float:
    return inner(vector, vector)


@lean_kernel
def add_multiple(target: np.ndarray, multiple: float, vector: np.ndarray) -> None:
    for j in range(len(target)):
        target[j] += multiple * vector[j]


@lean_kernel
def rescale(vector: np.ndarray, multiple: float) -> None:
    for j in range(len(vector)):
        vector[j] *= multiple


@lean_kernel
def project_off(vector: np.ndarray, directions: np.ndarray) -> None:
    """Remove from `vector` its parts along some orthogonal `directions`."""
    for h in range(len(directions)):
        add_multiple(vector, -inner(vector, directions[h]) / square(directions[h]), directions[h])


@lean_kernel
def normalise(vector: np.ndarray) -> float:
    """Scale to unit length, and return the length that it had."""
    length = math.sqrt(square(vector))
    rescale(vector, 1 / length)
    return length


@lean_kernel
def rotate_apart(matrix: np.ndarray) -> float:
    """One round of Jacobi rotations towards orthogonal rows, longest first.

    Returns the largest squared cosine that it met.
    """
    worst = 0.0
    for h in range(len(matrix)):
        for k in range(h + 1, len(matrix)):
            upper, lower = matrix[h], matrix[k]
            first, second, cross = square(upper), square(lower), inner(upper, lower)
            worst = max(worst, cross * cross / (first * second))
            half_gap = (first - second) / 2
            reach = abs(half_gap) + math.sqrt(half_gap * half_gap + cross * cross)
            tangent = cross / reach if reach > 0 else 0.0
            cosine = 1 / math.sqrt(1 + tangent * tangent)
            sine = tangent * cosine
            if half_gap < 0:
                cosine, sine = sine, cosine
            for j in range(len(upper)):
                above, below = upper[j], lower[j]
                upper[j] = cosine * above + sine * below
                lower[j] = cosine * below - sine * above
    return worst


@lean_kernel
def to_principal_axes(loadings: np.ndarray) -> None:
    """Rotate the factors until their loadings are orthogonal, strongest first."""
    for _ in range(_MOST_ROUNDS):
        if rotate_apart(loadings) < _ORTHOGONAL:
            break


@lean_kernel
def fill_normal(vector: np.ndarray, rng: Generator) -> None:
    for j in range(len(vector)):
        vector[j] = rng.standard_normal()


@allocating_kernel
def draw_bartlett(size: int, dof: float, rng: Generator) -> np.ndarray:
    """The Cholesky factor of a standard Wishart draw."""
    factor = np.zeros((size, size))
    for h in range(size):
        fill_normal(factor[h, :h], rng)
        factor[h, h] = math.sqrt(2 * rng.standard_gamma((dof - h) / 2))
    return factor
