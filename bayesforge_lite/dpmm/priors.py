"""The default model's priors, and the option `base`. A textbook family's stand in its module."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesforge_lite.dpmm import tuning
from bayesforge_lite.dpmm.families import hyperparameter
from bayesforge_lite.dpmm.families.categorical import CONCENTRATION
from bayesforge_lite.dpmm.families.normal.base import COLUMN, NormalBase

_KEYS = ["mean", "kappa", "df", "scale"]


@dataclass(frozen=True, eq=False)
class FixedBase:
    """Covariance ~ InvWishart(df, scale) and centre ~ N(mean, covariance / kappa), unscaled."""

    mean: np.ndarray
    kappa: float
    df: float
    scale: np.ndarray

    def __str__(self) -> str:
        mean, scale = (_brief(array) for array in (self.mean, self.scale))
        return (
            f"covariance ~ InvWishart(df {self.df:g}, scale {scale}), "
            f"centre ~ N({mean}, covariance / {self.kappa:g})"
        )


def read_base(base: Any, width: int, is_diagonal: bool) -> FixedBase:
    """Check `base` for `width` Gaussian columns. A number or vector `scale` is a diagonal."""
    if not isinstance(base, Mapping) or set(base) != set(_KEYS):
        given = list(base) if isinstance(base, Mapping) else base
        raise ValueError(f"base must be a dict with exactly the keys {_KEYS}, not {given!r}.")
    mean = _numbers(base, "mean", [(), (1,), (width,)]) * np.ones(width)
    kappa, df = (float(_numbers(base, key, [()])) for key in ("kappa", "df"))
    scale = _numbers(base, "scale", [(), (1,), (width,), (width, width)])
    scale = scale if scale.ndim == 2 else scale * np.eye(width)

    least_df = 0 if is_diagonal else width - 1
    if kappa <= 0 or df <= least_df:
        raise ValueError(
            f"base needs kappa above 0 and df above {least_df}, not {kappa:g} and {df:g}."
        )
    if not _is_covariance(scale):
        raise ValueError(
            "base['scale'] must be symmetric and positive definite, like a covariance."
        )
    if is_diagonal and np.tril(scale, -1).any():
        raise ValueError(
            "family='diagonal' needs a diagonal base['scale']. Give one value a column."
        )
    return FixedBase(mean, kappa, df, scale)


def _numbers(base: Mapping, key: str, shapes: list[tuple[int, ...]]) -> np.ndarray:
    values = np.asarray(base[key])
    if (
        values.dtype.kind not in "iuf"
        or values.shape not in shapes
        or not np.isfinite(values).all()
    ):
        arrays = f" or an array of shape {shapes[-1]}" if shapes[-1] else ""
        raise ValueError(f"base[{key!r}] must be a finite number{arrays}, not {base[key]!r}.")
    return values.astype(float)


def _is_covariance(matrix: np.ndarray) -> bool:
    if matrix.diagonal().min() <= 0:
        return False
    sds = np.sqrt(matrix.diagonal())
    correlations = matrix / sds / sds[:, None]
    return np.allclose(correlations, correlations.T) and np.linalg.eigvalsh(correlations)[0] > 1e-14


def _brief(array: np.ndarray) -> str:
    text = np.array2string(
        array.squeeze(), threshold=9, edgeitems=1, formatter={"all": "{:g}".format}
    )
    return " ".join(text.split())


def most_kappa(n_rows: int, width: int) -> float:
    """The bound on kappa, which sets a component's price.

    More rows, and more columns, show more departures from any family for components to trace.
    """
    exponent = tuning.KAPPA_EXPONENT * np.sqrt(width)
    return float(np.clip((tuning.KAPPA_ROWS / n_rows) ** exponent, *tuning.KAPPA_LIMITS))


def student_base(n_rows: int, steps: np.ndarray) -> NormalBase:
    """The default model's base measure, as its chains begin with it.

    `steps` are the columns' usual intervals. A typical component is at least half as wide, or one
    spike on each tied value would be a mode that chains never leave.
    """
    width = len(steps)
    columns, kappa = np.zeros(width, COLUMN), most_kappa(n_rows, width)
    columns["least_variance"] = np.maximum((np.minimum(steps, 1) / 2) ** 2, tuning.LEAST_VARIANCE)
    columns["target"] = tuning.START_VARIANCE
    hyperparameters = [
        hyperparameter.log_normal(kappa, 1.0, kappa),
        hyperparameter.log_normal(**tuning.EXCESS_DF),
        hyperparameter.log_normal(**tuning.TYPICAL_EXCESS_DF),
    ]
    hyperparameters[1]["value"] = tuning.START_EXCESS_DF
    typical = tuning.START_VARIANCE * np.eye(width)
    return NormalBase(
        typical, columns, np.concatenate(hyperparameters), width + 1.0, tuning.TARGET_RATE
    )


def log_power_prior() -> np.ndarray:
    log_prior = -(((tuning.POWERS - 1) / tuning.POWER_SD) ** 2) / 2
    log_prior[tuning.POWERS == 1] += np.log(tuning.ODDS_OF_NO_POWER * np.exp(log_prior).sum())
    return log_prior


def describe_student(n_rows: int, n_numeric: int, n_categorical: int) -> dict[str, str]:
    """Entries for `Fit.priors`."""
    df = f"{n_numeric + 1} + {hyperparameter.describe(**tuning.EXCESS_DF)}"
    kappa = f"{most_kappa(n_rows, n_numeric):.2g} * Uniform(0, 1)^2"
    fewest, most = tuning.TAIL_DOFS[[0, -1]]
    numeric = {
        "a component's scale matrix V": f"InvWishart(df, df * C), with C learned and df ~ {df}",
        "a component's centre": f"N(0, V / kappa) on the latent scale, with kappa ~ {kappa}",
        "the tails": f"t, with {fewest:g} to {most:g} degrees of freedom",
        "a column's power": f"1, or else N(1, {tuning.POWER_SD:g}) from -1 to 2",
    }
    classes = f"Dirichlet(c, ..., c), with c ~ {hyperparameter.describe(**CONCENTRATION)}"
    categorical = {"a component's category probabilities": classes}
    return (numeric if n_numeric else {}) | (categorical if n_categorical else {})
