"""The table of posterior means, intervals and diagnostics."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
import pandas as pd

from bayesforge_lite.data.wording import element_names
from bayesforge_lite.run import diagnostics

HDI_PROB = 0.89


def elements(quantities: dict[str, np.ndarray], most: int) -> tuple[dict[str, np.ndarray], str]:
    """Up to `most` `(chains, draws)` series, small sites first, and a note if some are left out."""
    series = {
        row: values[(..., *index)].astype(float)
        for name, values in quantities.items()
        for row, index in zip(
            element_names(name, values.shape[2:])[:most], np.ndindex(values.shape[2:]), strict=False
        )
    }
    sizes = {name: values[0, 0].size for name, values in quantities.items()}
    kept = sorted(series, key=lambda row: sizes.get(row.rpartition("[")[0], 1))[:most]
    total = sum(sizes.values())
    note = f" ({most} of {total}; choose with var_names=)" if total > most else ""
    return {row: values for row, values in series.items() if row in kept}, note


def flatten(draws: Mapping[str, np.ndarray]) -> tuple[list[str], np.ndarray]:
    """Names and `(chains, draws, elements)` values of equally long quantities."""
    names = [row for name, values in draws.items() for row in element_names(name, values.shape[2:])]
    columns = [np.reshape(values, (*values.shape[:2], -1)) for values in draws.values()]
    return names, np.concatenate(columns, axis=2, dtype=float)


def summary_table(
    draws: Mapping[str, np.ndarray], hdi_prob: float = HDI_PROB, round_to: int | None = 2
) -> pd.DataFrame:
    """One row for each element of each `(chains, draws, ...)` quantity."""
    if not 0 < hdi_prob < 1:
        raise ValueError(f"hdi_prob must lie between 0 and 1, such as 0.89, not {hdi_prob!r}.")
    runs = groupby(draws.items(), key=lambda item: item[1].shape[:2])
    table = pd.concat([_rows(*flatten(dict(run)), hdi_prob) for _, run in runs])
    return table if round_to is None else table.round(round_to)


def _rows(names: list[str], values: np.ndarray, hdi_prob: float) -> pd.DataFrame:
    tail = 50 * (1 - hdi_prob)
    with np.errstate(invalid="ignore"):  # a tracked quantity may be infinite
        low, high = diagnostics.hdi(values, hdi_prob)
        columns = {
            "mean": values.mean(axis=(0, 1)),
            "sd": values.std(axis=(0, 1), ddof=min(1, values[..., 0].size - 1)),
            f"hdi_{tail:g}%": low,
            f"hdi_{100 - tail:g}%": high,
            "mcse_mean": diagnostics.mcse_mean(values),
            "ess_bulk": diagnostics.ess_bulk(values).round(),
            "ess_tail": diagnostics.ess_tail(values).round(),
            "r_hat": diagnostics.rhat(values),
        }
    return pd.DataFrame(columns, index=names)
