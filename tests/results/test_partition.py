import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import adjusted_rand_score, mutual_info_score

from bayesforge_lite.partitions import point_estimate as partition
from bayesforge_lite.partitions.point_estimate import point_partition


def expected_vi(labels, draws):
    def information(first, second):
        joint = np.zeros((first.max() + 1, second.max() + 1))
        np.add.at(joint, (first, second), 1)
        return mutual_info_score(None, None, contingency=joint)

    own = information(labels, labels)
    return np.mean([own + information(d, d) - 2 * information(labels, d) for d in draws])


def all_partitions(size):
    found = [[0]]
    for _ in range(size - 1):
        found = [[*labels, new] for labels in found for new in range(max(labels) + 2)]
    return np.array(found)


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_best_of_all_partitions(seed, monkeypatch):
    monkeypatch.setattr(partition._Search, "without_passing_clusters", lambda _, labels: labels)
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=5)
    draws = np.where(rng.random((9, 5)) < 0.3, rng.integers(4, size=(9, 5)), truth)
    best = min(expected_vi(labels, draws) for labels in all_partitions(5))
    assert expected_vi(point_partition(draws), draws) == pytest.approx(best)


def test_the_estimate_is_better_than_any_draw():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [150, 100, 50])
    draws = np.where(rng.random((200, 300)) < 0.15, rng.integers(6, size=(200, 300)), truth)
    assert max(adjusted_rand_score(truth, draw) for draw in draws) < 0.95
    np.testing.assert_array_equal(point_partition(draws), truth)


@given(arrays(np.int8, (4, 9), elements=st.integers(0, 3)), st.permutations(range(4)))
def test_labels_run_by_falling_size_and_ignore_how_draws_are_numbered(draws, renumbering):
    labels = point_partition(draws)
    assert np.all(np.diff(np.bincount(labels)) <= 0)
    renumbered = point_partition(np.array(renumbering)[draws])
    assert expected_vi(renumbered, draws) == pytest.approx(expected_vi(labels, draws), abs=0.05)
    assert expected_vi(labels, draws) <= min(expected_vi(d, draws) for d in draws) + 1e-9


def test_chains_that_disagree_leave_no_more_clusters_than_any_draw_has():
    groups = np.repeat(np.arange(4), 30)
    rivals = [[0, 0, 1, 2], [0, 1, 1, 2], [0, 1, 2, 2], [0, 1, 2, 0]]
    labels = point_partition(np.array(rivals)[:, groups])
    assert labels.max() + 1 == 3
    assert len(set(zip(groups, labels, strict=True))) == 4
