"""Each level of the tree is a partition that a person could use."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import homogeneity_score

from bayesforge_lite.clusters.tree import CLUSTER_HEIGHT, Tree, grow_linkage
from bayesforge_lite.data.table import read_table


def tree_of(cells, pieces, clusters, categorical=()):
    table, rows = read_table(cells, categorical), np.arange(len(pieces))
    return Tree(pieces, clusters, grow_linkage(pieces, clusters, table, rows))


def test_a_far_speck_is_taken_in_before_two_large_groups_join():
    pieces = np.repeat([0, 1, 2], [500, 500, 6])
    cells = np.random.default_rng(0).normal(np.array([[0, 0], [5, 0], [5, 20]])[pieces])
    assert ari(pieces > 0, tree_of(cells, pieces, np.arange(3)).cut(2)) == 1


def test_categories_count_by_their_levels_and_not_by_their_numbers():
    pieces = np.arange(300) % 3
    codes = np.where(pieces == 1, 1, np.random.default_rng(0).choice([0, 2], 300))
    assert ari(pieces == 1, tree_of(codes[:, None], pieces, np.arange(3), [0]).cut(2)) == 1


@given(st.integers(0, 999), st.integers(2, 9), st.integers(1, 40))
def test_levels_are_nested_and_one_of_them_is_the_clusters(seed, count, width):
    rng, pieces = np.random.default_rng(seed), np.arange(90) % count
    clusters = np.unique(rng.integers(3, size=count), return_inverse=True)[1]
    cells = rng.normal(rng.normal(0, 3, (count, width))[pieces])
    tree = tree_of(np.where(rng.random(cells.shape) < 0.1, np.nan, cells), pieces, clusters)
    assert hierarchy.is_valid_linkage(tree.linkage)
    assert hierarchy.is_monotonic(tree.linkage)
    assert np.sum(tree.linkage[:, 2] > CLUSTER_HEIGHT) == clusters.max()
    assert ari(clusters[pieces], tree.cut(clusters.max() + 1)) == 1
    for level in range(1, count):
        assert len(set(tree.cut(level))) == level
        assert homogeneity_score(tree.cut(level), tree.cut(level + 1)) > 1 - 1e-9
