"""Figures of a mixture's partition: how many clusters, their weights, and who sits with whom."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesforge_lite.partitions.point_estimate import evenly_spaced
from bayesforge_lite.plots.canvas import INK, axes_or_new, colour
from bayesforge_lite.plots.draws import plot_count

if TYPE_CHECKING:
    from bayesforge_lite.results.mixture_fit import MixtureFit

MAX_SIMILARITY_ROWS = 800


def plot_n_clusters(fit: "MixtureFit", ax: Axes | None = None) -> Axes:
    """The posterior of the number of clusters."""
    ax = plot_count(fit.n_clusters_posterior, fit.n_clusters, "Clusters in a draw", ax)
    if fit.sample_votes is not None:
        ax.set(xlabel="Clusters that come back", ylabel="Share of resampled votes")
    ax.set_title("How many clusters?")
    return ax


def plot_weights(fit: "MixtureFit", ax: Axes | None = None) -> Axes:
    """Each cluster's weight, with its interval."""
    ax = axes_or_new(ax, (7, 4.5))
    table = fit.clusters
    ax.bar(table.index, table["weight"], color=[colour(c) for c in table.index])
    ax.vlines(table.index, table["weight_low"], table["weight_high"], color=INK, lw=2)
    ax.xaxis.set_major_locator(MaxNLocator(20, integer=True, min_n_ticks=1))
    ax.set(xlim=(-0.7, len(table) - 0.3), xlabel="Cluster", ylabel="Weight")
    ax.set_title("Cluster weights, with 89% intervals")
    return ax


def plot_similarity(fit: "MixtureFit", ax: Axes | None = None) -> Axes:
    """How often each pair of rows shares a cluster, with the rows ordered by cluster."""
    ax = axes_or_new(ax, (7, 5.8))
    rows = evenly_spaced(len(fit.assignments), MAX_SIMILARITY_ROWS)
    labels, similarity = fit.assignments[rows], fit.similarity(rows)
    typicality = (similarity * (labels[:, None] == labels)).sum(axis=1)
    order = np.lexsort((-typicality, labels))
    image = ax.imshow(similarity[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Probability of sharing a cluster", shrink=0.85)
    sizes = np.bincount(labels)
    named = np.flatnonzero(sizes >= len(rows) / 30)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks((np.cumsum(sizes) - (sizes + 1) / 2)[named], map(str, named))
    sampled = (
        f" ({len(rows)} of {len(fit.assignments):,})" if len(rows) < len(fit.assignments) else ""
    )
    ax.set(title="Which rows belong together?", xlabel=f"Rows, by cluster{sampled}")
    ax.spines[:].set_visible(True)
    return ax
