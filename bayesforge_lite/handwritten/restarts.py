"""In the warm-up, give a chain that is left far below the rest the place of a sound one."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from bayesforge_lite.handwritten.sampler import NutsSampler
from bayesforge_lite.handwritten.tuning import CLEARLY_BETTER
from bayesforge_lite.run.verdict import COLLAPSED_STEP, far_below


def restart_laggards(samplers: Sequence[NutsSampler], notes: list[str], clock: int) -> None:
    """Judge the window that has just ended, and say in `notes` what was done."""
    windows = [sampler.last_window for sampler in samplers]
    density = np.array([window.log_density for window in windows])
    levels = np.median(density, axis=1)
    moving = [chain for chain, window in enumerate(windows) if window.step >= COLLAPSED_STEP]
    if not moving:
        return
    best = max(moving, key=levels.__getitem__)
    is_low = far_below(density, best)
    if windows[best].log_likelihood is not None:
        is_low &= far_below(np.array([window.log_likelihood for window in windows]), best)
    # A low mode that is wide may hold as much of the posterior as a high one.
    masses = levels + [window.log_volume for window in windows]
    is_low &= masses < masses[best] - CLEARLY_BETTER

    sound = [chain for chain in moving if not is_low[chain]]
    laggards = [chain for chain in range(len(samplers)) if chain not in sound]
    for chain, donor in zip(laggards, cycle(sound), strict=False):
        samplers[chain].restart_from(samplers[donor])
        reason = (
            f"it lay {levels[best] - levels[chain]:,.0f} below the best in log density"
            if is_low[chain]
            else "its step size had collapsed"
        )
        notes.append(
            f"Chain {chain} was restarted from chain {donor} at draw {clock} of the warm-up: "
            f"{reason}."
        )
