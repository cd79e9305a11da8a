"""Profiles: what each cluster is like, on the columns that tell the clusters apart."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from bayesforge_lite.plots.canvas import INK, axes_or_new

if TYPE_CHECKING:
    from bayesforge_lite.results.mixture_fit import MixtureFit

MAX_CLUSTERS = 14
MAX_TRAITS = 24
MAX_LEVELS = 5  # of one column
_ROWS, _DRAWS = 5000, 15


class Trait(NamedTuple):
    """One line of the table. A shade is a probability, or the quantile of a mean in its column."""

    name: str
    texts: list[str]
    shades: np.ndarray


def plot_profiles(fit: "MixtureFit", ax: Axes | None = None) -> Axes:
    """Each cluster's means and probabilities, the most telling columns first."""
    clusters = fit.clusters.iloc[:MAX_CLUSTERS]
    traits = [trait for j in fit.telling_columns[:MAX_TRAITS] for trait in _traits(fit, j)]
    names, texts, shades = zip(*traits[:MAX_TRAITS], strict=True)

    ax = axes_or_new(ax, (5.5 + 0.9 * len(clusters), 2.4 + 0.32 * len(names)))
    image = ax.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, cluster), shade in np.ndenumerate(shades):
        ink = "white" if shade > 0.6 else INK
        ax.text(cluster, row, texts[row][cluster], ha="center", va="center", color=ink)
    ax.set_yticks(range(len(names)), names)
    ax.set_xticks(
        clusters.index, [f"{c}\n({share:.0%})" for c, share in clusters["weight"].items()]
    )
    ax.set(title="What is each cluster like?", xlabel="Cluster (weight)")
    if len(traits) > MAX_TRAITS or len(fit.importance) > MAX_TRAITS:
        ax.set_ylabel(f"The {len(names)} most telling traits")
    ax.grid(False)
    has_means = any(name.startswith(("mean of", "rate of")) for name in names)
    ax.figure.colorbar(image, ax=ax, label="Probability" + ", or\nquantile of a mean" * has_means)
    return ax


def _traits(fit: "MixtureFit", j: int) -> Iterator[Trait]:
    clusters, name, levels = (
        fit.clusters.iloc[:MAX_CLUSTERS],
        fit.modelled.names[j],
        fit.modelled.levels[j],
    )
    some = fit.some_rows(_ROWS)
    some = some[~np.isnan(fit.rows[some, j])]
    values = fit.rows[some, j]
    kind = "rate" if f"rate_{name}" in clusters else "mean"
    if levels is not None:
        chances = clusters[[f"p_{name}={level}" for level in levels]].to_numpy()
        if f"mean_{name}" in clusters:  # ordered answers
            pooled = np.bincount(values.astype(int), minlength=len(levels)) / len(values)
            ranks = chances @ (np.cumsum(pooled) - pooled / 2)
            yield Trait(
                f"mean of {name}", [f"{mean:.2f}" for mean in clusters[f"mean_{name}"]], ranks
            )
            return
        telling = np.argsort(-np.ptp(chances, axis=0), stable=True)[:MAX_LEVELS]
        for level in [1] if len(levels) == 2 else sorted(telling):  # one of two levels tells both
            texts = [f"{chance:.2f}" for chance in chances[:, level]]
            yield Trait(f"{name} = {levels[level]}", texts, chances[:, level])
        return
    if f"{kind}_{name}" in clusters:
        means = clusters[f"{kind}_{name}"].to_numpy()
    else:  # a regression's components, for one, say nothing of it
        shares = fit.membership_of(some, _DRAWS)[:, :MAX_CLUSTERS] + 1e-300
        means = values @ shares / shares.sum(axis=0)
    if kind == "rate" and fit.by_row.exposure is not None:
        values = values / fit.by_row.exposure[some]
    texts = [_number(mean) for mean in means]
    # Interpolated, or two means on either side of a common value would look far apart.
    distinct, counts = np.unique(values, return_counts=True)
    ranks = np.interp(means, distinct, (np.cumsum(counts) - counts / 2) / len(values))
    yield Trait(f"{kind} of {name}", texts, ranks)


def _number(value: float) -> str:
    if not 999.5 <= abs(value) < 1e8:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"  # it may be a year
