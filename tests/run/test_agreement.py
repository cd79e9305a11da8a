"""Whether chains hold the same partitions."""

import numpy as np

from bayesforge_lite.partitions.agreement import partitions_disagree

ROWS = np.arange(100)


def test_chains_whose_count_flickers_alike_agree():
    rng = np.random.default_rng(0)
    for _ in range(5):
        assert not partitions_disagree((rng.random((4, 200, 1)) < 0.4) * (ROWS % 2))


def test_a_chain_that_flickers_to_another_split_disagrees():
    is_split = np.random.default_rng(0).random((4, 200, 1)) < 0.6
    splits = np.array([ROWS % 2] * 3 + [ROWS // 50])
    assert partitions_disagree(is_split * splits[:, None])
