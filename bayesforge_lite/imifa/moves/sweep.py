"""A Gibbs scan of everything: labels, each cluster's parameters, and the base measure."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesforge_lite.imifa.algebra import gather, inner, square
from bayesforge_lite.imifa.analyser import Analyser, draw_mean
from bayesforge_lite.imifa.base import Base
from bayesforge_lite.imifa.moves.hyperparameters import (
    Hyperprior,
    Ladder,
    draw_noise_prior,
    draw_rungs,
    draw_slab_scale,
    rung_log_weights,
)
from bayesforge_lite.imifa.moves.labels import Data, draw_labels, impute
from bayesforge_lite.imifa.moves.noise_scale import draw_breadth
from bayesforge_lite.imifa.moves.parameters import (
    Kin,
    draw_each_noise,
    draw_loadings_and_level,
)
from bayesforge_lite.imifa.moves.ranks import change_rank
from bayesforge_lite.imifa.moves.tails import draw_dof, draw_weight
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.partitions.priors import PartitionPrior, draw_alpha

_RANK_MOVE_SHARE = 0.5


class Packed(NamedTuple):
    """Analysers end to end. `loadings` holds `ranks[k]` rows for each."""

    means: np.ndarray
    noises: np.ndarray
    loadings: np.ndarray
    ranks: np.ndarray


class Model(NamedTuple):
    """The priors that are not learned.

    Clusters of one *kind* share their whitened loadings, and if `shares_noise` their noise too.
    Kinds follow a Chinese restaurant process over the clusters, whose concentration is `apartness`.
    If that is infinite, none share.
    """

    partition: PartitionPrior
    ladder: Ladder
    hyperprior: Hyperprior
    tail_dofs: np.ndarray
    apartness: float
    shares_noise: bool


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


@allocating_kernel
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
    sharing = model.apartness, model.shares_noise
    for _ in range(repeats):
        members, ends = _sort_rows(labels, len(clusters))
        shape, masses = (len(clusters), width), np.empty(len(clusters))
        centres, offsets, errors = np.empty(shape), np.empty(shape), np.empty(shape)
        distinct, noises, breadths = [], [], []
        for first in range(len(clusters)):
            if kinds[first] != first:
                continue
            numbers, kin = _rows_of_kind(data, members, ends, kinds, first, model.shares_noise)
            for place in range(len(numbers)):
                k = numbers[place]
                masses[k] = _whiten(kin, place, clusters[k], centres[k])
            for place in range(len(kin.breadths)):
                kin.breadths[place] = draw_breadth(base, kin.noises[place], rng)
                breadths.append(kin.breadths[place])
                noises.append(kin.noises[place])
            loadings = clusters[first].loadings
            if len(kin.breadths) > 1:
                draw_each_noise(kin, loadings, base, rng)
            if rng.random() < _RANK_MOVE_SHARE:
                loadings = change_rank(loadings, kin.residuals, base, rng)
            common = draw_loadings_and_level(kin, loadings, base, rng)
            distinct.append(loadings)
            for place in range(len(numbers)):
                k = numbers[place]
                clusters[k] = Analyser(clusters[k].mean, kin.noises[place], loadings)
                for j in range(width):
                    offsets[k, j] = centres[k, j] - common[place, j] / masses[k]
                    errors[k, j] = kin.noises[place, j] / masses[k]

        # The means' variances are drawn given the scores and not the means, and then the reverse.
        table = rung_log_weights(model.ladder, offsets, errors)
        draw_rungs(model.ladder, table, base.mean_variance, rng)
        for k in range(len(clusters)):
            draw_mean(clusters[k], centres[k], masses[k], base.mean_variance, rng)

        noise_shape = draw_noise_prior(noises, breadths, base, model.hyperprior, rng)
        slab_scale = draw_slab_scale(distinct, base.slab_scale, model.hyperprior, rng)
        base = _with_scalars(base, noise_shape, slab_scale, base.tail_dof)
        alpha = draw_alpha(model.partition, alpha, n_rows, len(clusters), rng)
        clusters, kinds, distances, log_density = draw_labels(
            data, labels, clusters, kinds, base, (model.partition, alpha), sharing, rng
        )

        dof = draw_dof(base.tail_dof, model.tail_dofs, data.seen, distances, rng)
        base = _with_scalars(base, noise_shape, slab_scale, dof)
        for row in range(n_rows):
            data.weights[row] = draw_weight(dof, data.seen[row], distances[row], rng)
        for place in range(len(data.incomplete)):
            row = data.incomplete[place]
            impute(data, place, clusters[labels[row]], data.weights[row], rng)
    return clusters, kinds, base, alpha, log_density


@allocating_kernel
def _with_scalars(base: Base, noise_shape: float, slab_scale: float, tail_dof: float) -> Base:
    _, level, _, mean_variance, _, ranks, blur, breadth_shape = base
    return Base(noise_shape, level, slab_scale, mean_variance, tail_dof, ranks, blur, breadth_shape)


@allocating_kernel
def _rows_of_kind(
    data: Data,
    members: np.ndarray,
    ends: np.ndarray,
    kinds: np.ndarray,
    first: int,
    shares_noise: bool,
) -> tuple[np.ndarray, Kin]:
    """The numbers of a kind's clusters, and their rows, which are yet to be whitened."""
    numbers, bounds = np.empty(len(kinds), np.int64), np.zeros(len(kinds) + 1, np.int64)
    n_kin = 0
    for k in range(first, len(kinds)):
        if kinds[k] == first:
            numbers[n_kin], bounds[n_kin + 1] = k, bounds[n_kin] + ends[k + 1] - ends[k]
            n_kin += 1
    rows, roots, filled = np.empty(bounds[n_kin], np.int64), np.empty(bounds[n_kin]), 0
    for k in numbers[:n_kin]:
        for row in members[ends[k] : ends[k + 1]]:
            rows[filled], roots[filled] = row, math.sqrt(data.weights[row])
            filled += 1
    noises, breadths = np.empty((n_kin, len(data.cells))), np.empty(1 if shares_noise else n_kin)
    return numbers[:n_kin], Kin(gather(data.cells, rows), roots, bounds, noises, breadths)


@lean_kernel
def _whiten(kin: Kin, place: int, cluster: Analyser, average: np.ndarray) -> float:
    """Turn one cluster's rows into residuals, and fill in their `average`. Returns their mass."""
    start, stop = kin.bounds[place], kin.bounds[place + 1]
    roots = kin.roots[start:stop]
    mass = square(roots)
    for j in range(len(average)):
        cells, mean = kin.residuals[j, start:stop], cluster.mean[j]
        kin.noises[place, j], scale = cluster.noise[j], 1 / math.sqrt(cluster.noise[j])
        for i in range(len(cells)):
            cells[i] = (cells[i] - mean) * roots[i] * scale
        average[j] = mean + inner(cells, roots) / (mass * scale)
    return mass


@allocating_kernel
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
