"""`m.diag`: diagnostics, checks and comparisons."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesforge_lite.plots import canvas, checks, draws
from bayesforge_lite.plots.checks import Names
from bayesforge_lite.results import comparison
from bayesforge_lite.results.fit import Fit
from bayesforge_lite.results.summary import HDI_PROB

if TYPE_CHECKING:
    from bayesforge_lite.workbench import bf

Drawn = tuple[canvas.Figure, Any]


class Diagnostics:
    """Each method looks at the last fit, and gives the same result under any version of ArviZ.

    For a mixture, the default quantities are those that label switching cannot touch. Figures
    return `(fig, axes)`, and take `show=False`.
    """

    def __init__(self, workbench: "bf") -> None:
        self._workbench = workbench

    def rhat(self, var_names: Names = None) -> pd.DataFrame:
        """Rank-normalised split R-hat, in the column `r_hat`. It should be at most 1.05."""
        return self._workbench.summary(var_names, round_to=None)[["r_hat"]]

    def ess(self, var_names: Names = None) -> pd.DataFrame:
        """Effective sample sizes, in the columns `ess_bulk` and `ess_tail`."""
        return self._workbench.summary(var_names, round_to=None)[["ess_bulk", "ess_tail"]]

    def loo(self, pointwise: bool = False) -> Any:
        """Leave-one-out cross-validation, by Pareto-smoothed importance sampling.

        Past 20 million draws times observations it uses thinned draws.

        Returns:
            A Series of `elpd_loo` (higher is better), its `se`, the effective number of parameters
            `p_loo`, `n_high_pareto_k`, `n_draws` and `n_observations`. With `pointwise`, a
            DataFrame of each observation's `elpd_loo` and `pareto_k`.
        """
        return comparison.loo(self._workbench.result, pointwise)

    def compare(self, fits: Mapping[str, Any]) -> pd.DataFrame:
        """Rank fits of the same observations by LOO.

        Args:
            fits: Names, each with what `m.fit` returned, its `trace`, or a `bf` object.

        Returns:
            One row a fit, best first: `rank`, `elpd_loo`, `se`, `p_loo`, the shortfall from the
            best `elpd_diff` with its standard error `dse`, the stacking `weight`, and
            `n_high_pareto_k`.
        """
        if not hasattr(fits, "items"):
            raise TypeError("Name the fits: m.diag.compare({'a': fit_a, 'b': fit_b}).")
        return comparison.compare(
            {str(name): getattr(fit, "result", fit) for name, fit in fits.items()}
        )

    def plot_trace(self, var_names: Names = None, **options: Any) -> Drawn:
        """Each chain's path."""
        return canvas.present(draws.plot_trace, self._fit, var_names=var_names, **options)

    def posterior(
        self, var_names: Names = None, hdi_prob: float = HDI_PROB, **options: Any
    ) -> Drawn:
        """Each quantity's posterior density, with its mean and interval."""
        return canvas.present(checks.plot_densities, self._fit, var_names, hdi_prob, **options)

    def forest(self, var_names: Names = None, **options: Any) -> Drawn:
        """Means and intervals, one line a quantity."""
        return canvas.present(draws.plot_posterior, self._fit, var_names=var_names, **options)

    def pair(self, var_names: Names = None, **options: Any) -> Drawn:
        """Scatter plots of each pair of quantities, with divergences marked."""
        return canvas.present(checks.plot_pairs, self._fit, var_names, **options)

    def rank(self, var_names: Names = None, **options: Any) -> Drawn:
        """Each chain's histogram of ranks, which is flat if the chains agree."""
        return canvas.present(checks.plot_ranks, self._fit, var_names, **options)

    def ppc_density(self, samples: int = 50, seed: int | None = None, **options: Any) -> Drawn:
        """The density of the observations over those of `samples` simulated data sets."""
        fit, simulated = self._fit, self._workbench.sample(samples=samples, seed=seed)
        columns = {}
        for site, observed in fit.observed().items():
            rows = len(np.atleast_1d(observed))
            by_column = observed.reshape(rows, -1).T, simulated[site].reshape(samples, rows, -1).T
            for name, seen, replicates in zip(fit.column_names(site), *by_column, strict=True):
                if (is_known := ~np.isnan(seen)).any():
                    columns[name] = (seen[is_known], replicates[is_known].T)
        if not columns:
            raise ValueError("The model observes nothing to check. Give a likelihood obs=.")
        return canvas.present(checks.plot_predictive_check, columns, **options)

    @property
    def _fit(self) -> Fit:
        return self._workbench.result
