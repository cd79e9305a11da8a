"""Match one draw's groups to those of a reference (Papastamoulis & Iliopoulos 2010)."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def match_groups(shared: np.ndarray) -> np.ndarray:
    """Each reference cluster's group, from the rows that they share: `(groups, clusters)`.

    Under overlap, a small class has most of its rows in a large one's group, so the match is one to
    one. But a draw that joins two clusters gives both the same group.
    """
    matched = shared.argmax(axis=0)
    groups, clusters = linear_sum_assignment(shared, maximize=True)
    purity = shared / np.maximum(shared.sum(axis=1, keepdims=True), 1)
    is_purer = purity[groups, clusters] > purity[matched[clusters], clusters]
    matched[clusters[is_purer]] = groups[is_purer]
    return matched
