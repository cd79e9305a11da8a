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
    VarianceGrid,
    draw_nodes,
    draw_noise_prior,
    draw_slab_scale,
    node_log_weights,
)
from bayesforge_lite.imifa.moves.labels import Data, draw_labels, impute
from bayesforge_lite.imifa.moves.noise_scale import draw_noise_scale
from bayesforge_lite.imifa.moves.parameters import (
    SuperclusterRows,
    draw_each_noise,
    draw_loadings_and_level,
)
from bayesforge_lite.imifa.moves.ranks import change_rank
from bayesforge_lite.imifa.moves.tails import draw_dof, draw_weight
from bayesforge_lite.imifa.tuning import RANK_MOVE_SHARE
from bayesforge_lite.numerics.lean import allocating_kernel, lean_kernel
from bayesforge_lite.partitions.priors import PartitionPrior, draw_alpha
from bayesforge_lite.run.acceptance import tallied

MOVES = (
    *("split", "merge", "merge_and_split", "change_supercluster", "redraw"),
    *("factor_birth_or_death", "noise_shape", "slab_scale", "tail_dof"),
)
RANK, NOISE_SHAPE, SLAB_SCALE, TAIL_DOF = range(len(MOVES) - 4, len(MOVES))


class Packed(NamedTuple):
    """Analysers end to end. `loadings` holds `ranks[k]` rows for each."""

    means: np.ndarray
    noises: np.ndarray
    loadings: np.ndarray
    ranks: np.ndarray


class FixedPriors(NamedTuple):
    """The priors that are not learned.

    The clusters of a supercluster share their whitened loadings, and if `shares_noise` their noise
    too. Superclusters follow a Chinese restaurant process over the clusters, whose concentration is
    `sharing_alpha`. If that is infinite, none share.
    """

    partition: PartitionPrior
    grid: VarianceGrid
    hyperprior: Hyperprior
    tail_dofs: np.ndarray
    sharing_alpha: float
    shares_noise: bool


class ScanState(NamedTuple):
    """Everything that is sampled, but for the rows' weights and missing cells.

    `superclusters` holds for each cluster the number of the first cluster of its supercluster.
    """

    labels: np.ndarray
    clusters: Packed
    superclusters: np.ndarray
    base: Base
    alpha: float


def pack(clusters: list[Analyser]) -> Packed:
    means, noises, loadings = zip(*clusters, strict=True)
    ranks = np.array([len(each) for each in loadings], np.int64)
    return Packed(np.array(means), np.array(noises), np.concatenate(loadings), ranks)


@allocating_kernel
def scan(
    data: Data,
    state: ScanState,
    model: FixedPriors,
    repeats: int,
    tally: np.ndarray,
    rng: Generator,
) -> tuple[list[Analyser], np.ndarray, Base, float, float]:
    """Returns the clusters, superclusters, base, alpha and log density. Arrays change in place."""
    labels, packed, superclusters, base, alpha = state
    clusters, start = [], 0
    for k in range(len(packed.ranks)):
        loadings = packed.loadings[start : start + packed.ranks[k]]
        clusters.append(Analyser(packed.means[k], packed.noises[k], loadings))
        start += packed.ranks[k]

    log_density, (width, n_rows) = 0.0, data.cells.shape
    sharing = model.sharing_alpha, model.shares_noise
    for _ in range(repeats):
        members, ends = _sort_rows(labels, len(clusters))
        shape, masses = (len(clusters), width), np.empty(len(clusters))
        centres, offsets, errors = np.empty(shape), np.empty(shape), np.empty(shape)
        distinct, noises, noise_scales = [], [], []
        for first in range(len(clusters)):
            if superclusters[first] != first:
                continue
            numbers, sharers = _rows_of_supercluster(
                data, members, ends, superclusters, first, model.shares_noise
            )
            for place in range(len(numbers)):
                k = numbers[place]
                masses[k] = _whiten(sharers, place, clusters[k], centres[k])
            for place in range(len(sharers.noise_scales)):
                sharers.noise_scales[place] = draw_noise_scale(base, sharers.noises[place], rng)
                noise_scales.append(sharers.noise_scales[place])
                noises.append(sharers.noises[place])
            loadings = clusters[first].loadings
            if len(sharers.noise_scales) > 1:
                draw_each_noise(sharers, loadings, base, rng)
            if rng.random() < RANK_MOVE_SHARE:
                rank = len(loadings)
                loadings = change_rank(loadings, sharers.residuals, base, rng)
                tallied(tally, RANK, len(loadings) != rank)
            common = draw_loadings_and_level(sharers, loadings, base, rng)
            distinct.append(loadings)
            for place in range(len(numbers)):
                k = numbers[place]
                clusters[k] = Analyser(clusters[k].mean, sharers.noises[place], loadings)
                for j in range(width):
                    offsets[k, j] = centres[k, j] - common[place, j] / masses[k]
                    errors[k, j] = sharers.noises[place, j] / masses[k]

        # The means' variances are drawn given the scores and not the means, and then the reverse.
        table = node_log_weights(model.grid, offsets, errors)
        draw_nodes(model.grid, table, base.mean_variance, rng)
        for k in range(len(clusters)):
            draw_mean(clusters[k], centres[k], masses[k], base.mean_variance, rng)

        noise_shape = draw_noise_prior(noises, noise_scales, base, model.hyperprior, rng)
        slab_scale = draw_slab_scale(distinct, base.slab_scale, model.hyperprior, rng)
        tallied(tally, NOISE_SHAPE, noise_shape != base.noise_shape)
        tallied(tally, SLAB_SCALE, slab_scale != base.slab_scale)
        base = _with_scalars(base, noise_shape, slab_scale, base.tail_dof)
        alpha = draw_alpha(model.partition, alpha, n_rows, len(clusters), rng)
        clusters, superclusters, distances, log_density = draw_labels(
            data, labels, clusters, superclusters, base, (model.partition, alpha), sharing, rng
        )

        dof = draw_dof(base.tail_dof, model.tail_dofs, data.seen, distances, rng)
        if len(model.tail_dofs) > 1:
            tallied(tally, TAIL_DOF, dof != base.tail_dof)
        base = _with_scalars(base, noise_shape, slab_scale, dof)
        for row in range(n_rows):
            data.weights[row] = draw_weight(dof, data.seen[row], distances[row], rng)
        for place in range(len(data.incomplete)):
            row = data.incomplete[place]
            impute(data, place, clusters[labels[row]], data.weights[row], rng)
    return clusters, superclusters, base, alpha, log_density


@allocating_kernel
def _with_scalars(base: Base, noise_shape: float, slab_scale: float, tail_dof: float) -> Base:
    _, level, _, mean_variance, _, ranks, rounding, noise_scale_shape = base
    return Base(
        noise_shape, level, slab_scale, mean_variance, tail_dof, ranks, rounding, noise_scale_shape
    )


@allocating_kernel
def _rows_of_supercluster(
    data: Data,
    members: np.ndarray,
    ends: np.ndarray,
    superclusters: np.ndarray,
    first: int,
    shares_noise: bool,
) -> tuple[np.ndarray, SuperclusterRows]:
    """The numbers of a supercluster's clusters, and their rows, which are yet to be whitened."""
    numbers, bounds = (
        np.empty(len(superclusters), np.int64),
        np.zeros(len(superclusters) + 1, np.int64),
    )
    n_sharers = 0
    for k in range(first, len(superclusters)):
        if superclusters[k] == first:
            numbers[n_sharers], bounds[n_sharers + 1] = k, bounds[n_sharers] + ends[k + 1] - ends[k]
            n_sharers += 1
    rows, roots, filled = np.empty(bounds[n_sharers], np.int64), np.empty(bounds[n_sharers]), 0
    for k in numbers[:n_sharers]:
        for row in members[ends[k] : ends[k + 1]]:
            rows[filled], roots[filled] = row, math.sqrt(data.weights[row])
            filled += 1
    noises, noise_scales = (
        np.empty((n_sharers, len(data.cells))),
        np.empty(1 if shares_noise else n_sharers),
    )
    return numbers[:n_sharers], SuperclusterRows(
        gather(data.cells, rows), roots, bounds, noises, noise_scales
    )


@lean_kernel
def _whiten(sharers: SuperclusterRows, place: int, cluster: Analyser, average: np.ndarray) -> float:
    """Turn one cluster's rows into residuals, and fill in their `average`. Returns their mass."""
    start, stop = sharers.bounds[place], sharers.bounds[place + 1]
    roots = sharers.roots[start:stop]
    mass = square(roots)
    for j in range(len(average)):
        cells, mean = sharers.residuals[j, start:stop], cluster.mean[j]
        sharers.noises[place, j], scale = cluster.noise[j], 1 / math.sqrt(cluster.noise[j])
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
