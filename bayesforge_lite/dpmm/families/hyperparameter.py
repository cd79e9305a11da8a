"""Learn one number of a base measure, with the clusters' parameters integrated out."""

import math

import numpy as np
from numpy.random import Generator

from bayesforge_lite.dpmm.families.interface import Family, log_normaliser, refresh
from bayesforge_lite.dpmm.partition import HYPERPARAMETER_STEP, Partition, occupied
from bayesforge_lite.numerics.steps import section, step
from bayesforge_lite.numerics.variates import accepts
from bayesforge_lite.run.acceptance import tallied

HYPERPARAMETER = np.dtype(
    [("value", float), ("median", float), ("log_sd", float), ("most", float)], align=True
)


def log_normal(median: float, log_sd: float, most: float) -> np.ndarray:
    """A hyperparameter with a log-normal prior that is cut off at `most`."""
    return np.array([(median, median, log_sd, most)], HYPERPARAMETER)


def describe(median: float, log_sd: float, most: float) -> str:
    return f"LogNormal(log {median:g}, {log_sd:g}) up to {most:g}"


def fixed(value: float) -> np.ndarray:
    return log_normal(value, 0.0, value)


@section
def update_hyperparameter(
    family: Family, hyper: np.record, n_parameters: int, partition: Partition, rng: Generator
) -> None:
    """A random-walk step on the log scale. `n_parameters`, a cluster's, sets its length."""
    if hyper.log_sd == 0:
        return
    informed = math.sqrt(2 / (n_parameters * partition.status[0].n_clusters))
    current = hyper.value
    jump = min(informed * (2 + 6 * rng.random()), 2 * hyper.log_sd) * rng.standard_normal()
    log_ratio = log_prior_ratio(hyper, jump) - log_evidence(family, partition)
    hyper.value = current * math.exp(jump)
    refresh_all(family, partition)
    log_ratio += log_evidence(family, partition)
    if not tallied(partition.tally, HYPERPARAMETER_STEP, accepts(log_ratio, rng)):
        hyper.value = current
        refresh_all(family, partition)


@step
def log_prior_ratio(hyper: np.record, jump: float) -> float:
    """For adding `jump` to the log of a hyperparameter."""
    if hyper.value * math.exp(jump) > hyper.most:
        return -math.inf
    return -jump * (math.log(hyper.value / hyper.median) + jump / 2) / (hyper.log_sd * hyper.log_sd)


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
