"""Student t tails: each row has a weight, Gamma(dof / 2, dof / 2), that divides its covariance.

Real clusters have stragglers. With normal tails these form clusters of their own, or draw rows of
unlike groups together by their scatter. Infinite degrees of freedom are the normal distribution.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.numerics.lean import lean_kernel
from bayesforge_lite.numerics.variates import accepts, draw_gamma


@lean_kernel
def log_tail_constant(dof: float, cells: float) -> float:
    """The t density's normalising constant in so many dimensions, over the normal one's."""
    if dof == math.inf:
        return 0.0
    return math.lgamma((dof + cells) / 2) - math.lgamma(dof / 2) - cells / 2 * math.log(dof / 2)


@lean_kernel
def log_tail(dof: float, cells: float, distance: float) -> float:
    """The rest of the log density, at a squared Mahalanobis distance."""
    return -distance / 2 if dof == math.inf else -(dof + cells) / 2 * math.log(1 + distance / dof)


@lean_kernel
def draw_weight(dof: float, cells: float, distance: float, rng: Generator) -> float:
    """A row's weight given its cells. With none it is a draw from the prior."""
    return 1.0 if dof == math.inf else draw_gamma((dof + cells) / 2, (dof + distance) / 2, rng)


@lean_kernel
def draw_dof(
    dof: float, choices: np.ndarray, cells: np.ndarray, distances: np.ndarray, rng: Generator
) -> float:
    """A Metropolis step among equally likely `choices`, with the weights integrated out."""
    place = -1 if rng.random() < 0.5 else 1
    for choice in choices:
        place += choice < dof
    if not 0 <= place < len(choices):
        return dof
    proposed, log_ratio, constants = choices[place], 0.0, 0.0
    for row in range(len(cells)):
        seen, distance = cells[row], distances[row]
        if row == 0 or seen != cells[row - 1]:
            constants = log_tail_constant(proposed, seen) - log_tail_constant(dof, seen)
        log_ratio += constants + log_tail(proposed, seen, distance) - log_tail(dof, seen, distance)
    return proposed if accepts(log_ratio, rng) else dof
