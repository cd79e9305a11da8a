"""A Gibbs scan of everything: labels, each cluster's parameters, and the base measure."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.factor_mixtures.algebra import array_kernel, inner, square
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
from bayesforge_lite.factor_mixtures.labels import Data, draw_labels, impute
from bayesforge_lite.factor_mixtures.parameters import (
    draw_noise_and_loadings,
    gather,
)
from bayesforge_lite.factor_mixtures.ranks import change_rank
from bayesforge_lite.factor_mixtures.tails import draw_dof, draw_weight
from bayesforge_lite.mixtures.partition_priors import PartitionPrior, draw_alpha
from bayesforge_lite.numerics.lean import lean_kernel

_RANK_MOVE_SHARE = 0.5


class Packed(NamedTuple):
    """Analysers end to end. `loadings` holds `ranks[k]` rows for each."""

    means: np.ndarray
    noises: np.ndarray
    loadings: np.ndarray
    ranks: np.ndarray


class Model(NamedTuple):
    """The priors that are not learned.

    Clusters of one *kind* share their noise and loadings. Kinds follow a Chinese restaurant process
    over the clusters, whose concentration is `apartness`. If that is infinite, none share.
    """

    partition: PartitionPrior
    ladder: Ladder
    hyperprior: Hyperprior
    tail_dofs: np.ndarray
    apartness: float


class State(NamedTuple):
    """Everything that is sampled, but for the rows' weights and missing cells.

    `kinds` holds for each cluster the number of the first cluster of its kind.
    """

    labels: np.ndarray
    clusters: Packed
    kinds: np.ndarray
    base: Base
    alpha: float


def pack(clusters: list[Analyser]) -> Packed:
    means, noises, loadings = zip(*clusters, strict=True)
    ranks = np.array([len(each) for each in loadings], np.int64)
    return Packed(np.array(means), np.array(noises), np.concatenate(loadings), ranks)


@array_kernel
def scan(
    data: Data, state: State, model: Model, repeats: int, rng: Generator
) -> tuple[list[Analyser], np.ndarray, Base, float, float]:
    """Returns the clusters, kinds, base, alpha and log density. Arrays change in place."""
    labels, packed, kinds, base, alpha = state
    clusters, start = [], 0
    for k in range(len(packed.ranks)):
        loadings = packed.loadings[start : start + packed.ranks[k]]
        clusters.append(Analyser(packed.means[k], packed.noises[k], loadings))
        start += packed.ranks[k]

    log_density, (width, n_rows) = 0.0, data.cells.shape
    for _ in range(repeats):
        members, ends = _sort_rows(labels, len(clusters))
        shape, masses = (len(clusters), width), np.empty(len(clusters))
        centres, offsets, errors = np.empty(shape), np.empty(shape), np.empty(shape)
        distinct = []
        for first in range(len(clusters)):
            if kinds[first] != first:
                continue
            kin, block, roots = _rows_of_kind(data, members, ends, kinds, first)
            for place in range(len(kin)):
                k = kin[place]
                masses[k] = _centre(block, roots[place], clusters[k].mean, centres[k])
            shared = clusters[first]
            if rng.random() < _RANK_MOVE_SHARE:
                shared = change_rank(shared, block, base, rng)
            common = draw_noise_and_loadings(shared, block, roots, base, rng)
            distinct.append(shared)
            for place in range(len(kin)):
                k = kin[place]
                clusters[k] = Analyser(clusters[k].mean, shared.noise, shared.loadings)
                for j in range(width):
                    offsets[k, j] = centres[k, j] - common[place, j] / masses[k]
                    errors[k, j] = shared.noise[j] / masses[k]

        # The means' variances are drawn given the scores and not the means, and then the reverse.
        table = rung_log_weights(model.ladder, offsets, errors)
        draw_rungs(model.ladder, table, base.mean_variance, rng)
        for k in range(len(clusters)):
            draw_mean(clusters[k], centres[k], masses[k], base.mean_variance, rng)

        noise_shape = draw_noise_prior(distinct, base, model.hyperprior, rng)
        slab_scale = draw_slab_scale(distinct, base.slab_scale, model.hyperprior, rng)
        base = _with_scalars(base, noise_shape, slab_scale, base.tail_dof)
        alpha = draw_alpha(model.partition, alpha, n_rows, len(clusters), rng)
        clusters, kinds, distances, log_density = draw_labels(
            data, labels, clusters, kinds, base, (model.partition, alpha, model.apartness), rng
        )

        dof = draw_dof(base.tail_dof, model.tail_dofs, data.seen, distances, rng)
        base = _with_scalars(base, noise_shape, slab_scale, dof)
        for row in range(n_rows):
            data.weights[row] = draw_weight(dof, data.seen[row], distances[row], rng)
        for place in range(len(data.incomplete)):
            row = data.incomplete[place]
            impute(data, place, clusters[labels[row]], data.weights[row], rng)
    return clusters, kinds, base, alpha, log_density


@array_kernel
def _with_scalars(base: Base, noise_shape: float, slab_scale: float, tail_dof: float) -> Base:
    level, mean_variance = base.noise_level, base.mean_variance
    return Base(
        noise_shape, level, slab_scale, mean_variance, tail_dof, base.log_rank_prior, base.blur
    )


@array_kernel
def _rows_of_kind(
    data: Data, members: np.ndarray, ends: np.ndarray, kinds: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The clusters of a kind, the block of their rows, and each one's roots of weights in it."""
    kin, n_kin, count = np.empty(len(kinds), np.int64), 0, 0
    for k in range(first, len(kinds)):
        if kinds[k] == first:
            kin[n_kin], n_kin, count = k, n_kin + 1, count + ends[k + 1] - ends[k]
    rows, roots, filled = np.empty(count, np.int64), np.zeros((n_kin, count)), 0
    for place in range(n_kin):
        for row in members[ends[kin[place]] : ends[kin[place] + 1]]:
            rows[filled], roots[place, filled] = row, math.sqrt(data.weights[row])
            filled += 1
    return kin[:n_kin], gather(data.cells, rows), roots


@lean_kernel
def _centre(block: np.ndarray, roots: np.ndarray, mean: np.ndarray, average: np.ndarray) -> float:
    """Turn the run of rows whose `roots` are positive into residuals. Returns their mass."""
    start = 0
    while roots[start] == 0:
        start += 1
    stop = start
    while stop < len(roots) and roots[stop] > 0:
        stop += 1
    own = roots[start:stop]
    mass = square(own)
    for j in range(len(block)):
        cells = block[j, start:stop]
        for i in range(len(cells)):
            cells[i] = (cells[i] - mean[j]) * own[i]
        average[j] = mean[j] + inner(cells, own) / mass
    return mass


@array_kernel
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
