"""The approximate posterior of one factor, given the eigenvalue that it explains.

Only proposals use it, so its errors cost acceptance and never correctness.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesforge_lite.imifa.base import slab_dof
from bayesforge_lite.imifa.tuning import NEWTON_STEPS
from bayesforge_lite.numerics.lean import lean_kernel

_LOGISTIC_SCALE = math.sqrt(3) / math.pi  # of a logistic with unit variance


class Setting(NamedTuple):
    """What the factors of one cluster share.

    Attributes:
        dof: The degrees of freedom of the rows' scatter.
        width: The number of columns.
        rank: The number of factors.
        rest: The mean of the whitened covariance's eigenvalues that no factor explains.
        slab_scale: As in `Base`.
    """

    dof: float
    width: int
    rank: int
    rest: float
    slab_scale: float


class FactorShape(NamedTuple):
    """A factor's posterior.

    Attributes:
        strength: At the mode of its log.
        curvature: The precision of the log strength.
        alignment: The expected squared cosine between the loadings and the eigenvector.
    """

    strength: float
    curvature: float
    alignment: float


@lean_kernel
def shape_factor(value: float, position: int, setting: Setting) -> FactorShape:
    """Newton's method on the log strength, with a saddlepoint integral over the direction."""
    dof, width, rank, rest, scale = setting
    free, gap, slab_power = width - rank, max(value - rest, 0.0), (slab_dof(rank) + width) / 2
    strength, curvature, alignment = max(value - 1, 0.1), 1.0, 1.0
    for _ in range(NEWTON_STEPS):
        share, slab_share = strength / (1 + strength), strength / (scale + strength)
        pull = dof * share * gap
        slack = free + 1 - pull
        root = math.sqrt(slack * slack + 4 * pull)
        alignment = 2 / (slack + root) if slack > 0 else (root - slack) / (2 * pull)
        explained = (rest + gap * alignment) / (1 + strength)
        slope = dof / 2 * share * (explained - 1) - slab_power * slab_share
        slope += (width - position + position * share) / 2
        curvature = dof / 2 * share * (1 - share + explained * (2 * share - 1))
        curvature += slab_power * slab_share * (1 - slab_share)
        if slack < 0:
            curvature -= free / 2 * (1 - share) ** 2
        curvature = max(curvature, 0.7)
        change = min(max(slope / curvature, -1.5), 1.5)
        strength *= math.exp(change)
        if change * change * curvature < 0.01:
            break
    return FactorShape(strength, curvature, alignment)


@lean_kernel
def draw_logistic(deviation: float, rng: Generator) -> float:
    """A centred draw that is nearly normal, with tails that keep importance weights in hand."""
    return deviation * _LOGISTIC_SCALE * math.log(1 / rng.random() - 1)


@lean_kernel
def log_logistic(value: float, deviation: float) -> float:
    scale = deviation * _LOGISTIC_SCALE
    distance = abs(value) / scale
    return -distance - 2 * math.log1p(math.exp(-distance)) - math.log(scale)
