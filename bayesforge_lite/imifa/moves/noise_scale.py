"""A cluster's noise scale: the multiple by which it is noisier than others in all columns at once.

Its prior is inverse gamma, so a wide cluster is cheap, and a few repeated rows cannot form one with
no noise. No state holds it: it is integrated out, or drawn afresh given the noise.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.base import Base
from bayesforge_lite.numerics.lean import lean_kernel
from bayesforge_lite.numerics.variates import NEGLIGIBLE


@lean_kernel
def likeliest_noise_scale(base: Base, noise: np.ndarray) -> float:
    """The mode of its log, given a cluster's noise."""
    power, rate = len(noise) * base.noise_shape - base.noise_scale_shape, 0.0
    for j in range(len(noise)):
        rate += base.noise_shape * base.noise_level[j] / noise[j]
    root = math.sqrt(power * power + 4 * rate * base.noise_scale_shape)
    return (root + power) / (2 * rate) if power > 0 else 2 * base.noise_scale_shape / (root - power)


@lean_kernel
def stiffness(base: Base) -> float:
    """About the precision of its log, given the noise."""
    return len(base.noise_level) * base.noise_shape + base.noise_scale_shape


@lean_kernel
def draw_noise_scale(base: Base, noise: np.ndarray, rng: Generator) -> float:
    """By rejection from Devroye's (1984) envelope of any log-concave density."""
    mode = likeliest_noise_scale(base, noise)
    width = _width(base, mode)
    while True:
        tail = rng.standard_exponential() if rng.random() < 0.5 else 0.0
        shift = width * (1 + tail if tail else rng.random()) * (1 if rng.random() < 0.5 else -1)
        if not _fall(base, mode, shift) - tail > rng.standard_exponential():
            return mode * math.exp(shift)


@lean_kernel
def log_noise_prior(noise: np.ndarray, base: Base) -> float:
    """The log prior density of the logs of one cluster's noise variances."""
    mode = likeliest_noise_scale(base, noise)
    total = math.log(_width(base, mode)) - len(noise) * math.lgamma(base.noise_shape)
    standard = base.noise_scale_shape / mode
    total += (
        base.noise_scale_shape * math.log(standard) - standard - math.lgamma(base.noise_scale_shape)
    )
    for j in range(len(noise)):
        standard = base.noise_shape * base.noise_level[j] * mode / noise[j]
        total += base.noise_shape * math.log(standard) - standard
    return total


@lean_kernel
def _fall(base: Base, mode: float, shift: float) -> float:
    """How far the log density of its log lies below the peak, at `shift` from the mode."""
    below = base.noise_scale_shape / mode
    above = below + len(base.noise_level) * base.noise_shape - base.noise_scale_shape
    return above * (math.expm1(shift) - shift) + below * (math.expm1(-shift) + shift)


@lean_kernel
def _width(base: Base, mode: float) -> float:
    """One over the peak density. For a curve so smooth, the trapezoid rule is exact in doubles."""
    power = len(base.noise_level) * base.noise_shape - base.noise_scale_shape
    step, total = 0.7 / math.sqrt(9 + power + 2 * base.noise_scale_shape / mode), 1.0
    for sign in range(-1, 2, 2):
        shift, fall = 0.0, 0.0
        while fall < NEGLIGIBLE:
            shift += sign * step
            fall = _fall(base, mode, shift)
            total += math.exp(-fall)
    return step * total
