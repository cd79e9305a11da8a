"""What `partitions.joining` asks of each pair of factor analysers."""

import numpy as np

from bayesforge_lite.imifa.chain import FactorChain
from bayesforge_lite.imifa.tuning import LEAST_OVERLAP
from bayesforge_lite.partitions import joining
from bayesforge_lite.partitions.skew import SkewedGroups


def join(chain: FactorChain, skewed: SkewedGroups) -> np.ndarray:
    """Each component's cluster, or `STRAY`."""
    means, noises, whitened, ranks, _ = chain.clusters
    some = joining.asked_rows(len(chain.labels))
    sizes, count = np.bincount(chain.labels), len(ranks)
    cells, labels = chain.data.cells[:, some], chain.labels[some]
    is_used = np.arange(ranks.max()) < ranks[:, None]
    whitened = whitened[:, : ranks.max()] * is_used[..., None]
    log_peaks = -(np.log(noises).sum(axis=1) + np.log1p(np.square(whitened).sum(axis=2)).sum(1)) / 2

    # Fisher's direction for each pair, by Woodbury's identity.
    first, second = np.tril_indices(count, -1)
    halves, noise = whitened * np.sqrt(noises / 2)[:, None], (noises[first] + noises[second]) / 2
    loadings, gaps = np.hstack([halves[first], halves[second]]), means[second] - means[first]
    weighted = loadings / noise[:, None]
    precision = weighted @ loadings.mT + np.eye(2 * ranks.max())
    scores = np.linalg.solve(precision, weighted @ gaps[..., None])
    directions = gaps / noise - (scores * weighted).sum(axis=1)
    squares = np.maximum(np.vecdot(directions, gaps), 1e-300)

    # Flat clouds can cross at one centre and yet share no row, so they must also overlap.
    odds = chain.densities[:, some] + np.log(sizes)[:, None]
    roots = np.exp((odds - np.logaddexp.reduce(odds)) / 2)
    roots /= np.linalg.norm(roots, axis=1, keepdims=True)
    overlaps = (roots @ roots.T)[first, second]

    pairs = np.full((3, count, count), np.inf)
    pairs[0, first, second] = pairs[0, second, first] = np.sqrt(squares)
    for pair in np.flatnonzero((overlaps > LEAST_OVERLAP) & (squares < joining.APART**2)):
        a, b = first[pair], second[pair]
        places = directions[pair] @ (cells[:, (labels == a) | (labels == b)] - means[a, :, None])
        dip, step = joining.dip_and_step(places / squares[pair])
        pairs[1:, a, b] = dip * (squares[pair] > joining.UNIMODAL), step
    pairs[1:, skewed.mates(chain.labels, count) & (pairs[0] < joining.APART)] = 0
    pairs[1:, skewed.rivals(chain.labels, count)] = np.inf
    return joining.clusters_of(sizes, log_peaks, len(cells), joining.Pairs(*pairs))
