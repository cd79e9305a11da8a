"""In the warm-up, give a chain that is left far below the rest the place of a sound one."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from bayesforge_lite.handwritten.sampler import NutsSampler, WindowLevel
from bayesforge_lite.handwritten.tuning import CLEARLY_BETTER
from bayesforge_lite.run.diagnostics import energy_fraction
from bayesforge_lite.run.verdict import COLLAPSED_STEP, LOW_ENERGY_FRACTION, far_below


def restart_laggards(samplers: Sequence[NutsSampler], notes: list[str], clock: int) -> list[int]:
    """Judge the window that has just ended, say so in `notes`, and return the chains restarted."""
    windows = [sampler.last_window for sampler in samplers]
    density = np.array([window.log_density for window in windows])
    levels = np.median(density, axis=1)
    moving = [chain for chain, window in enumerate(windows) if window.step >= COLLAPSED_STEP]
    if not moving:
        return []
    best = max(moving, key=levels.__getitem__)
    is_low = far_below(density, best)
    if windows[best].log_likelihood is not None:
        is_low &= far_below(np.array([window.log_likelihood for window in windows]), best)
    # A low mode that is wide may hold as much of the posterior as a high one.
    masses = levels + [window.log_volume for window in windows]
    is_low &= masses < masses[best] - CLEARLY_BETTER

    sound = [chain for chain in moving if not is_low[chain]]
    in_neck = _in_a_neck(windows, sound)
    sound = [chain for chain in sound if chain not in in_neck]
    laggards = [chain for chain in range(len(samplers)) if chain not in sound]
    for chain, donor in zip(laggards, cycle(sound), strict=False):
        samplers[chain].restart_from(samplers[donor])
        reason = (
            f"it lay {levels[best] - levels[chain]:,.0f} below the best in log density"
            if is_low[chain]
            else "it was caught in the neck of a funnel"
            if chain in in_neck
            else "its step size had collapsed"
        )
        notes.append(
            f"Chain {chain} was restarted from chain {donor} at draw {clock} of the warm-up: "
            f"{reason}."
        )
    return laggards


def _in_a_neck(windows: Sequence[WindowLevel], chains: list[int]) -> list[int]:
    """The chains that owe a higher density to a collapsed scale, and fit the data worse for it.

    A climb can end there, and the way out is a slow random walk. That walk, which the energy shows,
    tells a neck from a mode of its own.
    """
    if windows[0].log_likelihood is None or windows[0].energy is None:
        return []
    density, likelihood, _, _, energy = map(np.array, zip(*windows, strict=True))
    best = max(chains, key=lambda chain: np.median(likelihood[chain]))
    is_caught = (
        (np.median(density, axis=1) > np.median(density[best]))
        & (np.quantile(likelihood, 0.9, axis=1) < likelihood[best].min())
        & (energy_fraction(energy) < LOW_ENERGY_FRACTION)
    )
    return [chain for chain in chains if is_caught[chain]]


def restart_mixtures(samplers: Sequence[NutsSampler], notes: list[str], clock: int) -> None:
    """Also start a chain from the data again if it fits clearly worse than most.

    Two clusters that ran together while the tuning was rough cost little density, but NUTS cannot
    part them. The new start is the chain's own, so a merger that the posterior favours comes back.
    """
    windows = [sampler.last_window for sampler in samplers]
    levels = np.array([np.median(np.array(window[:2]), axis=1) for window in windows])
    gaps = np.quantile(levels, 0.5, axis=0, method="higher") - levels
    moved = restart_laggards(samplers, notes, clock)
    for chain in np.setdiff1d(np.flatnonzero(gaps.min(axis=1) > CLEARLY_BETTER), moved).astype(int):
        samplers[chain].start()
        notes.append(
            f"Chain {chain} was restarted from the data at draw {clock} of the warm-up: it lay "
            f"{gaps[chain, 0]:,.0f} below most chains in log density."
        )
