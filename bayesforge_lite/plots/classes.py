"""Latent classes: what each cluster is like, column by column."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from bayesforge_lite.plots.canvas import INK, axes_or_new

if TYPE_CHECKING:
    from bayesforge_lite.results.mixture_fit import MixtureFit

MAX_CLUSTERS = 14
MAX_TRAITS = 36


def draw_profiles(fit: "MixtureFit", ax: Axes | None) -> Axes:
    """A table of each cluster's probability of each category, and its mean of each other column."""
    clusters = fit.clusters.iloc[:MAX_CLUSTERS]
    traits = []  # (name, values, shades)
    for j, (name, levels) in enumerate(zip(fit.modelled.names, fit.modelled.levels, strict=True)):
        if levels is None:
            means = clusters[f"mean_{name}" if f"mean_{name}" in clusters else f"rate_{name}"]
            ranks = [np.mean(fit.modelled.values[:, j] <= mean) for mean in means]
            traits.append((f"mean of {name}", [f"{mean:.4g}" for mean in means], ranks))
        for level in (levels or ())[len(levels or ()) == 2 :]:  # one of two levels tells both
            chances = clusters[f"p_{name}={level}"].tolist()
            traits.append((f"{name} = {level}", [f"{chance:.2f}" for chance in chances], chances))
    telling = np.argsort([-np.ptp(shades) for *_, shades in traits], stable=True)[:MAX_TRAITS]
    names, texts, shades = zip(*(traits[i] for i in sorted(telling)), strict=True)

    ax = axes_or_new(ax, (4.5 + 0.9 * len(clusters), 2.2 + 0.32 * len(names)))
    image = ax.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, cluster), shade in np.ndenumerate(shades):
        ink = "white" if shade > 0.6 else INK
        ax.text(cluster, row, texts[row][cluster], ha="center", va="center", color=ink)
    ax.set_yticks(range(len(names)), names)
    ax.set_xticks(clusters.index, [f"{c}\n({size:,})" for c, size in clusters["size"].items()])
    ax.set_xlabel("Cluster (rows)")
    if len(names) < len(traits):
        ax.set_ylabel(f"The {len(names)} of {len(traits)} traits that differ most")
    ax.grid(False)
    has_means = None in fit.modelled.levels
    ax.figure.colorbar(image, ax=ax, label="Probability" + ", or quantile of a mean" * has_means)
    return ax
