"""What default fits of `m.models.ibp` find on data with known factors."""

import warnings

import numpy as np
from common import dataset, timed
from ibp_versus_sklearn import ecoli

from bayesforge_lite import FitWarning, bf


def cases(rng):
    """Each case's name, model, true number of factors, and rows."""
    normal = rng.standard_normal
    for number in range(5):
        yield f"E. coli, set {number}", "loadings", 16, ecoli(np.random.default_rng(number), 100)
    yield "Holzinger-Swineford", "loadings", 3, dataset("holzinger_swineford").loc[:, "x1":"x9"]
    yield "bfi, with missing cells", "loadings", "5+", dataset("bfi").loc[:, "A1":"O5"]
    traits = np.repeat(0.6 * normal((600, 1)) + 0.8 * normal((600, 6)), 5, axis=1)
    ratings = np.clip(np.round(3 + 0.85 * (traits + normal(traits.shape))), 1, 5)
    yield "correlated ratings", "loadings", 6, ratings
    yield (
        "the same, 30% missing",
        "loadings",
        6,
        np.where(rng.random((600, 30)) < 0.3, np.nan, ratings),
    )
    yield (
        "dense, little noise",
        "loadings",
        5,
        normal((300, 5)) @ normal((5, 15)) + 0.05 * normal((300, 15)),
    )
    yield "dense and wide", "loadings", 4, normal((40, 4)) @ normal((4, 400)) + normal((40, 400))
    scores = (rng.random((400, 8)) < 0.2) * normal((400, 8))
    yield "sparse sources", "scores", 8, scores @ normal((8, 30)) + 0.5 * normal((400, 30))
    corners = np.kron(np.eye(4).reshape(4, 2, 2), np.ones((3, 3))).reshape(4, 36)
    shapes = corners * (rng.random(36) < 0.7)
    yield (
        "four shapes",
        "binary",
        4,
        (rng.random((100, 4)) < 0.5) @ shapes + 0.5 * normal((100, 36)),
    )
    for sparsity in ("loadings", "scores", "binary"):
        yield "pure noise", sparsity, 0, normal((200, 20))


if __name__ == "__main__":
    warnings.simplefilter("ignore", FitWarning)
    fit = bf(rand_seed=False, cores=2).models.ibp.fit
    for name, sparsity, truth, rows in cases(np.random.default_rng(0)):
        options = {"sparsity": sparsity, "progress_bar": False}
        fit(rows, num_warmup=1, num_samples=1, **options)  # loads the kernels
        seconds, found = timed(fit, rows, **options)
        chance = found.n_factors_posterior.max()
        print(
            f"| {name} | {sparsity} | {rows.shape[0]} x {rows.shape[1]} | {truth} "
            f"| {found.n_factors} ({chance:.2f}) | {'yes' if found.converged else 'NO'} "
            f"| {seconds:.1f} |"
        )
