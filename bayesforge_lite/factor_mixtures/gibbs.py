"""A Gibbs scan of everything: labels, each cluster's parameters, and the base measure."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factor_mixtures.algebra import array_kernel, array_step
from bayesforge_lite.factor_mixtures.analyser import Analyser, draw_mean
from bayesforge_lite.factor_mixtures.base import Base
from bayesforge_lite.factor_mixtures.hyperparameters import (
    Hyperprior,
    Ladder,
    draw_noise_prior,
    draw_rungs,
    draw_slab_scale,
    rung_log_weights,
)
from bayesforge_lite.factor_mixtures.labels import Data, draw_labels
from bayesforge_lite.factor_mixtures.parameters import (
    averages,
    draw_noise_and_loadings,
    gather,
    subtract,
)
from bayesforge_lite.factor_mixtures.ranks import change_rank
from bayesforge_lite.mixtures.partition_priors import PartitionPrior, draw_alpha

_RANK_MOVE_SHARE = 0.5


class Packed(NamedTuple):
    """Analysers end to end. `loadings` holds `ranks[k]` rows for each."""

    means: np.ndarray
    noises: np.ndarray
    loadings: np.ndarray
    ranks: np.ndarray


class Model(NamedTuple):
    """The priors that are not learned."""

    partition: PartitionPrior
    ladder: Ladder
    hyperprior: Hyperprior


class State(NamedTuple):
    """Everything that is sampled, but for the missing cells."""

    labels: np.ndarray
    clusters: Packed
    base: Base
    alpha: float


def pack(clusters: list[Analyser]) -> Packed:
    means, noises, loadings = zip(*clusters, strict=True)
    ranks = np.array([len(each) for each in loadings], np.int64)
    return Packed(np.array(means), np.array(noises), np.concatenate(loadings), ranks)


@array_kernel
def scan(
    data: Data, state: State, model: Model, repeats: int, rng: Generator
) -> tuple[list[Analyser], Base, float, float]:
    """Returns the clusters, the base, alpha and the log density. Arrays change in place."""
    labels, packed, base, alpha = state
    clusters, start = [], 0
    for k in range(len(packed.ranks)):
        loadings = packed.loadings[start : start + packed.ranks[k]]
        clusters.append(Analyser(packed.means[k], packed.noises[k], loadings))
        start += packed.ranks[k]

    log_density, (n_columns, n_rows) = 0.0, data.cells.shape
    for _ in range(repeats):
        members, ends = _sort_rows(labels, len(clusters))
        centres, offsets = (
            np.empty((len(clusters), n_columns)),
            np.empty((len(clusters), n_columns)),
        )
        errors = np.empty(offsets.shape)
        for k in range(len(clusters)):
            cluster, block = clusters[k], gather(data.cells, members[ends[k] : ends[k + 1]])
            centre = averages(block)
            subtract(block, cluster.mean)
            if rng.random() < _RANK_MOVE_SHARE:
                cluster = clusters[k] = change_rank(cluster, block, base, rng)
            common = draw_noise_and_loadings(cluster, block, base, rng)
            for j in range(n_columns):
                centres[k, j], offsets[k, j] = centre[j], centre[j] - common[j]
                errors[k, j] = cluster.noise[j] / block.shape[1]

        # The means' variances are drawn given the scores and not the means, and then the reverse.
        table = rung_log_weights(model.ladder, offsets, errors)
        draw_rungs(model.ladder, table, base.mean_variance, rng)
        for k in range(len(clusters)):
            draw_mean(clusters[k], centres[k], ends[k + 1] - ends[k], base.mean_variance, rng)

        shape = draw_noise_prior(clusters, base, model.hyperprior, rng)
        slab_scale = draw_slab_scale(clusters, base.slab_scale, model.hyperprior, rng)
        base = Base(
            shape, base.noise_level, slab_scale, base.mean_variance, base.log_rank_prior, base.blur
        )
        alpha = draw_alpha(model.partition, alpha, n_rows, len(clusters), rng)
        clusters, log_density = draw_labels(
            data, labels, clusters, base, model.partition, alpha, rng
        )
    return clusters, base, alpha, log_density


@array_step
def _sort_rows(labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of cluster, and the `n_clusters + 1` bounds of the clusters among them."""
    members, ends = np.empty(len(labels), np.int64), np.zeros(n_clusters + 2, np.int64)
    for row in range(len(labels)):
        ends[labels[row] + 2] += 1
    for k in range(n_clusters):
        ends[k + 2] += ends[k + 1]
    for row in range(len(labels)):
        members[ends[labels[row] + 1]] = row
        ends[labels[row] + 1] += 1
    return members, ends
