"""Learn one number of a base measure, with the clusters' parameters integrated out."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.mixtures.families.interface import Family, log_normaliser, refresh
from bayesforge_lite.mixtures.partition import Partition, occupied
from bayesforge_lite.numerics.lean import step
from bayesforge_lite.numerics.variates import accepts

HYPERPARAMETER = np.dtype(
    [("value", float), ("median", float), ("log_sd", float), ("most", float)], align=True
)


def log_normal(median: float, log_sd: float, most: float) -> np.ndarray:
    """A hyperparameter with a log-normal prior that is cut off at `most`."""
    return np.array([(median, median, log_sd, most)], HYPERPARAMETER)


def fixed(value: float) -> np.ndarray:
    return log_normal(value, 0.0, value)


@step
def update_hyperparameter(
    family: Family, hyperparameter: np.ndarray, n_parameters: int, partition: Partition, rng: Generator
) -> None:  # fmt: skip
    """A random-walk step on the log scale. `n_parameters`, a cluster's, sets its length."""
    hyper = hyperparameter[0]
    if hyper.log_sd == 0:
        return
    informed = math.sqrt(2 / (n_parameters * partition.status[0].n_clusters))
    current = hyper.value
    jump = min(informed * (2 + 6 * rng.random()), 2 * hyper.log_sd) * rng.standard_normal()
    if current * math.exp(jump) > hyper.most:
        return
    offset = math.log(current / hyper.median)
    log_ratio = (offset**2 - (offset + jump) ** 2) / (2 * hyper.log_sd**2)
    log_ratio -= log_evidence(family, partition)
    hyper.value = current * math.exp(jump)
    refresh_all(family, partition)
    if not accepts(log_ratio + log_evidence(family, partition), rng):
        hyper.value = current
        refresh_all(family, partition)


@step
def refresh_all(family: Family, partition: Partition) -> None:
    for variant in range(len(partition.variant_weights)):
        refresh(family, variant)
    for slot in occupied(partition):
        refresh(family, slot)


@step
def log_evidence(family: Family, partition: Partition) -> float:
    """The log marginal likelihood of the data, given the partition and the base measure."""
    total = 0.0
    for slot in occupied(partition):
        variant = partition.slots.variants[slot]
        total += log_normaliser(family, slot) - log_normaliser(family, variant)
    return total
