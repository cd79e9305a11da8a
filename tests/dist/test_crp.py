"""The Chinese restaurant process, and the number of clusters that a prior implies."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.dpmm.partitions import all_partitions, prior_probability
from tests.monte_carlo import Z_LIMIT, z_against_exact

PARTITIONS = all_partitions(5)


@pytest.mark.parametrize(("alpha", "discount"), [(0.7, 0.0), (2.0, 0.6), (1e-4, 0.0)])
def test_the_probability_of_a_partition_ignores_the_tables_names(m, alpha, discount):
    crp = m.dist.crp(alpha, 5, discount, create_obj=True)
    exact = [prior_probability(labels, alpha, discount) for labels in PARTITIONS]
    assert np.exp(crp.log_prob(PARTITIONS)) == pytest.approx(exact)
    assert np.exp(crp.log_prob(40 - 7 * PARTITIONS)) == pytest.approx(exact)


@pytest.mark.parametrize("discount", [0.0, 0.6])
def test_draws_follow_that_probability(m, discount):
    draws = np.asarray(m.dist.crp(1.5, 5, discount, shape=20_000, sample=True))
    matches = (draws[:, None] == PARTITIONS).all(axis=2)
    assert matches.any(axis=1).all()  # tables are numbered in order of opening
    exact = [prior_probability(labels, 1.5, discount) for labels in PARTITIONS]
    assert np.abs(z_against_exact(matches, exact)).max() < Z_LIMIT


def test_the_gradient_that_nuts_learns_alpha_from(m):
    tables = np.array([0, 0, 1, 0, 2, 1])
    slope = jax.grad(lambda alpha: m.dist.crp(alpha, 6, create_obj=True).log_prob(tables))(2.0)
    assert slope == pytest.approx(3 / 2 - np.sum(1 / (2 + np.arange(6))))


def test_a_partition_of_the_wrong_length_is_refused(m):
    with pytest.raises(ValueError, match="needs 5 table numbers"):
        m.dist.crp(1.0, 5, create_obj=True).log_prob(np.zeros(4, int))


def enumerated(alpha, discount):
    chances = [prior_probability(labels, alpha, discount) for labels in PARTITIONS]
    return np.bincount(PARTITIONS.max(axis=1), chances)


@pytest.mark.parametrize(
    ("options", "discount"),
    [({}, 0.0), ({"prior": "pitman_yor", "discount": 0.3}, 0.3), ({"prior": "mfm"}, -1.0)],
)
def test_prior_clusters_matches_enumeration(m, options, discount):
    found = m.models.dpmm.prior_clusters(5, 1.7, **options)
    assert found.index.tolist() == [1, 2, 3, 4, 5]
    assert found.tolist() == pytest.approx(enumerated(1.7, discount))


def test_prior_clusters_integrates_over_a_gamma_prior(m):
    alphas = stats.gamma.ppf((np.arange(200) + 0.5) / 200, 2, scale=0.5)
    exact = np.mean([enumerated(alpha, 0.0) for alpha in alphas], axis=0)
    found = m.models.dpmm.prior_clusters(5, m.dist.gamma(2.0, 2.0, create_obj=True))
    assert found.tolist() == pytest.approx(exact, abs=1e-3)


@given(st.integers(1, 5000), st.floats(1e-4, 1e3))
def test_prior_clusters_has_the_known_mean(n, alpha):
    from bayesforge_lite.dpmm.model import DirichletMixture

    found = DirichletMixture.prior_clusters(n, alpha)
    assert found @ found.index == pytest.approx(np.sum(alpha / (alpha + np.arange(n))))
