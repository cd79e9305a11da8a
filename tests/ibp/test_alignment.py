import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesforge_lite.results.alignment import align_loadings, varimax_rotation

TRUTH = np.repeat(np.diag([0.9, 0.7, 0.5]), 4, axis=0)


@given(st.integers(0, 1000))
def test_order_signs_and_extra_columns_are_undone(seed):
    rng = np.random.default_rng(seed)
    draws = []
    for _ in range(8):
        draw = np.c_[TRUTH, 0.1 * rng.standard_normal((12, rng.integers(3)))]
        draws.append(rng.permutation(draw, axis=1) * rng.choice([-1, 1], draw.shape[1]))
    assert np.allclose(align_loadings(draws, 3), TRUTH)


@given(st.integers(0, 1000))
def test_rotations_are_undone(seed):
    rng = np.random.default_rng(seed)
    draws = [TRUTH @ np.linalg.qr(rng.standard_normal((3 + i % 2, 3))).Q.T for i in range(6)]
    assert np.allclose(align_loadings(draws, 3, rotate=True), TRUTH, atol=1e-3)


@pytest.mark.parametrize("rotate", [False, True])
def test_a_draw_that_lacks_factors_gets_zeros(rotate):
    aligned = align_loadings([TRUTH, TRUTH, TRUTH[:, :2], TRUTH[:, :0]], 3, rotate=rotate)
    assert np.allclose(aligned[2], TRUTH * [1, 1, 0], atol=1e-3)
    assert not aligned[3].any()
    assert align_loadings([TRUTH], 0, rotate=rotate).shape == (1, 12, 0)


def test_weak_axes_do_not_break_up_strong_factors():
    facets = np.kron(np.eye(3), [[0.3], [0.3], [-0.3], [-0.3]])
    loadings = np.c_[TRUTH, facets] + np.random.default_rng(0).normal(0, 0.03, (12, 6))
    aligned = align_loadings([loadings], 6, rotate=True)[0]
    assert np.allclose(aligned[:, :3], TRUTH, atol=0.15)


def test_matching_alone_does_not_shrink_freely_rotating_draws_away():
    rng = np.random.default_rng(0)
    dense = rng.standard_normal((40, 8))
    draws = [dense @ np.linalg.qr(rng.standard_normal((8, 8))).Q for _ in range(50)]
    assert np.square(align_loadings(draws, 8)).sum() > 0.9 * np.square(draws).sum()


@pytest.mark.parametrize("angle", [0.1, 0.4, 0.7])
def test_varimax_separates_two_equal_groups(angle):
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    mixed = np.repeat(np.eye(2), 3, axis=0) @ turn
    assert np.abs(mixed @ varimax_rotation(mixed)).min(axis=1).max() < 1e-3
