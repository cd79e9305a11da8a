"""The default priors of the buffet models."""

import numpy as np

from bayesforge_lite.ibp.state import BINARY, LOADINGS, SCORES, Prior
from bayesforge_lite.ibp.tuning import (
    LEAST_NOISE,
    ROWS_A_SLAB_SCALE,
    ROWS_FOR_UNIT_SLAB,
    SLAB_SCALE,
    SPARE_DISHES,
)

SPARSITIES = {"loadings": LOADINGS, "scores": SCORES, "binary": BINARY}


def default_prior(
    sparsity: str, shape: tuple[int, ...], alpha_shape: float, alpha_rate: float
) -> Prior:
    """The prior for standardised data of that shape."""
    unbiased = SLAB_SCALE * (1 + shape[0] / ROWS_A_SLAB_SCALE)
    reach = float(np.clip(ROWS_FOR_UNIT_SLAB / shape[0], 0.1, min(unbiased, 1)))
    loading_shape, loading_scale = (1.0, reach) if sparsity == "loadings" else (4.0, 8.0)
    return Prior(
        sparsity=SPARSITIES[sparsity],
        alpha_shape=alpha_shape,
        alpha_rate=alpha_rate,
        loading_shape=loading_shape,
        loading_scale=loading_scale,
        noise_shape=1.0,
        scale_shape=1.0,
        scale_rate=1.0,
        noise_floor=LEAST_NOISE * shape[0] / 2,
        mean_variance=1e10,
        max_dishes=2 * min(shape) + SPARE_DISHES,
    )


def describe(prior: Prior) -> dict[str, str]:
    """Entries for `Fit.priors`."""
    variance = f"v ~ InvGamma({prior.loading_shape:g}, {prior.loading_scale:.2g})"
    return {
        "standardised loadings": (
            f"0 or Normal(0, v), with each factor's {variance}"
            if prior.sparsity == LOADINGS
            else f"Normal(0, v x noise), {variance}"
        ),
        "standardised noise": (
            f"InvGamma({prior.noise_shape:g}, b), "
            f"b ~ Gamma({prior.scale_shape:g}, {prior.scale_rate:g})"
        ),
    }
