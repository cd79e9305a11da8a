"""A mixture of regressions: the rows by cluster, with each cluster's line."""

from typing import TYPE_CHECKING, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from bayesforge_lite.partitions.point_estimate import evenly_spaced
from bayesforge_lite.plots.canvas import MUTED, colour, legend_beside
from bayesforge_lite.plots.clusters import MAX_LEGEND_CLUSTERS, Points, scatter_clusters
from bayesforge_lite.results.regression_components import RegressionComponents

if TYPE_CHECKING:
    from bayesforge_lite.results.mixture_fit import MixtureFit

_FEWEST_ROWS = 3
_DEGREE = 5


def draw_regressions(fit: "MixtureFit", points: Points, ax: Axes) -> None:
    """Against the first predictor if the others follow from it, as powers do; else the fits."""
    components = cast(RegressionComponents, fit.mixture.components)
    matched = fit.matched_components[evenly_spaced(len(fit.matched_components), 200)]
    clusters = np.flatnonzero(np.bincount(points.labels)[:MAX_LEGEND_CLUSTERS] >= _FEWEST_ROWS)
    first, response = points.rows[:, 0], points.rows[:, -1]

    if _follow_from_first(fit.modelled.values[evenly_spaced(len(fit.labels), 5000), :-1]):
        entries = scatter_clusters(points, np.c_[first, response], ax)
        for cluster in clusters.tolist():
            rows = points.rows[points.labels == cluster]
            rows = rows[np.argsort(rows[:, 0])]
            lines = components.moments(matched[:, cluster], rows)[0]
            band = np.quantile(lines, [0.055, 0.945], axis=0)
            ax.fill_between(rows[:, 0], *band, fc=colour(cluster), alpha=0.25, zorder=1)
            ax.plot(rows[:, 0], lines.mean(axis=0), c=colour(cluster), zorder=3)
        entries.append(Patch(fc=MUTED, alpha=0.25, label="89% band"))
        ax.set_xlabel(points.names[0])
    else:
        fitted = np.empty(len(response))
        for cluster in np.unique(points.labels):
            members = points.labels == cluster
            means = components.moments(matched[:, cluster], points.rows[members])[0]
            fitted[members] = means.mean(axis=0)
        entries = scatter_clusters(points, np.c_[fitted, response], ax)
        ends = [fitted.min(), fitted.max()]
        entries += ax.plot(ends, ends, c=MUTED, zorder=1, label="perfect fit")
        ax.set_xlabel(f"{points.names[-1]} as fitted by the row's cluster")
    ax.set_ylabel(points.names[-1])
    legend_beside(ax, handles=entries)


def _follow_from_first(predictors: np.ndarray) -> bool:
    """Whether a polynomial in the first predictor all but fixes each of the others."""
    complete = predictors[~np.isnan(predictors).any(axis=1)]
    if predictors.shape[1] == 1 or len(complete) <= 2 * _DEGREE:
        return predictors.shape[1] == 1
    standard = (complete - complete.mean(axis=0)) / np.maximum(complete.std(axis=0), 1e-300)
    powers = np.vander(standard[:, 0], _DEGREE + 1)
    residuals = standard - powers @ np.linalg.lstsq(powers, standard)[0]
    return residuals.std(axis=0).max() < 0.03
