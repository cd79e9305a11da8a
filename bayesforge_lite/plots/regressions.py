"""A mixture of regressions: the rows by cluster, with each cluster's line."""

from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayesforge_lite.partitions.point_estimate import evenly_spaced
from bayesforge_lite.plots.canvas import MUTED, colour, legend_beside
from bayesforge_lite.plots.clusters import MAX_LEGEND_CLUSTERS, Points, scatter_clusters
from bayesforge_lite.results.regression_components import RegressionComponents

if TYPE_CHECKING:
    from bayesforge_lite.results.mixture_fit import MixtureFit

_FEWEST_ROWS = 3
_DEGREE = 5
_DRAWS = 100


class Lines(NamedTuple):
    """`means` is `(draws, clusters, rows)`. `predictor` is one that fixes them all, if any does."""

    means: np.ndarray
    predictor: tuple[str, np.ndarray] | None


def lines_of(fit: "MixtureFit", points: Points) -> Lines | None:
    """Nothing, unless the fit is a regression whose means can be had."""
    draws = evenly_spaced(len(fit.matched_components), _DRAWS)
    matched = fit.matched_components[draws, :MAX_LEGEND_CLUSTERS]
    if fit.has_response and len(points.names) > 1:
        components = cast(RegressionComponents, fit.mixture.components)
        means = components.moments(matched.ravel(), points.rows)[0].reshape(*matched.shape, -1)
        is_curve = _follow_from_first(fit.rows[fit.some_rows(5000), :-1])
        return Lines(means, (points.names[0], points.rows[:, 0]) if is_curve else None)
    if fit.mixture.row_means is None or fit.source is None:
        return None
    means = fit.mixture.row_means
    draws = evenly_spaced(len(fit.matched_components), len(means))
    own = fit.matched_components[draws, :MAX_LEGEND_CLUSTERS] - fit.mixture.starts[draws, None]
    means = np.take_along_axis(means, own[..., None], axis=1)
    for name, values in fit.source.arguments.items():
        if np.shape(values)[:1] == (len(fit.rows),) and np.asarray(values).dtype.kind in "iuf":
            column = np.asarray(values, float).reshape(len(fit.rows), -1)[
                fit.some_rows(means.shape[2]), 0
            ]
            if _follow_from_first(np.c_[column, means.mean(axis=0).T]):
                return Lines(means, (name, column))
    return Lines(means, None)


def draw_regressions(lines: Lines, points: Points, ax: Axes) -> None:
    """Against a predictor if the others follow from it, as powers do; else against the fits."""
    response, count = points.rows[:, -1], lines.means.shape[1]
    if lines.predictor is not None:
        name, places = lines.predictor
        entries = scatter_clusters(points, np.c_[places, response], ax)
        for cluster in np.flatnonzero(np.bincount(points.labels)[:count] >= _FEWEST_ROWS).tolist():
            own = np.flatnonzero(points.labels == cluster)
            own = own[np.argsort(places[own])]
            means = lines.means[:, cluster, own]
            band = np.quantile(means, [0.055, 0.945], axis=0)
            ax.fill_between(places[own], *band, fc=colour(cluster), alpha=0.25, zorder=1)
            ax.plot(places[own], means.mean(axis=0), c=colour(cluster), zorder=3)
        entries.append(Patch(fc=MUTED, alpha=0.25, label="89% band"))
        entries += _join_groups(points, np.c_[places, response], ax)
        ax.set_xlabel(name)
    else:
        fitted = lines.means.mean(axis=0)[
            points.labels.clip(max=count - 1), np.arange(len(response))
        ]
        fitted[points.labels >= count] = np.nan
        entries = scatter_clusters(points, np.c_[fitted, response], ax)
        ends = [np.nanmin(fitted), np.nanmax(fitted)]
        entries += ax.plot(ends, ends, c=MUTED, zorder=1, label="perfect fit")
        ax.set_xlabel(f"{points.names[-1]} as fitted by the row's cluster")
    ax.set_ylabel(points.names[-1])
    legend_beside(ax, handles=entries)


def _join_groups(points: Points, places: np.ndarray, ax: Axes) -> list[Line2D]:
    """A thin line through each group's rows, since it is groups that belong to clusters."""
    if points.groups is None:
        return []
    order = np.lexsort((places[:, 0], points.groups))
    groups = np.split(order, np.flatnonzero(np.diff(points.groups[order])) + 1)
    colours = [colour(points.labels[rows[0]]) for rows in groups]
    paths = [places[rows] for rows in groups]
    ax.add_collection(LineCollection(paths, colors=colours, lw=0.6, alpha=0.45, zorder=0))
    return [Line2D([], [], c=MUTED, lw=0.6, label="one group")]


def _follow_from_first(predictors: np.ndarray) -> bool:
    """Whether a polynomial in the first predictor all but fixes each of the others."""
    complete = predictors[~np.isnan(predictors).any(axis=1)]
    if predictors.shape[1] == 1 or len(complete) <= 2 * _DEGREE:
        return predictors.shape[1] == 1
    standard = (complete - complete.mean(axis=0)) / np.maximum(
        complete.std(axis=0), 1e-9 * np.abs(complete).max(axis=0) + 1e-300
    )
    powers = np.vander(standard[:, 0], _DEGREE + 1)
    residuals = standard - powers @ np.linalg.lstsq(powers, standard)[0]
    return residuals.std(axis=0).max() < 0.03
