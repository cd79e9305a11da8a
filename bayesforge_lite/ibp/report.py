"""A factor model's tables and notes, as a paper prints them."""

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesforge_lite.data.wording import counted, listed
from bayesforge_lite.run import diagnostics
from bayesforge_lite.run.verdict import MAX_RHAT

if TYPE_CHECKING:
    from bayesforge_lite.ibp.result import FactorFit

MOST_VARIABLES, MOST_FACTORS = 60, 8  # of a printed table of loadings


def loading_table(fit: "FactorFit", cut: float) -> pd.DataFrame:
    kept = fit.units.selection.kept
    loadings = fit.standardised_loadings.iloc[kept]
    sizes = np.c_[np.abs(loadings.to_numpy()), np.full(len(kept), cut)]
    order = np.lexsort((-sizes[:, :-1].max(axis=1, initial=0), sizes.argmax(axis=1)))
    table = loadings.map("{:.2f}".format).where(loadings.abs() >= cut, "")
    table = table.add_prefix("factor ").rename_axis(columns=None)
    shares = [f"{share:.2f}" for share in np.asarray(fit.communality)[kept]]
    return table.assign(communality=shares).iloc[order]


def printed_table(fit: "FactorFit") -> pd.DataFrame:
    """The loadings if they fit a page. Else one row a factor, with the variables that mark it."""
    names = dict(zip(fit.data.columns, fit.data.names, strict=True))
    loadings = fit.standardised_loadings.iloc[fit.units.selection.kept].rename(names)
    if (
        fit.sparsity == "loadings"
        and len(loadings) <= MOST_VARIABLES
        and 0 < fit.n_factors <= MOST_FACTORS
    ):
        return fit.table().rename(names)
    table = fit.variance_share.to_frame()
    if fit.sparsity != "loadings":
        table["row_share"] = fit.row_shares
    table["largest_loadings"] = [
        ", ".join(
            f"{column.index[j]} {column.iloc[j]:.2f}"
            for j in np.argsort(-column.abs().to_numpy())[:5]
            if abs(column.iloc[j]) >= column.abs().max() / 3
        )
        for _, column in loadings.items()
    ]
    return table


def notes(fit: "FactorFit") -> list[str]:
    found = []
    if fit.n_factors and fit.sparsity == "loadings":
        shares = listed([f"{share:.0%}" for share in fit.variance_share])
        found.append(f"Shares of the variance: {shares}.")
    if fit.is_rotated:
        method = "oblimin" if fit.is_oblique else "varimax"
        found.append(f"Loadings are rotated by {method}; rotation='none' turns that off.")
    if fit.is_oblique:
        correlation = fit.factor_correlation.to_numpy()
        pairs = sorted(
            combinations(range(fit.n_factors), 2), key=lambda pair: -abs(correlation[pair])
        )
        largest = listed([f"{i} with {j} {correlation[i, j]:.2f}" for i, j in pairs])
        found.append(f"Factors correlate: {largest}.")
    if fit.n_minor_factors:
        found.append(f"The density also holds {counted(fit.n_minor_factors, 'minor factor')}.")
    if fit.n_factors > (supported := fit.n_factors_posterior.idxmax()):
        found.append(
            f"The data support {counted(supported, 'factor')}; the rest are weak or empty."
        )
    if fit.converged and diagnostics.rhat(fit.stats["log_density"]) > MAX_RHAT:
        found.append(
            "The chains favour different patterns of zeros that explain the data alike, "
            "so read small loadings and `inclusion` as rough."
        )
    return found
