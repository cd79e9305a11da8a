"""Give a loaded fit of a hand-written model its code again."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayesforge_lite.data.arguments import check_keys
from bayesforge_lite.handwritten.density import trace_target
from bayesforge_lite.handwritten.fitting import model_code
from bayesforge_lite.handwritten.mixtures.components import FlatDistribution, NumPyroComponents
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.results.fit import Fit
from bayesforge_lite.results.mixture_fit import MixtureFit

CHECKED_DRAWS = 8


def reattach(fit: Fit, function: Callable[..., Any]) -> Fit:
    """The fit with `function` as its model, once that reproduces the saved log densities."""
    if fit.source is None:
        raise ValueError(f"This is a fit of a prebuilt model ({fit.model}). Leave model= out.")
    check_keys(function, fit.source.arguments, "the saved fit")
    target = trace_target(Model(function, fit.source.arguments))
    positions = fit.source.positions
    tolerance = np.finfo(positions.dtype).eps ** 0.5
    if target.layout.size != positions.shape[2] or not np.allclose(
        target.compiled(target.outputs.log_density)(positions[0, :CHECKED_DRAWS]),
        fit.stats["log_density"][0, :CHECKED_DRAWS],
        rtol=tolerance,
        atol=tolerance,
    ):
        raise ValueError(
            f"This is not the model that was fitted ({fit.model}): it gives the saved draws "
            "another density. Pass the function as it was, closing over the same values."
        )
    fit = replace(fit, source=replace(fit.source, code=model_code(target)))

    family = target.outputs.mixture and target.outputs.mixture.components
    if not (isinstance(fit, MixtureFit) and isinstance(family, FlatDistribution)):
        return fit
    stride = positions.shape[1] // fit.partitions.shape[1]
    stored = np.concatenate(list(positions[:, stride - 1 :: stride]))
    draws = target.compiled(family)(stored)
    components = NumPyroComponents(
        draws, int(fit.mixture.lengths[0]), positions.dtype == np.float64
    )
    return replace(fit, mixture=replace(fit.mixture, components=components, site_values={}))
