"""`m.sample`: predictive draws, from whichever engine can give them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesforge_lite.data.arguments import check_keys, model_arguments
from bayesforge_lite.handwritten import predictive
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.results.fit import Fit, pick_draws

PRIOR_SAMPLES = 1000
DEFAULT_CELLS = 20_000_000  # fewer samples by default, if all the draws would make more
MOST_CELLS = 500_000_000


def from_prior(
    model: Callable[..., Any], data: Mapping[str, Any], count: int | None, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Every site of a hand-written model, drawn from its prior."""
    check_keys(model, data, "data")
    return predictive.predict(Model(model, model_arguments(data)), {}, count or PRIOR_SAMPLES, rng)


def from_fit(
    fit: Fit, data: Any, posterior: bool, count: int | None, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Predictive draws for the fitted data, with `data` in the place of any of it."""
    if fit.source is None and not posterior:
        raise ValueError(
            "A prebuilt model scales its priors to the data, so it has no prior predictive. See "
            "what its prior implies with m.models.dpmm.prior_clusters, m.dist.crp or m.dist.ibp."
        )
    available = fit.stats["log_density"].size if fit.source else fit.log_likelihood_shape[0]
    cells = max(1, sum(values.size for values in fit.observed().values()))
    count = count or min(available if posterior else PRIOR_SAMPLES, max(1, DEFAULT_CELLS // cells))
    if count * cells > MOST_CELLS:
        raise ValueError(
            f"{count:,} samples of {cells:,} values would not fit in memory. "
            f"Use samples={MOST_CELLS // cells} or fewer."
        )
    if fit.source is None:
        return fit.replicate(count, rng, data["data"] if _names_the_data(data) else data)

    model = predictive.on_new_data(fit.source, data)
    chosen = pick_draws(available, count, rng)
    # With new data, a discrete unknown that has entries may stand for other rows: it is redrawn.
    known = {
        name: np.concatenate(list(values))[chosen]
        for name, values in fit.draws.items()
        if name in fit.source.unknowns or _is_discrete(values, is_scalar_only=data is not None)
    }
    return predictive.predict(model, known if posterior else {}, count, rng)


def _is_discrete(draws: np.ndarray, is_scalar_only: bool) -> bool:
    return draws.dtype.kind in "biu" and (draws.ndim == 2 or not is_scalar_only)


def _names_the_data(data: Any) -> bool:
    return isinstance(data, Mapping) and list(data) == ["data"]
