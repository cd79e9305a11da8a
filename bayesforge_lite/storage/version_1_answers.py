"""Format 1 stored no answers, so the migration computes them as that release did."""

from dataclasses import replace

import numpy as np

from bayesforge_lite.ibp.matching import match_factors
from bayesforge_lite.ibp.result import FactorFit
from bayesforge_lite.partitions.point_estimate import by_falling_size, point_partition
from bayesforge_lite.results.fit import Fit
from bayesforge_lite.results.mixture_clusters import settled_labels
from bayesforge_lite.results.mixture_fit import MixtureFit


def with_released_answers(fit: Fit) -> Fit:
    if isinstance(fit, MixtureFit):
        return replace(fit, reported=_of_mixture(fit))
    if isinstance(fit, FactorFit):
        origin = -fit.units.centre / fit.units.spread
        matching = match_factors(fit.factors, fit.n_factors, fit.rotation, origin, False)
        return replace(fit, reported={"matching": matching})
    return fit


def _of_mixture(fit: MixtureFit) -> dict:
    """A cluster had its rows' share of each component's weight, and its main one's parameters."""
    mixture = fit.mixture
    labels = by_falling_size(settled_labels(mixture, fit.rows, point_partition(mixture.labels)))
    overlaps = mixture.overlaps(labels)
    shared, main = overlaps.tocoo(), mixture.main_holders(overlaps).ravel()
    cell = mixture.draw_of[shared.row] * overlaps.shape[1] + shared.col
    shares = shared.data / overlaps.sum(axis=1)[shared.row]
    found = {"weight": np.bincount(cell, shares * np.exp(mixture.log_weights[shared.row]))}
    if mixture.components is not None:
        found |= mixture.components.parameters(main, fit.modelled)
    for name, values in mixture.site_values.items():
        for index in np.ndindex(values.shape[1:]):
            found["_".join([name, *map(str, index)])] = values[(main, *index)]
    shape = *mixture.partitions.shape[:2], -1
    return {
        "assignments": labels,
        "reference": labels,
        "cluster_counts": (fit.draws | fit.stats)["n_clusters"],
        "cluster_draws": {name: values.reshape(shape) for name, values in found.items()},
    }
