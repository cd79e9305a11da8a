"""Reasons not to trust a fit, in plain words and with what to try."""

import inspect
import warnings
from collections.abc import Mapping

import numpy as np

from bayesforge_lite.results.summary import element_names
from bayesforge_lite.run import diagnostics


class FitWarning(UserWarning):
    """A fit finished, but its answer should not be trusted as it stands."""


def warn_of(found: list[str]) -> None:
    """One warning for all of a fit's problems, attributed to the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("bayesforge_lite."):
        frame, level = frame.f_back, level + 1
    if found:
        warnings.warn(" ".join(found), FitWarning, stacklevel=level)


def poor_mixing(draws: Mapping[str, np.ndarray], sweeps: int) -> list[str]:
    """The worst R-hat and effective sample size, if either misses its threshold."""
    remedy = f"Run longer, such as num_warmup={2 * max(sweeps, 500)}, "
    remedy += f"num_samples={4 * max(sweeps, 500)}."
    if min(values.shape[1] for values in draws.values()) < diagnostics.MIN_DRAWS:
        return [f"There are too few draws to judge convergence. {remedy}"]
    names = [row for name, values in draws.items() for row in element_names(name, values.shape[2:])]
    rhat = np.concatenate([diagnostics.rhat(values).ravel() for values in draws.values()])
    ess = np.concatenate([diagnostics.ess_bulk(values).ravel() for values in draws.values()])
    failures = []
    if not rhat.max() <= diagnostics.MAX_RHAT:
        value = f"{rhat.max():.2f}" if rhat.max() < 100 else "over 100"
        failures.append(
            f"R-hat of {names[rhat.argmax()]} is {value} "
            f"(it should be at most {diagnostics.MAX_RHAT})"
        )
    if not ess.min() >= diagnostics.MIN_ESS:
        failures.append(
            f"the effective sample size (ESS) of {names[ess.argmin()]} is "
            f"{np.floor(ess.min()):.0f} (it should be at least {diagnostics.MIN_ESS})"
        )
    if not failures:
        return []
    return [f"The chains have not converged: {', and '.join(failures)}. {remedy}"]


def divergences(diverging: np.ndarray) -> list[str]:
    """NUTS trajectories that broke down."""
    if not diverging.any():
        return []
    return [
        f"{diverging.sum()} of {diverging.size} draws ended in a divergence, so the sampler may "
        "have missed part of the posterior. Try target_accept_prob=0.99, tighter priors, or a "
        "non-centred form of any hierarchical effects."
    ]


def chains_disagree(counts: np.ndarray) -> bool:
    """Whether the middle 80% of some chain's counts lies wholly above that of another."""
    low, high = np.quantile(counts, [0.1, 0.9], axis=1, method="nearest")
    return bool(low.max() > high.min())


def disagreement(counts: np.ndarray, things: str) -> list[str]:
    """Chains that settled on different numbers of clusters or factors."""
    if not chains_disagree(counts):
        return []
    typical = ", ".join(f"{count:.0f}" for count in np.median(counts, axis=1))
    return [
        f"The chains disagree on the number of {things}: they hold about {typical}. "
        "Try a larger num_warmup, and compare the answers from several seeds."
    ]
