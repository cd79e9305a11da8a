"""Simulated classes that overlap, with their true values."""

import numpy as np

YES = np.array([[0.714, 0.33, 0.354, 0.132], [0.993, 0.94, 0.927, 0.769]])


def answers(seed):
    """Two classes; the smaller holds 0.28."""
    r = np.random.default_rng(seed)
    classes = (r.random(1000) < 0.28).astype(int)
    return (r.random((1000, 4)) < YES[classes]).astype(int)


def three_classes(seed):
    r, yes = np.random.default_rng(seed), np.array([[0.8] * 6, [0.2] * 6, [0.8] * 3 + [0.2] * 3])
    return (r.random((600, 6)) < yes[r.choice(3, 600, p=[0.5, 0.3, 0.2])]).astype(int)


def bells(seed):
    """Two round Gaussians, 3 standard deviations apart; the smaller holds 0.3."""
    r = np.random.default_rng(seed)
    return r.normal(size=(500, 2)) + np.outer(r.random(500) < 0.3, [3, 0])


# For the smaller class: the data, their family, and the true values of some quantities.
CASES = {
    "classes": (
        answers,
        "categorical",
        {"weight": 0.28} | {f"p_x{j}=1": YES[1, j] for j in (1, 2, 3)},
    ),
    "bells": (bells, "gaussian", {"weight": 0.3, "mean_x0": 3, "sd_x0": 1, "mean_x1": 0}),
}


def covered(fit, truth):
    """Whether each of the smaller class's 89% intervals holds its true value."""
    small = fit.clusters.loc[fit.clusters["weight"].nlargest(2).idxmin()]
    return {
        name: small[f"{name}_low"] <= true <= small[f"{name}_high"] for name, true in truth.items()
    }
