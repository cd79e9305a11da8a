"""A cluster's mean, whose prior is a scale mixture of normals, given its rows' weighted average.

`mass` is the sum of the rows' weights. Their scores are integrated out.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import over_deviations, square, to_principal_axes
from bayesforge_lite.imifa.analyser import Analyser, condition, draw_signal, scratch_for
from bayesforge_lite.imifa.priors import FactorPriors
from bayesforge_lite.numerics.lean import allocating_kernel
from bayesforge_lite.numerics.variates import draw_categorical


@allocating_kernel
def draw_variance(mean: np.ndarray, priors: FactorPriors, rng: Generator) -> float:
    """Of the normal that the mean came from."""
    odds, length = priors.log_mean_weights.copy(), square(mean)
    for node, variance in enumerate(priors.mean_variances):
        odds[node] -= (len(mean) * math.log(variance) + length / variance) / 2
    return priors.mean_variances[draw_categorical(odds, len(odds), rng)]


@allocating_kernel
def draw_mean(
    cluster: Analyser, average: np.ndarray, mass: float, variance: float, rng: Generator
) -> None:
    law = _law_of_average(cluster, mass, variance)
    common = draw_signal(law, average, 1.0, rng)
    for j in range(len(average)):
        trust = variance / law.noise[j]
        error = math.sqrt(trust * cluster.noise[j] / mass) * rng.standard_normal()
        cluster.mean[j] = trust * (average[j] - common[j]) + error


def log_average(cluster: Analyser, mass: float, priors: FactorPriors) -> float:
    """The average's part in the rows' log likelihood. `cluster.mean` holds it."""
    return np.logaddexp.reduce(_log_terms(cluster, mass, priors))


def replace_average(cluster: Analyser, mass: float, priors: FactorPriors, rng: Generator) -> None:
    """Put a draw of the mean in its place."""
    terms = _log_terms(cluster, mass, priors)
    variance = priors.mean_variances[draw_categorical(terms, len(terms), rng)]
    draw_mean(cluster, cluster.mean.copy(), mass, variance, rng)


@allocating_kernel
def _log_terms(cluster: Analyser, mass: float, priors: FactorPriors) -> np.ndarray:
    terms = priors.log_mean_weights.copy()
    for node, variance in enumerate(priors.mean_variances):
        law = _law_of_average(cluster, mass, variance)
        distance, volume = condition(law, cluster.mean, scratch_for(law))
        terms[node] -= (distance + volume + len(law.mean) * math.log(mass)) / 2
    return terms


@allocating_kernel
def _law_of_average(cluster: Analyser, mass: float, variance: float) -> Analyser:
    """It is normal, once the mean is integrated out."""
    noise, inflation = np.empty(len(cluster.noise)), np.empty(len(cluster.noise))
    for j in range(len(noise)):
        noise[j] = variance + cluster.noise[j] / mass
        inflation[j] = mass * noise[j] / cluster.noise[j]
    loadings = over_deviations(cluster.loadings, inflation)
    to_principal_axes(loadings)
    return Analyser(np.zeros(len(noise)), noise, loadings)
