"""`m.dist.ibp`, its stick-breaking form, and the pictures of both processes."""

from itertools import combinations_with_replacement, product

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayesforge_lite.dist.ibp import IBP
from bayesforge_lite.plots.processes import plot_crp_assignments
from tests.monte_carlo import Z_LIMIT, z_against_exact


def harmonic(n):
    return np.sum(1 / np.arange(1, n + 1))


def test_draws_have_the_known_moments(m):
    alpha, n = 1.5, 12
    draws = np.asarray(m.dist.ibp(alpha, n, shape=4000, sample=True))
    each, total = draws.sum(axis=2), draws.any(axis=1).sum(axis=1)
    found = np.c_[each, (each - alpha) ** 2, total, (total - alpha * harmonic(n)) ** 2]
    found = np.c_[found, each[:, 0] == 0, (draws[:, 0] * draws[:, -1]).sum(axis=1)]
    exact = np.r_[[alpha] * 2 * n, [alpha * harmonic(n)] * 2, np.exp(-alpha), alpha / 2]
    assert np.abs(z_against_exact(found, exact)).max() < Z_LIMIT


def test_a_draw_has_no_empty_dish_and_may_have_none(m):
    draws = [np.asarray(m.dist.ibp(0.4, 5, sample=True)) for _ in range(30)]
    assert all(draw.shape[0] == 5 and draw.any(axis=0).all() for draw in draws)
    assert all(np.all(np.diff(draw.argmax(axis=0)) >= 0) for draw in draws)
    assert any(draw.shape[1] == 0 for draw in draws)
    assert any(draw.shape[1] and not draw[0].any() for draw in draws)


@pytest.mark.slow
def test_class_probabilities_sum_to_one_and_match_the_draws(m):
    alpha, columns = 0.3, list(product([0, 1], repeat=2))
    classes = np.array(list(combinations_with_replacement(columns, 9))).swapaxes(1, 2)
    probabilities = np.exp(IBP(alpha, 2).log_prob(classes))
    assert probabilities.sum() == pytest.approx(1, abs=1e-8)

    def tally(matrices):
        codes = 2 * matrices[:, 0] + matrices[:, 1]
        return sum((codes == code).sum(axis=1) * 100**code for code in (1, 2, 3))

    draws = np.asarray(m.dist.ibp(alpha, 2, shape=5000, sample=True)).astype(int)
    common = probabilities > 0.01
    hits = tally(draws)[:, None] == tally(classes)[common]
    assert np.abs(z_against_exact(hits, probabilities[common])).max() < Z_LIMIT


@given(st.integers(0, 1000))
def test_probability_ignores_the_order_of_rows_and_columns(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.random((4, 5)) < 0.4
    shuffled = rng.permutation(rng.permutation(matrix), axis=1)
    assert np.isclose(IBP(2.0, 4).log_prob(shuffled), IBP(2.0, 4).log_prob(matrix))


@pytest.mark.slow
def test_nuts_learns_alpha_from_an_observed_matrix(m):
    matrix = m.dist.ibp(3.0, 40, sample=True)

    def model(matrix):
        alpha = m.dist.gamma(2.0, 1.0, name="alpha")
        m.dist.ibp(alpha, 40, obs=matrix)

    fit = m.fit(model, obs={"matrix": matrix}, num_warmup=300, progress_bar=False)
    exact = stats.gamma(2 + matrix.shape[1], scale=1 / (1 + harmonic(40)))
    assert abs(z_against_exact(fit.draws["alpha"].reshape(-1, 1), exact.mean())[0]) < Z_LIMIT


def test_bad_input_is_refused(m):
    with pytest.raises(ValueError, match="alpha must be above 0"):
        m.dist.ibp(0.0, 5, sample=True)
    with pytest.raises(ValueError, match="n must be a whole number"):
        m.dist.ibp(1.0, 2.5, sample=True)
    with pytest.raises(ValueError, match="Lower alpha"):
        m.dist.ibp(1e4, 10**6, sample=True)
    with pytest.raises(ValueError, match=r"shape \(5, dishes\)"):
        IBP(1.0, 5).log_prob(np.ones((3, 5)))
    with pytest.raises(TypeError, match="stick_weights"):
        jax.jit(IBP(1.0, 5).sample)(jax.random.key(0))
    assert IBP(1.0, 2, validate_args=False).log_prob(np.array([[2.0], [0.0]])) == -np.inf


def test_stick_weights_give_alpha_dishes_a_customer(m):
    assert np.allclose(m.models.ibp.stick_weights([0.5, 0.5, 0.8]), [0.5, 0.25, 0.2])
    weights = m.models.ibp.stick_weights(np.random.default_rng(0).beta(2, 1, (4000, 60)))
    assert abs(z_against_exact(np.sum(weights, axis=1, keepdims=True), 2.0)[0]) < Z_LIMIT


def test_pictures_show_the_assignments(m):
    matrix = m.dist.ibp(4.0, 30, sample=True)
    assert np.array_equal(m.models.ibp.plot_assignments(matrix)[1].images[0].get_array(), matrix)
    assert "0 dishes" in m.models.ibp.plot_assignments(np.zeros((3, 0)))[1].get_title()
    shown = plot_crp_assignments([0, 1, 0, 2])[1].images[0].get_array()
    assert np.array_equal(shown, np.eye(3)[[0, 1, 0, 2]])
    with pytest.raises(ValueError, match="zeros and ones"):
        m.models.ibp.plot_assignments([0, 1, 2])
    with pytest.raises(ValueError, match="one table number"):
        plot_crp_assignments(matrix)
