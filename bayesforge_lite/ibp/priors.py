"""The default priors of the buffet models, and their chains at the start."""

import numpy as np
from numpy.random import Generator

from bayesforge_lite.ibp.moves import observations
from bayesforge_lite.ibp.sampler import Chain, ObservationChain, VariableChain, compress
from bayesforge_lite.ibp.state import BINARY, LOADINGS, SCORES, Prior

KINDS = {"loadings": LOADINGS, "scores": SCORES, "binary": BINARY}

# The least noise variance, on standardised columns, at which the filter keeps its precision.
LEAST_NOISE = 1e-6
# A covariance of rank r needs r columns; this leaves far more room than any data can use.
SPARE_DISHES = 64
ROWS_FOR_UNIT_SLAB = 300


def default_prior(
    sparsity: str, shape: tuple[int, ...], alpha_shape: float, alpha_rate: float
) -> Prior:
    """The prior for standardised data of that shape."""
    # Both keep the variance from 0, where useless factors would cost nothing.
    # More rows resolve smaller loadings, so there the prior reaches lower.
    reach = float(np.clip(ROWS_FOR_UNIT_SLAB / shape[0], 0.1, 1))
    loading_shape, loading_scale = (1.0, reach) if sparsity == "loadings" else (4.0, 8.0)
    return Prior(
        kind=KINDS[sparsity],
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
            if prior.kind == LOADINGS
            else f"Normal(0, v x noise), {variance}"
        ),
        "standardised noise": (
            f"InvGamma({prior.noise_shape:g}, b), "
            f"b ~ Gamma({prior.scale_shape:g}, {prior.scale_rate:g})"
        ),
    }


def start_chains(
    values: np.ndarray,
    rounding: np.ndarray,
    prior: Prior,
    alpha: float,
    factors: int | None,
    generators: list[Generator],
) -> list[Chain]:
    """One chain a generator, for standardised `(N, D)` values with NaN where missing."""
    if prior.kind == LOADINGS:
        compressed = compress(values)
        return [VariableChain(compressed, prior, alpha, factors, rng) for rng in generators]
    rows = observations.Rows(np.nan_to_num(values), np.isnan(values), rounding)
    return [ObservationChain(rows, prior, alpha, factors, rng) for rng in generators]
