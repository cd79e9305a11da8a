"""Leave-one-out cross-validation and model comparison."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesforge_lite.results import psis
from bayesforge_lite.results.fit import LOG_LIKELIHOOD_BUDGET, Fit
from bayesforge_lite.run.verdict import warn_of

FEWEST_DRAWS = 100
MOST_NUMBERS = 100_000_000
HIGH_PARETO_K = 0.7


def loo(fit: Fit, pointwise: bool = False) -> Any:
    """PSIS-LOO (Vehtari, Gelman & Gabry 2017) over the observations of all sites."""
    found = _loo(fit, "the fit")
    if pointwise:
        return pd.DataFrame({"elpd_loo": found.pointwise, "pareto_k": found.pareto_k})
    return pd.Series(_totals(found), name="loo")


def compare(fits: Mapping[str, Any]) -> pd.DataFrame:
    """The fits from best to worst expected log predictive density, with stacking weights."""
    if len(fits) < 2:
        raise ValueError("Give at least two fits: m.diag.compare({'a': fit_a, 'b': fit_b}).")
    found = {name: _loo(fit, repr(name)) for name, fit in fits.items()}
    counts = {name: len(each.pointwise) for name, each in found.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(
            f"The fits count different numbers of observations, {counts}, so they cannot be "
            "compared. Fit the same rows, and give event=1 to a likelihood over several columns."
        )
    table = pd.DataFrame({name: _totals(each) for name, each in found.items()}).T
    table = table.sort_values("elpd_loo", ascending=False, kind="stable")
    pointwise = np.array([found[name].pointwise for name in table.index])
    gaps = pointwise[0] - pointwise
    table.insert(0, "rank", range(len(table)))
    table.insert(4, "elpd_diff", gaps.sum(axis=1))
    table.insert(5, "dse", np.sqrt(gaps.shape[1] * gaps.var(axis=1)))
    table.insert(6, "weight", psis.stacking_weights(pointwise))
    return table.drop(columns=["n_draws", "n_observations"]).astype({"n_high_pareto_k": int})


def _totals(found: psis.Loo) -> dict[str, float]:
    return {
        "elpd_loo": found.pointwise.sum(),
        "se": np.sqrt(len(found.pointwise) * found.pointwise.var()),
        "p_loo": found.p_loo,
        "n_high_pareto_k": np.sum(found.pareto_k > HIGH_PARETO_K),
        "n_draws": found.draws,
        "n_observations": len(found.pointwise),
    }


def _log_likelihood(fit: Any, name: str) -> list[np.ndarray]:
    if not isinstance(fit, Fit):
        if not hasattr(fit, "log_likelihood"):
            raise TypeError(f"{name} holds no log likelihood. Give what m.fit returned.")
        return [np.asarray(values) for values in fit.log_likelihood.data_vars.values()]
    draws, observations = fit.log_likelihood_shape
    every = max(1, min(-(-draws * observations // LOG_LIKELIHOOD_BUDGET), draws // FEWEST_DRAWS))
    if draws // every * observations > MOST_NUMBERS:
        raise ValueError(
            f"LOO would need the densities of {observations:,} observations in {draws // every} "
            f"draws, more than its limit of {MOST_NUMBERS:,} numbers. With so many rows, hold "
            "some out of the fit and compare their score_samples."
        )
    return list(fit.log_likelihood(every).values())


def _loo(fit: Any, name: str) -> psis.Loo:
    by_site = [values.reshape(*values.shape[:2], -1) for values in _log_likelihood(fit, name)]
    found = psis.loo(np.concatenate(by_site, axis=2) if len(by_site) > 1 else by_site[0])
    if high := np.sum(found.pareto_k > HIGH_PARETO_K):
        warn_of(
            [
                f"LOO is unreliable for {high} of the {len(found.pareto_k)} observations of "
                f"{name}: each sways the posterior so that its Pareto k exceeds {HIGH_PARETO_K}. "
                "m.diag.loo(pointwise=True) shows which."
            ]
        )
    return found
